//! The Step tab: offers each machine's moves under the reference semantics, and takes the step that
//! the user picks.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Reply;
use super::document::{Document, run_of};
use super::run_moves::RunStep;
use crate::export::picture::Picture;
use crate::model::semantics::{
    self, Fault, Move, MoveLimit, NamedState, NetworkRun, NoStep, Semantics, State, Successors,
    Trace, replay_of, steps_like,
};
use crate::model::{Edge, MachineId, Network, StepInputs};
use crate::report::html::Scene;
use crate::report::{Outline, counted, json};

/// At most this many outcomes of the draws of an edge are offered.
const MOST_OUTCOMES: usize = 100;

#[derive(Default, Deserialize)]
pub struct StepRequest {
    /// `None` before the run has started.
    state: Option<Vec<String>>,
    inputs: Vec<String>,
    /// By machine, a position among its options.
    #[serde(default)]
    picks: Vec<usize>,
    /// The machine that moves, if they take turns.
    #[serde(default)]
    turn: usize,
    /// Whether the step is repeated for as long as it only counts.
    #[serde(default)]
    waits: bool,
    /// How the run goes on from `state`, if it does.
    next: Option<NextState>,
}

#[derive(Deserialize)]
struct NextState {
    state: Vec<String>,
    /// How many equal steps lead there.
    steps: String,
    /// The labels of the named edges that they take, if the run says.
    edges: Option<Vec<String>>,
}

/// A run as the page holds it: for each column, the steps at which it changes and the new values.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedRun {
    columns: Vec<Vec<(usize, String)>>,
    /// Of the columns, which an edit may have put in another order.
    #[serde(default)]
    names: Vec<String>,
    inputs: Vec<Vec<String>>,
    /// By step, the labels of the named edges that it takes.
    #[serde(default)]
    edges: Vec<Vec<String>>,
    /// By state, the number of its step. Without them, no step is folded.
    #[serde(default)]
    numbers: Vec<String>,
    loop_to: Option<usize>,
}

pub fn run_for_the_page(model: &Network, title: &str, trace: &Trace) -> Value {
    let waits = trace.waiting.iter().map(crate::report::waiting_text);
    let outline = Outline::of(trace);
    json!({ "title": title, "scene": Scene::whole(&outline, model), "inputs": outline.trace.inputs, "edges": outline.trace.edges, "ending": waits.collect::<Value>() })
}

/// The point of the run from which the user takes a step.
struct StepSource {
    model: Network,
    /// `None` before the start.
    state: Option<State>,
    inputs: StepInputs,
    run_step: Option<RunStep>,
}

fn with_labels<'e>(trace: Trace, edges: impl Iterator<Item = &'e Vec<String>>) -> Trace {
    let labels = |taken: &Vec<String>| taken.iter().map(|label| label.as_str().into()).collect();
    Trace { edges: edges.map(labels).collect(), ..trace }
}

fn first_step_to(
    model: &Network,
    state: &[String],
    inputs: &[String],
    next: &NextState,
) -> Reply<RunStep> {
    let run = run_of(model, &[state.to_vec(), next.state.clone()], &[inputs.to_vec()])?;
    let run = NetworkRun { repeats: vec![next.steps.parse().unwrap_or(1)], ..run };
    let mut run = NetworkRun::from_trace(model, &with_labels(run.named(model), next.edges.iter()))?;
    Ok(RunStep { target: run.state_within(model, 0, 1), edges: run.edges.pop() })
}

/// Stretches a run of one step over all the equal steps that follow it.
fn waiting(model: &Network, step: NetworkRun) -> Reply<NetworkRun> {
    let [source, target] = &step.states[..] else { return Ok(step) };
    if source.nodes != target.nodes {
        return Err("This step does more than count: a machine goes to another node.".to_owned());
    }
    let running = source.waits.iter().zip(&target.waits).filter(|(before, after)| before != after);
    let by_delays =
        running.map(|(&before, &after)| if after == before - 1 { before as u64 } else { 1 });
    let steps = by_delays.fold(steps_like(model, source, &step.inputs[0], target), u64::min);
    if steps == u64::MAX {
        return Err("With these inputs and moves, nothing else ever happens.".to_owned());
    }
    let mut end = source.clone();
    for (number, &next) in
        end.values.iter_mut().chain(&mut end.waits).zip(target.values.iter().chain(&target.waits))
    {
        *number = number.wrapping_add(next.wrapping_sub(*number).wrapping_mul(steps as i64));
    }
    let stretched =
        NetworkRun { states: vec![source.clone(), end], repeats: vec![steps], ..step.clone() };
    let is_a_run = replay_of(model)
        .follow(&Trace { first_step: 1, ..stretched.named(model) })
        .divergence
        .is_none();
    Ok(if is_a_run { stretched } else { step })
}

