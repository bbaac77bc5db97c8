//! Why a property has its verdict: its subformulas against the states, and its game.

use serde::Deserialize;
use serde_json::{Value, json};

use super::checking::{trouble, with_subject};
use super::document::{Document, state_of};
use super::{Job, Reply};
use crate::base::Sources;
use crate::check::{Inquiry, NoRun, Options, Play, Sequel, check_and_then, inquire, play, rounded};
use crate::model::semantics::{NamedState, State};
use crate::model::{NO_FAULT, Network, Verdict};
use crate::system::Bits;

#[derive(Deserialize)]
pub struct Question {
    property: String,
    state: Option<Vec<String>>,
    /// A subformula's number.
    #[serde(default)]
    chosen: usize,
    #[serde(default)]
    value: bool,
}

impl Question {
    /// The model with that property alone.
    fn read(&self, document: &Document) -> Reply<(Network, Sources, Option<Bits>)> {
        let (mut model, sources) = document.read()?;
        model.properties.retain(|own| own.name == self.property);
        if model.properties.is_empty() {
            return Err(format!("There is no property `{}`.", self.property));
        }
        let state = self.state.as_ref().map(|values| state_of(&model, values)).transpose()?;
        let bits = state.and_then(|state| state.bits(&model));
        Ok((model, sources, bits))
    }
}

fn ask<T: Default + Send>(
    model: &Network,
    sources: &Sources,
    job: &Job,
    sequel: Sequel<'_, T>,
) -> Reply<T> {
    let (outcome, found) = with_subject(model, sources, job, |subject, options| {
        Ok(check_and_then(subject, &Options { explain: true, ..options }, &job.limits(), sequel))
    })?;
    trouble(&outcome)?;
    match outcome.answers.iter().any(|own| own.name == NO_FAULT && own.verdict != Verdict::Holds) {
        true => Err(format!("`{NO_FAULT}` fails, so some runs are cut short. Repair that first.")),
        false => Ok(found),
    }
}

fn as_text(states: &[NamedState]) -> Value {
    states
        .iter()
        .map(|state| state.iter().map(|part| part.1.to_string()).collect::<Value>())
        .collect()
}

pub fn why(document: &Document, question: Question, job: &Job) -> Reply {
    let (model, sources, state) = question.read(document)?;
    let Inquiry { subformulas, states } = ask(&model, &sources, job, &|session, found| {
        inquire(session, state.as_ref(), question.chosen, question.value).map(|own| *found = own)
    })?;
    let rows = subformulas.iter().map(|(own, here)| {
        json!({ "depth": own.depth, "formula": own.formula, "count": own.states.as_ref().map(rounded), "here": here })
    });
    Ok(
        json!({ "rows": rows.collect::<Value>(), "names": State::names(&model), "states": as_text(&states) }),
    )
}

pub fn game(document: &Document, question: Question, job: &Job) -> Reply {
    let (model, sources, state) = question.read(document)?;
    let found = ask(&model, &sources, job, &|session, found: &mut Option<_>| {
        match play(session, state.clone().map(|state| (question.chosen, state))) {
            Err(NoRun::Stopped(stop)) => return Err(stop),
            other => *found = other.transpose(),
        }
        Ok(())
    })?;
    let Play { game, resumable, unfair } =
        match found.ok_or("This property holds, so the checker has no way to win.")? {
            Ok(play) => play,
            Err(NoRun::Missing(why)) => return Err(format!("internal error: {why}")),
            Err(_) => return Err("The checker's run is too long to play.".to_owned()),
        };
    Ok(json!({
        "formulas": game.formulas,
        "positions": game.positions,
        "names": State::names(&model),
        "states": as_text(&game.states),
        "resumable": resumable,
        "unfair": unfair,
    }))
}
