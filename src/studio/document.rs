//! The text that the page is editing, read as a model, and that model's states as the page has them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Reply, Workspace};
use crate::base::disk::canonical;
use crate::base::{Diagnostic, Severity, Sources};
use crate::job::settings::ReadingSettings;
use crate::lang::{Content, FileAccess, Origin, Overrides, cxl};
use crate::model::Network;
use crate::model::semantics::{NetworkRun, State, Trace, Value};

#[derive(Deserialize)]
pub struct EditedFile {
    file: String,
    text: String,
    /// The other files that are not saved, by name.
    #[serde(default)]
    unsaved: BTreeMap<String, String>,
}

pub struct Document {
    pub root: PathBuf,
    pub path: PathBuf,
    pub text: String,
    /// The texts of the other files that are not saved.
    pub others: BTreeMap<PathBuf, String>,
}

/// A diagnostic with its help, on one line.
pub fn sentence(diagnostic: &Diagnostic) -> String {
    let help = diagnostic.help.as_ref().map(|help| format!("; {help}"));
    format!("{}{}", diagnostic.message, help.unwrap_or_default())
}

impl Document {
    pub fn new(
        workspace: &Workspace,
        EditedFile { file, text, unsaved }: EditedFile,
    ) -> Reply<Document> {
        let others = unsaved.into_iter().filter(|(name, _)| *name != file);
        let others = others
            .map(|(name, text)| Ok((workspace.resolve(&name)?, text)))
            .collect::<Reply<_>>()?;
        Ok(Document { root: workspace.root.clone(), path: workspace.resolve(&file)?, text, others })
    }

    #[cfg(test)]
    pub fn in_folder(folder: &Path, name: &str, text: &str) -> Document {
        let root = folder.canonicalize().unwrap();
        Document { path: root.join(name), root, text: text.to_owned(), others: BTreeMap::new() }
    }

    /// Its own text comes last.
    pub fn texts(&self) -> impl Iterator<Item = (&Path, &str)> {
        let all = self.others.iter().chain([(&self.path, &self.text)]);
        all.map(|(path, text)| (path.as_path(), text.as_str()))
    }

    /// What the page calls a file. It may have opened that through a link.
    pub fn name_of(&self, file: &Path) -> String {
        let file = canonical(file);
        let open = self.texts().map(|(path, _)| path).filter(|path| canonical(path) == file).last();
        let path = open.unwrap_or(&file);
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/")
    }

    /// What the names of the workspace's files start with in a message.
    pub fn folder_prefix(&self) -> String {
        self.root.join("").display().to_string()
    }

    pub fn access(&self) -> FileAccess {
        let unsaved = self.texts().map(|(path, text)| (canonical(path), text.into())).collect();
        FileAccess { root: Some(self.root.clone()), unsaved }
    }

    /// With what `csmv.toml` says of it.
    pub fn settings(&self) -> ReadingSettings {
        let mut settings = ReadingSettings::of_unsaved(&self.path)
            .unwrap_or_else(|error| ReadingSettings { notices: vec![error], ..Default::default() });
        settings.overrides.access = self.access();
        settings
    }

    pub fn overrides(&self) -> Overrides {
        self.settings().overrides
    }

    /// Returns the machines even if they have errors, so that they can still be drawn.
    pub fn read_leniently(&self) -> (Content, Sources, Vec<Diagnostic>) {
        let ReadingSettings { overrides, notices } = self.settings();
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
        return Err("the model has other machines, variables or delays than the run".to_owned());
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
    NetworkRun::from_trace(model, &trace)
}

pub fn state_of(model: &Network, values: &[String]) -> Reply<State> {
    Ok(run_of(model, &[values.to_vec()], &[])?.states.remove(0))
}

#[test]
fn a_document_has_the_parameters_of_its_settings_file() {
    let folder = tempfile::tempdir().unwrap();
    let text = r#"<cxl><param name="N" value="1"/>
        <for var="i" from="1" to="N"><machine name="M[i]"><node name="A"/></machine></for></cxl>"#;
    std::fs::write(folder.path().join("m.cxl"), text).unwrap();
    std::fs::write(folder.path().join("csmv.toml"), "[[model]]\npath = '*'\nparameters.N = 3")
        .unwrap();
    let (model, _) = Document::in_folder(folder.path(), "m.cxl", text).read().unwrap();
    assert_eq!(model.machines.len(), 3);
}
