//! Runs that take as many edges as they can. Each goes on to the nearest edge that none has taken, as
//! in the transition tours of Naito and Tsunoyama (1981).
//!
//! The search is Dijkstra's. It takes a wait at once, and visits only a few of the states that have the
//! same nodes, running delays and truths of predicates. So it is fast, but it may miss an edge.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use rustc_hash::{FxHashMap, FxHashSet};

use super::expander::StateExpander;
use super::rules::Rules;
use super::{Halt, Result};
use crate::base::limits::{Limits, Stop};
use crate::model::semantics::{Interpreter, NetworkRun, Semantics, State};
use crate::model::{MachineId, NodeId, StepInputs};

/// One search looks at no more steps.
const MOST_STEPS: usize = 200_000;
const VISITS_PER_CLASS: u8 = 3;
/// A wait that would never end is not taken.
const LONGEST_WAIT: u64 = 1 << 40;

/// With the position that it is drawn by.
pub type EdgeId = (MachineId, NodeId, usize);

#[derive(Clone)]
struct Visit {
    state: Vec<u64>,
    /// The visit before it, with the inputs and the number of the steps between.
    origin: Option<(usize, StepInputs, u64)>,
}

pub struct Tour<'r> {
    expander: StateExpander<'r>,
    interpreter: Interpreter<'r, ()>,
    limits: &'r Limits,
    /// The edges that no run has taken yet.
    pub untaken: BTreeSet<EdgeId>,
}

fn taken_edges<'e>(expander: &'e StateExpander<'_>) -> impl Iterator<Item = EdgeId> + 'e {
    let model = expander.rules.model;
    model.machine_ids().filter_map(move |machine| {
        let node = NodeId::from_index(expander.choice(machine.index()).0);
        Some((
            machine,
            node,
            model.machines[machine].nodes[node].drawn_position(expander.taken(machine)?.0),
        ))
    })
}

impl<'r> Tour<'r> {
    pub fn new(rules: &'r Rules<'r>, limits: &'r Limits) -> Self {
        let mut untaken = BTreeSet::new();
        for (id, machine) in rules.model.machine_ids().zip(&rules.model.machines) {
            for (node, written) in machine.node_ids().zip(&machine.nodes) {
                untaken.extend(written.drawn_edges().map(|(position, _)| (id, node, position)));
            }
        }
        Tour {
            expander: StateExpander::new(rules, &[]),
            interpreter: Interpreter::new(&rules.model.extension),
            limits,
            untaken,
        }
    }

    /// Some initial states, which between them have every initial node with its shortest delay.
    fn starts(&self) -> Result<Vec<Vec<u64>>> {
        let (model, packing) = (self.expander.rules.model, &self.expander.rules.packing);
        let initial = Semantics::new(model).initial();
        let starts = Vec::from_iter(model.machine_ids().map(|machine| initial.starts(machine, 1)));
        let state = |number: usize| {
            let picked = initial
                .pick(&Vec::from_iter(starts.iter().map(|starts| &starts[number % starts.len()])));
            picked.map(|state| packing.pack(&state)).map_err(Halt::Invalid)
        };
        (0..starts.iter().map(Vec::len).max().unwrap_or(1)).map(state).collect()
    }

    fn class_of(&mut self, state: &[u64]) -> Vec<u32> {
        let (rules, interpreter) = (self.expander.rules, &mut self.interpreter);
        interpreter
            .values
            .iter_mut()
            .zip(&rules.packing.values)
            .for_each(|(value, slot)| *value = slot.get(state));
        let nodes = rules.packing.nodes.iter().zip(&rules.packing.waits);
        let nodes =
            nodes.map(|(node, wait)| 2 * node.get(state) as u32 + u32::from(wait.get(state) > 0));
        let truths = rules.model.extension.predicates.chunks(32).map(|predicates| {
            predicates.iter().fold(0, |bits, (code, _)| {
                bits << 1 | u32::from(interpreter.value(code).is_ok_and(|value| value != 0))
            })
        });
        nodes.chain(truths).collect()
    }

