//! Extends a run of a slice to a run of the whole system, by simulating the removed variables.
//!
//! In each step the removed variables get values that meet their definitions, each after the
//! variables that it reads. A variable keeps its value where it can, and a removed input is zero.
//!
//! A loop of the slice is repeated until the removed variables repeat too. Under `strong` fairness
//! each removed choice serves the fairness constraint that has waited longest, so every constraint
//! that is triggered again and again is answered. A removed counter can keep the loop from closing
//! for millions of steps, so after a few thousand it is left open.

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::FxHashMap;

use super::completion::{GaveUp, Literal, Solver};
use super::cone::Cone;
use crate::base::limits::Limits;
use crate::model::Fairness;
use crate::model::semantics::Ending;
use crate::system::transform::{LiftError, Lifted, without_covering_loop};
use crate::system::{Bit, Bits, Conjunct, Constraint, Gate, Role, Run, System, VariableId, Wire};

/// So many gates are evaluated in one unit of work.
const GATES_PER_WORK: u64 = 8;
/// A loop is left open once its further rounds have taken this many steps, and `LEAST_ROUNDS`.
const MOST_FURTHER_STEPS: usize = 5000;
const LEAST_ROUNDS: usize = 3;

/// For each bit of the original, its position in the slice.
#[derive(Clone, Copy)]
pub struct KeptBits<'a> {
    pub state: &'a [Option<usize>],
    pub inputs: &'a [Option<usize>],
}

impl From<GaveUp> for LiftError {
    fn from(_: GaveUp) -> LiftError {
        LiftError::TooLong
    }
}

/// A fairness constraint that the slice does not have.
struct Monitor {
    chooser: VariableId,
    trigger: Literal,
    response: Literal,
    /// How many steps the run had after the last trigger, and after the last response.
    triggered: usize,
    answered: usize,
}

/// The definitions of the removed variables, either in an initial state or in a step.
struct RemovedDefinitions<'a> {
    system: &'a System,
    solver: Solver<'a>,
    conjuncts: Vec<Literal>,
    /// The bits to be found, and their variables, each group after those that it reads. A group has
    /// several variables only if they read each other, as in different SMV processes they may.
    groups: Vec<(Vec<Bit>, Vec<VariableId>)>,
}

impl<'a> RemovedDefinitions<'a> {
    /// `kind` makes the bits of a state variable that are unknown: `Bit::State` or `Bit::Next`.
    fn new(
        system: &'a System,
        cone: &Cone,
        (conjuncts, kind): (&[Conjunct], fn(usize) -> Bit),
        monitored: &[Wire],
    ) -> Self {
        let variables = &system.variables;
        let all = (0..variables.inputs.len()).map(VariableId::Input);
        let all = all.chain((0..variables.state.len()).map(VariableId::State));
        let removed: Vec<VariableId> = all.filter(|&variable| !cone.contains(variable)).collect();
        let (mut reads, mut wires) = (DiGraphMap::<VariableId, ()>::new(), Vec::new());
        for conjunct in conjuncts {
            let Role::Defines(defined) = conjunct.role else { continue };
            if cone.contains(defined) {
                continue;
            }
            wires.push(conjunct.wire);
            for wire in system.circuit.cone(&[conjunct.wire]) {
                if let &Gate::Bit(bit @ (Bit::State(at) | Bit::Next(at) | Bit::Input(at))) =
                    system.circuit.gate(wire)
                    && (bit == kind(at) || bit == Bit::Input(at))
                {
                    reads.add_edge(defined, variables.owner(bit), ());
                }
            }
        }
        removed.into_iter().for_each(|variable| _ = reads.add_node(variable));
        let bits_of = |variable: &VariableId| match *variable {
            VariableId::State(index) => variables.state[index].bits.clone().map(kind),
            VariableId::Input(index) => variables.inputs[index].bits.clone().map(Bit::Input as _),
        };
        // The components come in reverse topological order.
        let groups = kosaraju_scc(&reads).into_iter().filter(|group| !cone.contains(group[0]));
        let groups =
            groups.map(|group| (group.iter().flat_map(bits_of).collect(), group)).collect();
        let solver = Solver::new(&system.circuit, &[&wires, monitored].concat());
        let conjuncts = wires.iter().map(|&wire| solver.literal(wire)).collect();
        RemovedDefinitions { system, solver, conjuncts, groups }
    }

