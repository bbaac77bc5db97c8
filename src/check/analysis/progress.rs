//! Finds stuck machines and traps: parts of a model that stop for good while the rest runs on.
//!
//! The states in which a machine is stuck are closed under steps, and so are the states of a trap.
//! If either set is not empty, it therefore contains a bottom strongly connected component. Most
//! models have few of those, so they are computed first. A machine that moves in all of them is
//! never stuck, and a node that occurs in all of them has no trap, which saves a fixpoint for each.
//!
//! The bottom components are found by forward and backward reachability from a picked state, as in
//! Xie and Beerel, "Efficient state classification of finite-state Markov chains" (1998).

use std::collections::BTreeSet;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::FindingKind;
use super::analyzer::{Analyzer, PLAIN_ENDING};
use crate::base::limits::Result;
use crate::engine::fixpoint::{Evaluator, FormulaDag, Layers, NoRun, RunResult};
use crate::engine::graph::{Graph, Set};
use crate::model::semantics::{Ending, Trace};
use crate::model::{Fairness, Formula, MachineId, Network, NodeId, signals_in};
use crate::system::Label;
use crate::system::Run;

/// How many states may be picked in the search for the bottom components.
const MOST_PIVOTS: usize = 24;
const WORK_FOR_BOTTOM_COMPONENTS: u64 = 1_000_000;
/// A message names at most this many machines that wait for one another.
const LONGEST_CHAIN: usize = 8;

/// The nodes on a cycle of `edges`, self-loops aside.
fn nodes_on_cycles(edges: &[(NodeId, NodeId)]) -> BTreeSet<NodeId> {
    let graph: DiGraphMap<NodeId, ()> = edges.iter().copied().collect();
    kosaraju_scc(&graph).into_iter().filter(|component| component.len() > 1).flatten().collect()
}

impl<G: Graph> Analyzer<'_, '_, G> {
    /// The bottom components among `states`, which must be closed under steps. `None` if
    /// [`MOST_PIVOTS`] picks do not find them all.
    fn bottom_components(&self, states: &G::Set) -> Result<Option<Vec<G::Set>>> {
        let (graph, mut bottoms) = (self.graph, Vec::new());
        let (mut unclassified, mut candidates) = (states.clone(), states.clone());
        for _ in 0..MOST_PIVOTS {
            let Some(state) = graph.pick(&candidates, &[]) else { return Ok(Some(bottoms)) };
            let pivot = graph.singleton(&state)?;
            let descendants = graph.descendants(pivot.clone(), &graph.everything())?;
            let ancestors = graph.ancestors(pivot, &unclassified)?;
            // An ancestor of the pivot is in the pivot's component, or in no bottom component.
            unclassified = unclassified.minus(&ancestors)?;
            candidates = descendants.minus(&ancestors)?;
            if candidates.is_empty() {
                bottoms.push(descendants);
                candidates = unclassified.clone();
            }
        }
        Ok(None)
    }