    /// The visits from one of `sources` through a step that takes a new edge.
    fn path_to_a_new_edge(&mut self, sources: Vec<Vec<u64>>) -> Result<Option<Vec<Visit>>> {
        let mut queue =
            BinaryHeap::from_iter((0..sources.len()).map(|visit| Reverse((0u64, visit))));
        let mut visits =
            Vec::from_iter(sources.into_iter().map(|state| Visit { state, origin: None }));
        let (mut classes, mut seen, mut steps) =
            (FxHashMap::<Vec<u32>, u8>::default(), FxHashSet::default(), 0);
        while let Some(Reverse((distance, visit))) = queue.pop().filter(|_| steps < MOST_STEPS) {
            self.limits.poll()?;
            let class = self.class_of(&visits[visit].state);
            let count = classes.entry(class).or_default();
            if *count == VISITS_PER_CLASS || !seen.insert(visits[visit].state.clone()) {
                continue;
            }
            *count += 1;
            self.expander.state.copy_from_slice(&visits[visit].state);
            let (mut best, mut targets) = (None::<(Vec<EdgeId>, Visit)>, FxHashSet::default());
            let expanded =
                self.expander.expand(&mut |expander: &mut StateExpander<'r>, is_fault: bool| {
                    steps += 1;
                    let taken = (!is_fault).then(|| taken_edges(expander)).into_iter().flatten();
                    let new = Vec::from_iter(taken.filter(|edge| self.untaken.contains(edge)));
                    if new.len() > best.as_ref().map_or(0, |best| best.0.len()) {
                        best = Some((
                            new,
                            Visit {
                                state: expander.next.clone(),
                                origin: Some((visit, expander.step_inputs(), 1)),
                            },
                        ));
                    } else if !is_fault
                        && best.is_none()
                        && expander.next != expander.state
                        && targets.insert(expander.next.clone())
                    {
                        let repeats = Some(expander.equal_steps())
                            .filter(|&repeats| repeats < LONGEST_WAIT)
                            .unwrap_or(1);
                        queue.push(Reverse((distance + repeats, visits.len())));
                        visits.push(Visit {
                            state: expander.after_equal_steps(repeats),
                            origin: Some((visit, expander.step_inputs(), repeats)),
                        });
                    }
                    if steps > 2 * MOST_STEPS { Err(Stop::Effort.into()) } else { Ok(()) }
                });
            if let Some((new, last)) = best {
                new.iter().for_each(|edge| _ = self.untaken.remove(edge));
                let mut path = Vec::from_iter(std::iter::successors(Some(last), |visit| {
                    Some(visits[visit.origin.as_ref()?.0].clone())
                }));
                path.reverse();
                return Ok(Some(path));
            } else if !matches!(expanded, Err(Halt::Stopped(Stop::Effort))) {
                expanded?;
            }
        }
        Ok(None)
    }

    pub fn has_a_step(&mut self, state: &State) -> bool {
        self.expander.state = self.expander.rules.packing.pack(state);
        self.expander.expand(&mut |_: &mut StateExpander<'r>, _| Err(Stop::Effort.into())).is_err()
    }

    /// Goes on with `run`, which may be empty, for as long as it finds new edges. After an error the
    /// run has the edges found so far.
    pub fn extend(&mut self, run: &mut NetworkRun) -> Result<()> {
        let packing = &self.expander.rules.packing;
        run.repeats.resize(run.inputs.len(), 1);
        while !self.untaken.is_empty() {
            let sources = run
                .states
                .last()
                .map_or_else(|| self.starts(), |last| Ok(vec![packing.pack(last)]))?;
            let Some(path) = self.path_to_a_new_edge(sources)? else { break };
            for Visit { state, origin } in
                path.into_iter().skip(usize::from(!run.states.is_empty()))
            {
                run.states.push(packing.unpack(&state));
                run.repeats.extend(origin.as_ref().map(|origin| origin.2));
                run.inputs.extend(origin.map(|origin| origin.1));
            }
        }
        Ok(())
    }
}
