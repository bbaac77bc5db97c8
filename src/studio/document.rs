//! The text that the page is editing, read as a model, and that model's states as the page has them.

use std::path::PathBuf;

use serde::Deserialize;

use super::{Reply, Workspace};
use crate::base::{Diagnostic, Severity, Sources};
use crate::job::settings::ReadingSettings;
use crate::lang::{Content, Origin, Overrides, cxl};
use crate::model::Network;
use crate::model::semantics::{NetworkRun, State, Trace, Value};

#[derive(Deserialize)]
pub struct EditedFile {
    file: String,
    text: String,
}

pub struct Document {
    pub root: PathBuf,
    pub path: PathBuf,
    pub text: String,
}

/// A diagnostic with its help, on one line.
pub fn sentence(diagnostic: &Diagnostic) -> String {
    let help = diagnostic.help.as_ref().map(|help| format!("; {help}"));
    format!("{}{}", diagnostic.message, help.unwrap_or_default())
}

impl Document {
    pub fn new(workspace: &Workspace, EditedFile { file, text }: EditedFile) -> Reply<Document> {
        Ok(Document { root: workspace.root.clone(), path: workspace.resolve(&file)?, text })
    }

    /// Returns the machines even if they have errors, so that they can still be drawn.
    pub fn read_leniently(&self) -> (Content, Sources, Vec<Diagnostic>) {
        let ReadingSettings { overrides, notices } = ReadingSettings::of_unsaved(&self.path)
            .unwrap_or_else(|error| ReadingSettings { notices: vec![error], ..Default::default() });
        let overrides = Overrides { include_root: Some(self.root.clone()), ..overrides };
        let (content, sources, diagnostics) =
            cxl::read_leniently(Origin::Unsaved(&self.path, &self.text), &overrides);
        let diagnostics = [diagnostics.finish(&sources), notices].concat();
        (content, sources, diagnostics)
    }

    pub fn read(&self) -> Reply<(Network, Sources)> {
        let (content, sources, diagnostics) = self.read_leniently();
        match (
            content,
            diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error),
        ) {
            (_, Some(error)) => Err(format!("The model has a mistake: {}", sentence(error))),
            (Content::Machines(model), _) => Ok((model, sources)),
            _ => Err("This file holds only templates.".to_owned()),
        }
    }
}

/// Values come as text, in the order of [`State::columns`], since JavaScript has no 64-bit integer.
pub fn run_of(
    model: &Network,
    states: &[Vec<String>],
    inputs: &[Vec<String>],
) -> Reply<NetworkRun> {
    let names = State::columns(model).names();
    let value = |(column, text): (usize, &String)| match text.as_str() {
        _ if column < model.machines.len() => Value::Name(text.as_str().into()),
        _ => Value::of_text(text),
    };
    if states.is_empty() || states.iter().any(|state| state.len() != names.len()) {
        return Err("The model has changed; start a new run.".to_owned());
    }
    let trace = Trace {
        states: states.iter().map(|state| state.iter().enumerate().map(value).collect()).collect(),
        inputs: inputs
            .iter()
            .map(|raised| raised.iter().map(|input| input.as_str().into()).collect())
            .collect(),
        names,
        ..Trace::default()
    };
    NetworkRun::from_trace(model, &trace).map_err(|why| format!("The model has changed: {why}"))
}

pub fn state_of(model: &Network, values: &[String]) -> Reply<State> {
    Ok(run_of(model, &[values.to_vec()], &[])?.states.remove(0))
}

#[test]
fn a_document_has_the_parameters_of_its_settings_file() {
    let folder = tempfile::tempdir().unwrap();
    let (root, path) = (folder.path().to_owned(), folder.path().join("m.cxl"));
    let text = r#"<cxl><param name="N" value="1"/>
        <for var="i" from="1" to="N"><machine name="M[i]"><node name="A"/></machine></for></cxl>"#;
    std::fs::write(&path, text).unwrap();
    std::fs::write(root.join("csmv.toml"), "[[model]]\npath = '*'\nparameters.N = 3").unwrap();
    let (model, _) = Document { root, path, text: text.to_owned() }.read().unwrap();
    assert_eq!(model.machines.len(), 3);
}