fn fault_message(fault: &Fault) -> String {
    format!("This step is a fault: {}.", fault.message)
}

impl StepSource {
    fn new(document: &Document, request: &StepRequest) -> Reply<StepSource> {
        let (model, _) = document.read()?;
        if model.extension.continuous.is_some() {
            return Err("Time is continuous here, so the model cannot be stepped by hand; `csmv simulate` runs it.".to_owned());
        }
        let Some(state) = &request.state else {
            return Ok(StepSource {
                model,
                state: None,
                inputs: StepInputs::default(),
                run_step: None,
            });
        };
        let mut run =
            run_of(&model, std::slice::from_ref(state), std::slice::from_ref(&request.inputs))?;
        let run_step = request
            .next
            .as_ref()
            .map(|next| first_step_to(&model, state, &request.inputs, next))
            .transpose()?;
        Ok(StepSource { model, state: run.states.pop(), inputs: run.inputs.remove(0), run_step })
    }

    /// `None` before the start. The error says why no step has these inputs.
    fn successors(&self) -> Reply<Option<Successors<'_>>> {
        let Some(state) = &self.state else { return Ok(None) };
        let listed = |target| {
            let limit = MoveLimit { per_edge: MOST_OUTCOMES, target };
            Semantics::new(&self.model).successors_within(state, &self.inputs, limit)
        };
        // With a target the run's own draw is listed, but no other length of a delay.
        let successors = match (listed(None), &self.run_step) {
            (Ok(usual), Some(step))
                if self.moves(Some(&usual)).is_ok()
                    && step.picks(&self.model, state, &usual).is_none() =>
            {
                listed(Some(&step.target))
            }
            (usual, _) => usual,
        };
        match successors {
            Ok(successors) => Ok(Some(successors)),
            Err(NoStep::Fault(fault)) => Err(fault_message(&fault)),
            Err(NoStep::Assumption(broken))
                if self.model.extension.clocks.is_of_invariants(broken) =>
            {
                let machines = semantics::holding_up_time(&self.model, state);
                let reasons = Vec::from_iter(machines.iter().map(crate::report::waiting_text));
                Err(format!("Time cannot pass: {}.", reasons.join("; ")))
            }
            Err(NoStep::Assumption(broken)) => Err(format!(
                "These inputs break the assumption {}.",
                self.model.text(&broken.guard)
            )),
        }
    }

    /// By machine, its moves among `successors`, or else the ways in which it can start.
    fn moves(&self, successors: Option<&Successors<'_>>) -> Reply<Vec<Vec<Move>>> {
        let moves_of = |machine: MachineId| match successors {
            Some(successors) => successors.moves(machine).to_vec(),
            None => Semantics::new(&self.model).initial().starts(machine, MOST_OUTCOMES),
        };
        let moves: Vec<Vec<Move>> = self.model.machine_ids().map(moves_of).collect();
        let has_unbounded_draw = |offered: &Move| {
            let is_known = offered.wait.is_some()
                && offered.writes.is_some()
                && offered.partner.is_none_or(|other| other.wait.is_some());
            offered.fault.is_none() && !is_known
        };
        if moves.iter().flatten().any(has_unbounded_draw) {
            let message =
                "A draw here has infinitely many values; `csmv simulate` runs such a model.";
            return Err(message.to_owned());
        }
        Ok(moves)
    }

    fn edge(&self, id: MachineId, position: Option<usize>) -> Option<&Edge> {
        let node = &self.model.machines[id].nodes[self.state.as_ref()?.nodes[id.index()]];
        Some(&node.edges[position?])
    }

    /// What a move writes to numbers and truth values, and what it changes in values of other types.
    fn assignments(&self, offered: &Move) -> NamedState {
        let model = &self.model;
        let (mut assigned, mut typed) = (Vec::new(), Vec::new());
        for &(slot, word, _) in offered.writes.iter().flatten() {
            let variable = model.extension.variable_at(slot);
            let value = semantics::Value::of(variable.ty, word);
            match variable.leaf_of {
                None => assigned.push((variable.slot_name(slot), value)),
                Some(_) => typed.push((model.machines.len() + slot, value)),
            }
        }
        if let Some(before) = self.state.as_ref().filter(|_| !typed.is_empty()) {
            let before = before.shown(model);
            let mut after = before.clone();
            typed.into_iter().for_each(|(column, value)| after[column] = value);
            let columns = State::columns(model).shown;
            assigned.extend(columns.iter().flat_map(|column| column.changes(&before, &after)));
        }
        assigned
    }

    fn describe(&self, id: MachineId, offered: &Move) -> Value {
        let (model, here) = (&self.model, self.state.as_ref().map(|state| state.nodes[id.index()]));
        let target = &model.machines[id].nodes[offered.node];
        let (verb, enters_node) = match (here, offered.edge) {
            (None, _) => ("start at", true),
            (_, None) => ("stay at", false),
            _ => ("go to", true),
        };
        let label = self.edge(id, offered.edge).and_then(Edge::label);
        let is_named = self.edge(id, offered.edge).is_some_and(|edge| edge.name.is_some());
        let title = label
            .as_ref()
            .filter(|_| is_named)
            .map(|label| format!("{label}: "))
            .unwrap_or_default();
        let mut parts = vec![format!("{title}{verb} {}", target.name)];
        if let Some(partner) = offered.partner {
            let machine = &model.machines[partner.machine];
            let arrived = &machine.nodes[partner.node];
            let wait = partner.wait.filter(|_| arrived.delay.is_some());
            let wait =
                wait.map_or(String::new(), |wait| format!(" for {}", counted(wait + 1, "step")));
            let edge = self.edge(id, offered.edge);
            parts.extend(edge.and_then(|edge| Some(edge.rendezvous.as_ref()?.caption())));
            parts.push(format!("{} goes to {}{wait}", machine.name, arrived.name));
        }
        parts.extend(
            self.assignments(offered).iter().map(|(name, value)| format!("{name} = {value}")),
        );
        if let Some(wait) = offered.wait.filter(|_| enters_node && target.delay.is_some()) {
            parts.push(format!("for {}", counted(wait + 1, "step")));
        }
        parts.extend(offered.fault.iter().map(|fault| format!("a fault: {}", fault.message)));
        let edge = here.zip(offered.edge).map(|(node, edge)| {
            Picture::edge_key(node, model.machines[id].nodes[node].drawn_position(edge))
        });
        let is_idle = here == Some(offered.node) && parts.len() == 1;
        let partner = offered.partner.zip(self.state.as_ref()).and_then(|(partner, state)| {
            let node = state.nodes[partner.machine.index()];
            let position =
                model.machines[partner.machine].nodes[node].drawn_position(partner.edge?);
            Some((partner.machine.index(), Picture::edge_key(node, position)))
        });
        json!({ "text": parts.join(", "), "node": target.name, "edge": edge, "partner": partner, "isIdle": is_idle })
    }
}

