//! A run by hand: what each machine can do next, and the step that the user picks.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Reply;
use super::document::{Document, run_of};
use crate::export::picture::Picture;
use crate::model::semantics::{ExtendedRun, ExtendedStepper, Move, State, Trace, first_waits};
use crate::model::{MachineId, Network, SignalId};
use crate::report::html::Scene;
use crate::report::json;

/// Of the values of a draw, so many are offered.
const MOST_OUTCOMES: usize = 100;

#[derive(Deserialize)]
pub struct Choice {
    /// `None` before the run has started.
    state: Option<Vec<String>>,
    inputs: Vec<String>,
    /// By machine, a position among its options.
    #[serde(default)]
    picks: Vec<usize>,
    /// The machine that moves, if they take turns.
    #[serde(default)]
    turn: usize,
}

/// A run by the changes in each of its columns.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recorded {
    columns: Vec<Vec<(usize, String)>>,
    inputs: Vec<Vec<String>>,
    loop_to: Option<usize>,
}

pub fn run_for_the_page(model: &Network, title: &str, trace: &Trace) -> Value {
    let waits = trace.waiting.iter().map(crate::report::waiting_text);
    json!({ "title": title, "scene": Scene::of(trace, Some(model)), "inputs": trace.inputs, "ending": waits.collect::<Value>() })
}

struct Fork {
    model: Network,
    /// `None` before the start.
    state: Option<State>,
    inputs: Vec<SignalId>,
}

impl Fork {
    fn new(document: &Document, choice: &Choice) -> Reply<Fork> {
        let (model, _) = document.read()?;
        if model.extension.continuous.is_some() {
            return Err("Time is continuous here, so the model cannot be stepped by hand; `csmv simulate` runs it.".to_owned());
        }
        let Some(state) = &choice.state else {
            return Ok(Fork { model, state: None, inputs: Vec::new() });
        };
        let mut run =
            run_of(&model, std::slice::from_ref(state), std::slice::from_ref(&choice.inputs))?;
        Ok(Fork { model, state: run.states.pop(), inputs: run.inputs.remove(0) })
    }

    fn starts(&self, id: MachineId) -> Vec<Move> {
        let machine = &self.model.machines[id];
        let starts = machine.initial.iter().flat_map(|&node| {
            first_waits(&self.model, &machine.nodes[node]).take(MOST_OUTCOMES).map(move |wait| {
                let fault = wait.clone().and_then(Result::err).map(|own| *own);
                Move {
                    edge: None,
                    node,
                    wait: wait.and_then(Result::ok),
                    writes: Some(Vec::new()),
                    fault,
                }
            })
        });
        starts.collect()
    }

    /// By machine. The error says why no step has these inputs.
    fn moves(&self) -> Reply<Vec<Vec<Move>>> {
        let model = &self.model;
        let moves = match &self.state {
            None => model.machine_ids().map(|id| self.starts(id)).collect(),
            Some(state) => {
                let mut stepper = ExtendedStepper::new(model, state, &self.inputs);
                stepper.most_moves = MOST_OUTCOMES;
                if let Some(broken) =
                    model.assumptions.iter().find(|own| !stepper.holds(&own.guard))
                {
                    return Err(format!(
                        "These inputs break the assumption {}.",
                        model.text(&broken.guard)
                    ));
                }
                stepper
                    .moves()
                    .map_err(|fault| format!("This step is a fault: {}.", fault.message))?
            }
        };
        match moves
            .iter()
            .flatten()
            .any(|own: &Move| own.fault.is_none() && (own.wait.is_none() || own.writes.is_none()))
        {
            true => {
                Err("A draw here has endlessly many values; `csmv simulate` runs such a model."
                    .to_owned())
            }
            false => Ok(moves),
        }
    }

