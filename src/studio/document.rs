//! The text that the page is editing, read as a model, and that model's states as the page has them.

use std::path::PathBuf;

use serde::Deserialize;

use super::{Reply, Workspace};
use crate::base::{Diagnostic, Severity, Sources};
use crate::lang::{Content, Origin, Overrides, cxl};
use crate::model::Network;
use crate::model::semantics::{ExtendedReplay, ExtendedRun, State, Trace, Value};

#[derive(Deserialize)]
pub struct Sent {
    file: String,
    text: String,
}

pub struct Document {
    pub root: PathBuf,
    pub path: PathBuf,
    pub text: String,
}

pub fn sentence(diagnostic: &Diagnostic) -> String {
    let help = diagnostic.help.as_ref().map(|help| format!("; {help}"));
    format!("{}{}", diagnostic.message, help.unwrap_or_default())
}

impl Document {
    pub fn new(workspace: &Workspace, Sent { file, text }: Sent) -> Reply<Document> {
        Ok(Document { root: workspace.root.clone(), path: workspace.resolve(&file)?, text })
    }

    /// The machines may have mistakes.
    pub fn read_leniently(&self) -> (Content, Sources, Vec<Diagnostic>) {
        let overrides = Overrides { include_root: Some(self.root.clone()), ..Overrides::default() };
        let (content, sources, diagnostics) =
            cxl::read_leniently(Origin::Unsaved(&self.path, &self.text), &overrides);
        let diagnostics = diagnostics.finish(&sources);
        (content, sources, diagnostics)
    }

    pub fn read(&self) -> Reply<(Network, Sources)> {
        let (content, sources, diagnostics) = self.read_leniently();
        match (content, diagnostics.iter().find(|own| own.severity == Severity::Error)) {
            (_, Some(error)) => Err(format!("The model has a mistake: {}", sentence(error))),
            (Content::Machines(model), _) => Ok((model, sources)),
            _ => Err("This file holds only templates.".to_owned()),
        }
    }
}

/// Values come as text, in the order of [`State::names`], since JavaScript has no 64-bit integer.
pub fn run_of(
    model: &Network,
    states: &[Vec<String>],
    inputs: &[Vec<String>],
) -> Reply<ExtendedRun> {
    let names = State::names(model);
    let value = |(column, text): (usize, &String)| match text.as_str() {
        _ if column < model.machines.len() => Value::Name(text.as_str().into()),
        "TRUE" | "FALSE" => Value::Truth(text == "TRUE"),
        _ => text
            .parse()
            .map_or_else(|_| Value::Real(text.parse().unwrap_or_default()), Value::Number),
    };
    if states.is_empty() || states.iter().any(|state| state.len() != names.len()) {
        return Err("The model has changed; start a new run.".to_owned());
    }
    let trace = Trace {
        states: states.iter().map(|state| state.iter().enumerate().map(value).collect()).collect(),
        inputs: inputs
            .iter()
            .map(|raised| raised.iter().map(|own| own.as_str().into()).collect())
            .collect(),
        names,
        ..Trace::default()
    };
    ExtendedReplay { model }.look_up(&trace).map_err(|why| format!("The model has changed: {why}"))
}

pub fn state_of(model: &Network, values: &[String]) -> Reply<State> {
    Ok(run_of(model, &[values.to_vec()], &[])?.states.remove(0))
}