pub fn options(document: &Document, request: StepRequest) -> Reply {
    let source = StepSource::new(document, &request)?;
    let model = &source.model;
    let successors = source.successors();
    let moves = successors
        .as_ref()
        .map_err(Clone::clone)
        .and_then(|successors| source.moves(successors.as_ref()));
    let of_run = match (&source.run_step, &source.state, &successors, &moves) {
        (Some(step), Some(state), Ok(Some(successors)), Ok(_)) => {
            step.picks(model, state, successors)
        }
        _ => None,
    };
    let machines = model.machine_ids().zip(moves.iter().flatten()).map(|(id, moves)| {
        let options: Value = moves.iter().map(|offered| source.describe(id, offered)).collect();
        json!({ "name": model.machines[id].name, "options": options })
    });
    // The ends come as text, since JavaScript has no 64-bit integer.
    let typed_inputs = model.extension.inputs.iter().map(|input| {
        let ends = input.ends.map(|end| end.to_string());
        json!({ "name": input.name, "ends": ends, "values": input.value_names })
    });
    Ok(json!({
        "inputs": model.inputs().map(|id| model.signals[id].name.as_str()).collect::<Value>(),
        "typedInputs": typed_inputs.collect::<Value>(),
        "takesTurns": model.extension.is_interleaved && source.state.is_some(),
        "machines": machines.collect::<Value>(),
        "ofRun": of_run.map(|(turn, picks)| json!({ "turn": turn, "picks": picks })),
        "obstacle": moves.as_ref().err(),
    }))
}