    /// Finds the unknown bits, and says whether there are any that fit. A variable first tries to
    /// answer its `monitors`, in their order.
    fn solve(
        &mut self,
        known: impl Fn(Bit) -> Option<bool>,
        preferred: impl Fn(Bit) -> bool,
        monitors: &[Monitor],
    ) -> Result<bool, GaveUp> {
        let solver = &mut self.solver;
        solver.reset(known);
        if !self.conjuncts.iter().all(|&conjunct| solver.assume(conjunct)) {
            return Ok(false);
        }
        let mut responses: FxHashMap<VariableId, Vec<Literal>> = FxHashMap::default();
        for monitor in monitors {
            responses.entry(monitor.chooser).or_default().push(monitor.response);
        }
        'groups: for (bits, variables) in &self.groups {
            let bits: Vec<(Literal, bool)> =
                bits.iter().filter_map(|&bit| Some((solver.bit(bit)?, preferred(bit)))).collect();
            for &response in
                variables.iter().filter_map(|variable| responses.get(variable)).flatten()
            {
                let level = solver.level();
                if solver.value(response).is_none()
                    && solver.assume(response)
                    && solver.assign(&bits)?
                {
                    continue 'groups;
                }
                solver.backtrack(level);
            }
            if !solver.assign(&bits)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The values of all state bits, or of all input bits, after [`RemovedDefinitions::solve`].
    fn values(&self, kind: fn(usize) -> Bit, otherwise: impl Fn(Bit) -> bool) -> Bits {
        let count = match kind(0) {
            Bit::Input(_) => self.system.input_bits(),
            _ => self.system.state_bits(),
        };
        let found = |bit: Bit| self.solver.value(self.solver.bit(bit)?);
        (0..count).map(kind).map(|bit| found(bit).unwrap_or_else(|| otherwise(bit))).collect()
    }
}

fn initial_state(
    system: &System,
    cone: &Cone,
    kept: KeptBits<'_>,
    sliced: &Bits,
) -> Result<Bits, LiftError> {
    let mut definitions =
        RemovedDefinitions::new(system, cone, (&system.behaviour.initial, Bit::State), &[]);
    let known = |bit: Bit| match bit {
        Bit::State(bit) => kept.state[bit].map(|position| sliced[position]),
        Bit::Input(_) | Bit::Next(_) => None,
    };
    match definitions.solve(known, |_| false, &[])? {
        true => Ok(definitions.values(Bit::State, |bit| known(bit).unwrap_or(false))),
        false => Err(LiftError::NoSuchRun),
    }
}

/// Whether the steps from `start` on would be a fair loop.
fn is_fair(monitors: &[Monitor], start: usize) -> bool {
    monitors.iter().all(|monitor| monitor.triggered <= start || monitor.answered > start)
}

pub fn lift(
    system: &System,
    cone: &Cone,
    kept: KeptBits<'_>,
    run: Run,
    ending: Ending,
    limits: &Limits,
) -> Result<Lifted, LiftError> {
    let run = without_covering_loop(run, ending);
    let needs_fair_loop = run.loop_to.is_some() && ending == Ending::Plain(Fairness::Strong);
    let is_left_out = |(chooser, _): &&(VariableId, Constraint)| {
        needs_fair_loop && !(cone.has_edge_fairness && cone.contains(*chooser))
    };
    let left_out: Vec<_> = system.fairness.of_edges.iter().filter(is_left_out).collect();
    let wires: Vec<Wire> =
        left_out.iter().flat_map(|(_, pair)| [pair.trigger, pair.response]).collect();
    let mut steps =
        RemovedDefinitions::new(system, cone, (&system.behaviour.transition, Bit::Next), &wires);
    let monitor = |(chooser, pair): &&(VariableId, Constraint)| Monitor {
        chooser: *chooser,
        trigger: steps.solver.literal(pair.trigger),
        response: steps.solver.literal(pair.response),
        triggered: 0,
        answered: 0,
    };
    let mut monitors: Vec<Monitor> = left_out.iter().map(monitor).collect();

    let mut lifted = Run::at(initial_state(system, cone, kept, &run.states[0])?);
    // For each whole state at the start of the slice's loop, the steps at which the run was there.
    let mut visits: FxHashMap<Bits, Vec<usize>> = FxHashMap::default();
    let mut step = 0;
    while let Some(inputs) = run.inputs.get(step) {
        limits.poll_after(steps.solver.work / GATES_PER_WORK + lifted.inputs.len() as u64)?;
        if Some(step) == run.loop_to {
            let earlier = visits.entry(lifted.last().clone()).or_default();
            // Going back by powers of two finds a whole period, in time that is nearly linear.
            let strides = std::iter::successors(Some(1usize), |stride| Some(2 * stride));
            let mut starts =
                strides.map_while(|stride| Some(earlier[earlier.len().checked_sub(stride)?]));
            lifted.loop_to = starts.find(|&start| is_fair(&monitors, start));
            if lifted.loop_to.is_some() {
                lifted.states.pop();
                break;
            }
            earlier.push(lifted.inputs.len());
            let loop_length = run.inputs.len() - step;
            if lifted.inputs.len()
                >= run.inputs.len() + MOST_FURTHER_STEPS.max(LEAST_ROUNDS * loop_length)
            {
                lifted.inputs.truncate(run.inputs.len());
                lifted.states.truncate(run.inputs.len() + 1);
                return Ok(Lifted { run: lifted, open_loop: run.loop_to });
            }
        }
        let is_fault = ending == Ending::Fault && step + 1 == run.inputs.len();
        // The first round is lifted like a finite run, so that it agrees with its own prefixes.
        let is_repeating = lifted.inputs.len() >= run.inputs.len();
        step = run.loop_to.filter(|_| step + 1 == run.states.len()).unwrap_or(step + 1);
        let (state, next) = (lifted.last(), &run.states[step]);
        let known = |bit: Bit| match bit {
            Bit::State(bit) => Some(state[bit]),
            Bit::Input(bit) => kept.inputs[bit].map(|position| inputs[position]),
            Bit::Next(bit) => kept.state[bit].map(|position| next[position]),
        };
        let preferred = |bit: Bit| matches!(bit, Bit::Next(bit) if state[bit]);
        let value = |bit: Bit| known(bit).unwrap_or_else(|| preferred(bit));
        // A fault leads nowhere, so the definitions need not hold in it.
        if is_fault {
            steps.solver.reset(known);
        } else if !(is_repeating && steps.solve(known, preferred, &monitors)?
            || steps.solve(known, preferred, &[])?)
        {
            return Err(LiftError::NoSuchRun);
        }
        let (inputs, next) = (steps.values(Bit::Input, value), steps.values(Bit::Next, value));
        lifted.push(inputs, next);
        for monitor in &mut monitors {
            if steps.solver.value(monitor.trigger) == Some(true) {
                monitor.triggered = lifted.inputs.len();
            }
            if steps.solver.value(monitor.response) == Some(true) {
                monitor.answered = lifted.inputs.len();
            }
        }
        monitors.sort_by_key(|monitor| monitor.answered);
    }
    Ok(lifted.into())
}