    fn describe(&self, id: MachineId, own: &Move) -> Value {
        let (model, here) = (&self.model, self.state.as_ref().map(|state| state.nodes[id.index()]));
        let verb = match (here, own.edge) {
            (None, _) => "start at",
            (_, None) => "stay at",
            _ => "go to",
        };
        let mut parts = vec![format!("{verb} {}", model.machines[id].nodes[own.node].name)];
        for &(slot, value, _) in own.writes.iter().flatten() {
            let variable = model.extension.owner_of(slot);
            parts.push(format!(
                "{} = {}",
                variable.slot_name(slot),
                crate::model::semantics::Value::of(variable.ty, value)
            ));
        }
        parts.extend(
            own.wait
                .filter(|_| {
                    (own.edge.is_some() || here.is_none())
                        && model.machines[id].nodes[own.node].delay.is_some()
                })
                .map(|wait| format!("for {}", crate::report::counted(wait + 1, "step"))),
        );
        parts.extend(own.fault.iter().map(|fault| format!("a fault: {}", fault.message)));
        let edge = here.zip(own.edge).map(|(node, edge)| Picture::edge_key(node, edge));
        json!({ "text": parts.join(", "), "edge": edge, "isIdle": here == Some(own.node) && parts.len() == 1 })
    }
}

pub fn options(document: &Document, choice: Choice) -> Reply {
    let fork = Fork::new(document, &choice)?;
    let (model, moves) = (&fork.model, fork.moves());
    let machines = model.machine_ids().zip(moves.iter().flatten()).map(|(id, moves)| {
        json!({ "name": model.machines[id].name, "options": moves.iter().map(|own| fork.describe(id, own)).collect::<Value>() })
    });
    Ok(json!({
        "inputs": model.inputs().map(|id| model.signals[id].name.as_str()).collect::<Value>(),
        "takesTurns": model.extension.is_interleaved && fork.state.is_some(),
        "machines": machines.collect::<Value>(),
        "obstacle": moves.as_ref().err(),
    }))
}

/// The run of that one step, or of the first state alone.
pub fn step(document: &Document, choice: Choice) -> Reply {
    let fork = Fork::new(document, &choice)?;
    let model = &fork.model;
    let pick = |(at, moves): (usize, Vec<Move>)| {
        moves.into_iter().nth(choice.picks.get(at).copied().unwrap_or_default())
    };
    let picked: Option<Vec<Move>> = fork.moves()?.into_iter().enumerate().map(pick).collect();
    let mut picked = picked.ok_or("That move is no longer possible.")?;
    let blank = || State {
        nodes: picked.iter().map(|own| own.node).collect(),
        values: model.extension.initial.clone(),
        waits: vec![0; picked.len()],
    };
    let before = fork.state.clone().unwrap_or_else(blank);
    let stepper = ExtendedStepper::new(model, &before, &fork.inputs);
    if model.extension.is_interleaved && fork.state.is_some() {
        model
            .machine_ids()
            .filter(|id| id.index() != choice.turn)
            .for_each(|id| picked[id.index()] = stepper.stay(id));
    }
    let next = stepper
        .after(&picked)
        .map_err(|fault| format!("This step is a fault: {}.", fault.message))?;
    let inputs = fork.state.iter().map(|_| fork.inputs.clone()).collect();
    let run = ExtendedRun {
        states: fork.state.iter().cloned().chain([next]).collect(),
        inputs,
        loop_to: None,
    };
    Ok(run_for_the_page(model, "A run by hand", &run.named(model)))
}

/// As `csmv replay` reads it, and why the model no longer follows it, if it does not.
pub fn trace(document: &Document, Recorded { columns, inputs, loop_to }: Recorded) -> Reply {
    let (model, _) = document.read()?;
    let value = |changes: &Vec<(usize, String)>, step: usize| {
        changes[..changes.partition_point(|change| change.0 <= step)]
            .last()
            .map(|change| change.1.clone())
            .unwrap_or_default()
    };
    let steps = 0..inputs.len() + usize::from(loop_to.is_none());
    let states: Vec<Vec<String>> =
        steps.map(|step| columns.iter().map(|own| value(own, step)).collect()).collect();
    let run = ExtendedRun { loop_to, ..run_of(&model, &states, &inputs)? };
    let trace = run.named(&model);
    Ok(
        json!({ "text": json::trace(&trace), "divergence": crate::model::semantics::replay_of(&model).follow(&trace).divergence }),
    )
}