    pub fn stuck_machines_and_traps(&mut self, live_edges: &[Vec<(NodeId, NodeId)>]) -> Result<()> {
        let (graph, system, conditions) =
            (self.graph, self.checker.problem.system, self.conditions);
        let mut dag = FormulaDag::new(&system.circuit);
        let mut planned =
            |formula| dag.formula(formula, Fairness::None).expect("it has no path quantifier");
        let standstill = system.specification.progress.standstill();
        let stuck: Vec<_> =
            conditions.stuck.iter().map(|(id, formula)| (*id, planned(formula))).collect();
        let standstill = planned(&standstill);
        let cannot_fault =
            system.behaviour.fault.map(|fault| Formula::Atom(Label::CannotFault(fault)));
        let cannot_fault = cannot_fault.as_ref().map(planned);
        let mut evaluator = Evaluator::new(graph, &dag, system, self.reached.clone());
        let mut going_on = evaluator.going_on(system, standstill)?;
        if let Some(cannot_fault) = cannot_fault {
            // A machine whose move would be a fault is not waiting.
            let faulty = self.reached.minus(&evaluator.set(cannot_fault)?)?;
            going_on = going_on.minus(&graph.ancestors(faulty, &self.reached)?)?;
        }
        let never_halts = self.reached.minus(&evaluator.can_halt(system, standstill)?)?;
        let allowance = WORK_FOR_BOTTOM_COMPONENTS + 4 * graph.work();
        let bottoms = graph.within(allowance, || self.bottom_components(&never_halts))?.flatten();
        let is_in_every_bottom = |is_in: &dyn Fn(&G::Set) -> Result<bool>| -> Result<bool> {
            let Some(bottoms) = &bottoms else { return Ok(false) };
            bottoms.iter().try_fold(true, |all, bottom| Ok(all && is_in(bottom)?))
        };
        for (machine, is_stuck) in stuck.into_iter().filter(|_| !going_on.is_empty()) {
            let moves_in = |bottom: &G::Set| {
                for node in &conditions.network_wires.nodes[machine] {
                    let at_node = graph.holding(node.at)?;
                    if bottom.meets(&at_node)? {
                        return Ok(!bottom.is_within(&at_node)?);
                    }
                }
                Ok(false)
            };
            if going_on.is_within(&never_halts)? && is_in_every_bottom(&moves_in)? {
                continue;
            }
            let states = evaluator.set(is_stuck)?.and(&going_on)?;
            if !states.is_empty() {
                self.report_stuck(MachineId::from_index(machine), &states)?;
            }
        }
        for (id, edges) in self.model.machine_ids().zip(live_edges) {
            for node in nodes_on_cycles(edges).into_iter().filter(|_| !never_halts.is_empty()) {
                let at_node =
                    graph.holding(conditions.network_wires.nodes[id.index()][node.index()].at)?;
                if !is_in_every_bottom(&|bottom| bottom.meets(&at_node))?
                    && self.look_for_trap(id, node, &at_node, &never_halts)?
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn report_stuck(&mut self, id: MachineId, states: &G::Set) -> Result<()> {
        let trace =
            self.find_trace(Ending::Stuck(id.index()), |analyzer| analyzer.layers.run_to(states))?;
        let machine = &self.model.machines[id];
        let nodes = trace.as_ref().ok().and_then(|trace| last_nodes(self.model, trace));
        let chain =
            nodes.as_ref().map(|nodes| format!(": {}", waiting_chain(self.model, id, nodes)));
        let message = format!(
            "`{}` can be stuck for ever while others go on{}",
            machine.name,
            chain.unwrap_or_default()
        );
        let span = nodes.map_or(machine.span, |nodes| machine.nodes[nodes[id.index()]].span);
        self.add_finding(FindingKind::StuckMachine, &machine.name, message, span, Some(trace));
        Ok(())
    }

    /// Reports a trap, and returns true, if the machine can be at `node` and the system can then reach
    /// a state from which it never halts and the machine never returns there.
    fn look_for_trap(
        &mut self,
        id: MachineId,
        node: NodeId,
        at_node: &G::Set,
        never_halts: &G::Set,
    ) -> Result<bool> {
        let (graph, machine) = (self.graph, &self.model.machines[id]);
        let at_node = at_node.and(&self.reached)?;
        let mut trap = never_halts.minus(&graph.ancestors(at_node.clone(), &self.reached)?)?;
        // A machine that can still reach a final node is not trapped.
        for end in machine.node_ids().filter(|&end| machine.nodes[end].is_final) {
            let at_end =
                graph.holding(self.conditions.network_wires.nodes[id.index()][end.index()].at)?;
            trap = trap.minus(&graph.ancestors(at_end.and(&trap)?, &trap)?)?;
        }
        if trap.is_empty()
            || !graph.descendants(at_node.clone(), &graph.everything())?.meets(&trap)?
        {
            return Ok(false);
        }
        let trace = self.find_trace(PLAIN_ENDING, |_| run_through(graph, &at_node, &trap))?;
        let message = format!(
            "the system can enter a part where it runs for ever and `{}` never again comes to `{}`",
            machine.name, machine.nodes[node].name
        );
        self.add_finding(FindingKind::Trap, "", message, machine.nodes[node].span, Some(trace));
        Ok(true)
    }
}

/// A shortest run that passes through `via` and ends in `goal`.
///
/// A second breadth-first search is fed, layer by layer, with the states of `via` that the search
/// from the initial states reaches, so its layers count the length of the whole run.
fn run_through<G: Graph>(graph: &G, via: &G::Set, goal: &G::Set) -> RunResult<Run> {
    let everything = graph.everything();
    let mut from_initial = Layers::new(graph, graph.initial(), everything.clone());
    let (mut frontier, mut seen, mut entries) = (graph.nothing(), graph.nothing(), Vec::new());
    let mut is_growing = true;
    while !frontier.meets(goal)? {
        let entering = if is_growing { from_initial.frontier().and(via)? } else { graph.nothing() };
        frontier = graph.successors(&frontier, &everything)?.or(&entering)?.minus(&seen)?;
        if !is_growing && frontier.is_empty() {
            return Err(NoRun::Missing("a trap cannot be reached"));
        }
        seen = seen.or(&frontier)?;
        entries.push(entering);
        is_growing = is_growing && from_initial.advance()?;
    }
    // Going backwards from the goal finds the layer in which a shortest run is in `via`.
    let mut leads_to_goal = frontier.and(goal)?;
    while let Some(entering) = entries.pop() {
        if leads_to_goal.meets(&entering)? {
            let mut run = from_initial.run_to(&leads_to_goal.and(&entering)?)?;
            run.append(Layers::new(graph, graph.singleton(run.last())?, everything).run_to(goal)?);
            return Ok(run);
        }
        leads_to_goal = graph.predecessors(&leads_to_goal, &seen)?;
    }
    Err(NoRun::Missing("a trap has no way in"))
}

fn last_nodes(model: &Network, trace: &Trace) -> Option<Vec<NodeId>> {
    let nodes = model.machines.iter().zip(trace.states.last()?);
    nodes
        .map(|(machine, at)| {
            machine.node_ids().find(|&id| machine.nodes[id].name == at.to_string())
        })
        .collect()
}

/// Describes which machine waits for which, from `first` on, until a machine repeats or waits for
/// no other.
fn waiting_chain(model: &Network, first: MachineId, nodes: &[NodeId]) -> String {
    let (emitters, mut links, mut visited) = (model.emitters(), Vec::new(), vec![first]);
    while let Some(&id) = visited.get(links.len()).filter(|_| links.len() < LONGEST_CHAIN) {
        let (machine, node) = (&model.machines[id], nodes[id.index()]);
        let leaving = machine.nodes[node].edges.iter().filter(|edge| edge.to != node);
        let guards: Vec<_> = leaving.clone().flat_map(|edge| &edge.guards).collect();
        let by_signal = signals_in(guards.iter().copied()).into_iter();
        let by_signal = by_signal
            .flat_map(|signal| emitters[signal.index()].iter().map(|&(emitter, _)| emitter));
        let by_node =
            guards.iter().flat_map(|guard| guard.atoms()).filter_map(|atom| atom.machine());
        let awaited = by_signal.chain(by_node).find(|&other| other != id);
        let mut guard_texts: Vec<String> =
            leaving.clone().flat_map(|edge| model.awaited(edge)).take(3).collect();
        guard_texts.dedup();
        let who = format!("`{}` at `{}`", machine.name, machine.nodes[node].name);
        links.push(match awaited {
            _ if leaving.count() == 0 => format!("{who} has no edge that leads away"),
            Some(other) => format!(
                "{who} waits for `{}` from `{}`",
                guard_texts.join(" + "),
                model.machines[other].name
            ),
            None if id == first && !guard_texts.is_empty() => {
                format!("{who} waits for `{}`", guard_texts.join(" + "))
            }
            None if id == first => format!("{who} never leaves"),
            None => break,
        });
        visited.extend(awaited.filter(|other| !visited.contains(other)));
    }
    links.join("; ")
}
