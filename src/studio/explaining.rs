//! The Why and Game tabs: the values of a property's subformulas, and its model-checking game.

use serde::Deserialize;
use serde_json::{Value, json};

use super::checking::{ensure_complete, with_subject};
use super::document::{Document, state_of};
use super::{Reply, RequestHandle};
use crate::base::Sources;
use crate::check::{
    OnReachable, Options, Play, SubformulaReport, check_and_then, evaluate_subformulas, play,
    rounded,
};
use crate::engine::fixpoint::NoRun;
use crate::model::semantics::{NamedState, State};
use crate::model::{NO_FAULT, Network, Verdict};
use crate::system::Bits;

#[derive(Deserialize)]
pub struct ExplainRequest {
    property: String,
    state: Option<Vec<String>>,
    /// A subformula's number.
    #[serde(default)]
    chosen: usize,
    #[serde(default)]
    value: bool,
}

impl ExplainRequest {
    /// The model with that property alone.
    fn read(&self, document: &Document) -> Reply<(Network, Sources, Option<Bits>)> {
        let (mut model, sources) = document.read()?;
        model.select(|name| name == self.property);
        if model.properties.is_empty() {
            return Err(format!("There is no property `{}`.", self.property));
        }
        let state = self.state.as_ref().map(|values| state_of(&model, values)).transpose()?;
        let bits = state.and_then(|state| state.bits(&model));
        Ok((model, sources, bits))
    }
}

fn check_and_explain<T: Default + Send>(
    model: &Network,
    sources: &Sources,
    handle: &RequestHandle,
    on_reachable: OnReachable<'_, T>,
) -> Reply<T> {
    let (outcome, found) = with_subject(model, sources, handle, |subject, options| {
        Ok(check_and_then(
            subject,
            &Options { explain: true, ..options },
            &handle.limits(),
            on_reachable,
        ))
    })?;
    ensure_complete(&outcome)?;
    match outcome
        .answers
        .iter()
        .any(|answer| answer.name == NO_FAULT && answer.verdict != Verdict::Holds)
    {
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

pub fn why(document: &Document, request: ExplainRequest, handle: &RequestHandle) -> Reply {
    let (model, sources, state) = request.read(document)?;
    let SubformulaReport { subformulas, states } =
        check_and_explain(&model, &sources, handle, &|checker, reached, found| {
            evaluate_subformulas(checker, reached, state.as_ref(), request.chosen, request.value)
                .map(|report| *found = report)
        })?;
    let rows = subformulas.iter().map(|(subformula, here)| {
        json!({ "depth": subformula.depth, "formula": subformula.formula, "count": subformula.states.as_ref().map(rounded), "here": here })
    });
    Ok(
        json!({ "rows": rows.collect::<Value>(), "names": State::columns(&model).names(), "states": as_text(&states) }),
    )
}

pub fn game(document: &Document, request: ExplainRequest, handle: &RequestHandle) -> Reply {
    let (model, sources, state) = request.read(document)?;
    let found =
        check_and_explain(&model, &sources, handle, &|checker, reached, found: &mut Option<_>| {
            match play(checker, reached, state.clone().map(|state| (request.chosen, state))) {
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
        "names": State::columns(&model).names(),
        "states": as_text(&game.states),
        "resumable": resumable,
        "unfair": unfair,
    }))
}