/// The run of that one step, or of the first state alone.
pub fn step(document: &Document, request: StepRequest) -> Reply {
    const OUTDATED: &str = "That move is no longer possible.";
    let source = StepSource::new(document, &request)?;
    let (model, successors) = (&source.model, source.successors()?);
    let (semantics, moves) = (Semantics::new(model), source.moves(successors.as_ref())?);
    let picked = |machine: MachineId| {
        let position = request.picks.get(machine.index()).copied().unwrap_or_default();
        moves[machine.index()].get(position).ok_or(OUTDATED)
    };
    let mut edges = Vec::new();
    let next = match successors {
        None => {
            let starts: Vec<&Move> = model.machine_ids().map(picked).collect::<Result<_, _>>()?;
            semantics.initial().pick(&starts)
        }
        Some(successors) => {
            let mover = model.machine_ids().nth(request.turn);
            let turn = mover.and_then(|mover| semantics.turn_of(mover)).ok_or(OUTDATED)?;
            let moves: Vec<&Move> = turn.machines().map(picked).collect::<Result<_, _>>()?;
            let arrivals = turn.machines().zip(&moves).flat_map(|(id, made)| made.arrivals(id));
            let named = arrivals.filter_map(|at| {
                source.edge(at.machine, at.edge)?.has_label().then_some((at.machine, at.edge?))
            });
            let mut named = Vec::from_iter(named);
            named.sort_unstable();
            edges.extend(model.has_named_edges().then_some(named));
            successors.pick(&turn, &moves)
        }
    };
    let next = next.map_err(|fault| fault_message(&fault))?;
    let run = NetworkRun {
        states: source.state.iter().cloned().chain([next]).collect(),
        inputs: source.state.iter().map(|_| source.inputs.clone()).collect(),
        edges,
        ..NetworkRun::default()
    };
    let run = if request.waits { waiting(model, run)? } else { run };
    Ok(run_for_the_page(model, "A run by hand", &run.named(model)))
}

/// The run in the format that `csmv replay` reads, and where it diverges from the model. If it does
/// not, the reply has it as a run of that model.
pub fn trace(document: &Document, recorded: RecordedRun) -> Reply {
    let RecordedRun { columns, names, inputs, edges, numbers, loop_to } = recorded;
    let (model, _) = document.read()?;
    let by_name = State::columns(&model)
        .names()
        .into_iter()
        .map(|name| columns.get(names.iter().position(|known| *known == name)?).cloned());
    let columns = by_name.collect::<Option<Vec<_>>>().unwrap_or(columns);
    let value = |changes: &Vec<(usize, String)>, step: usize| {
        changes[..changes.partition_point(|change| change.0 <= step)]
            .last()
            .map(|change| change.1.clone())
            .unwrap_or_default()
    };
    let steps = 0..inputs.len() + usize::from(loop_to.is_none());
    let states: Vec<Vec<String>> =
        steps.map(|step| columns.iter().map(|changes| value(changes, step)).collect()).collect();
    if loop_to.is_some_and(|target| target >= states.len()) {
        return Err("The loop leads to a state that the run does not have.".to_owned());
    }
    let number = |entry: usize| numbers.get(entry)?.parse::<u64>().ok();
    let steps_from = |entry: usize| number(entry + 1)?.checked_sub(number(entry)?);
    let repeats = (0..inputs.len()).map(|entry| steps_from(entry).unwrap_or(1)).collect();
    let run = NetworkRun { loop_to, repeats, ..run_of(&model, &states, &inputs)? };
    let trace = with_labels(run.named(&model), edges.iter().take(inputs.len()));
    trace.check_repeats().map_err(|why| format!("This is no run: {why}."))?;
    let divergence = replay_of(&model).follow(&trace).divergence;
    let run = divergence
        .is_none()
        .then(|| run_for_the_page(&model, "The same steps, in the changed model", &trace));
    Ok(json!({ "text": json::trace(&trace), "divergence": divergence, "run": run }))
}

#[test]
fn a_tick_by_hand_advances_the_clocks_until_an_invariant_forbids_it() {
    let text = r#"<cxl schedule="interleaved"><machine name="M"><clock name="x"/>
        <node name="A" invariant="{2 > x}"/><node name="B"/><edge from="A" to="B"/></machine></cxl>"#;
    let folder = tempfile::tempdir().unwrap();
    let document = Document::in_folder(folder.path(), "m.cxl", text);
    let tick_at = |time: &str| StepRequest {
        state: Some(vec!["A".to_owned(), time.to_owned()]),
        inputs: vec!["tick".to_owned()],
        ..StepRequest::default()
    };
    let (model, _) = document.read().unwrap();
    let states = ["0", "1"].map(|time| tick_at(time).state.unwrap());
    let expected = run_of(&model, &states, &[tick_at("0").inputs]).unwrap().named(&model);
    assert_eq!(
        step(&document, tick_at("0")),
        Ok(run_for_the_page(&model, "A run by hand", &expected))
    );
    let obstacle = options(&document, tick_at("1")).unwrap()["obstacle"].to_string();
    assert!(obstacle.contains("Time cannot pass: M may be at A only while {2 > x}"), "{obstacle}");
}
