//! Stuck machines and traps: what can be lost for good while the system runs on.
//!
//! Both kinds of state lead only to their like, so if there is one, a bottom component has one.
//! Most models have few bottom components, which rules out most machines at a glance.

use std::collections::BTreeSet;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::Kind;
use super::survey::{PLAIN, Survey};
use crate::base::limits::Result;
use crate::check::{Evaluator, Found, Layers, NoRun, Plan};
use crate::engine::graph::{Graph, Set};
use crate::model::semantics::{Ending, Trace};
use crate::model::{Fairness, MachineId, Network, NodeId, signals_in};
use crate::system::Run;

/// How many states may be tried in the search for the bottom components.
const MOST_TRIES: usize = 24;
const BOTTOMS_ALLOWANCE: u64 = 1_000_000;
const LONGEST_CHAIN: usize = 8;

/// The nodes that a machine leaves and comes back to, by its `edges`.
fn recurring(edges: &[(NodeId, NodeId)]) -> BTreeSet<NodeId> {
    let graph: DiGraphMap<NodeId, ()> = edges.iter().copied().collect();
    kosaraju_scc(&graph).into_iter().filter(|component| component.len() > 1).flatten().collect()
}

impl<G: Graph> Survey<'_, '_, G> {
    /// The bottom components among `states`, which no step leaves; `None` if there are many.
    fn bottom_components(&self, states: &G::Set) -> Result<Option<Vec<G::Set>>> {
        let (graph, mut found) = (self.graph, Vec::new());
        let (mut open, mut candidates) = (states.clone(), states.clone());
        for _ in 0..MOST_TRIES {
            let Some(state) = graph.pick(&candidates, &[]) else { return Ok(Some(found)) };
            let here = graph.singleton(&state)?;
            let ahead = graph.descendants(here.clone(), &graph.everything())?;
            let behind = graph.ancestors(here, &open)?;
            // Whatever leads to the state lies in its component, or in no bottom one.
            open = open.minus(&behind)?;
            candidates = ahead.minus(&behind)?;
            if candidates.is_empty() {
                found.push(ahead);
                candidates = open.clone();
            }
        }
        Ok(None)
    }

    pub fn lack_of_progress(&mut self, live_edges: &[Vec<(NodeId, NodeId)>]) -> Result<()> {
        let (graph, system, probes) = (self.graph, self.session.subject.system, self.probes);
        let mut plan = Plan::new(&system.circuit);
        let mut planned =
            |formula| plan.formula(formula, Fairness::None).expect("it has no path quantifier");
        let deadlock = system.specification.progress.deadlock();
        let stuck: Vec<_> =
            probes.stuck.iter().map(|(id, formula)| (*id, planned(formula))).collect();
        let deadlock = planned(&deadlock);
        let mut evaluator = Evaluator::new(graph, &plan, system, self.reached.clone());
        let going_on = evaluator.going_on(system, deadlock)?;
        let never_halts = self.reached.minus(&evaluator.can_halt(system, deadlock)?)?;
        let allowance = BOTTOMS_ALLOWANCE + 4 * graph.work();
        let bottoms = graph.within(allowance, || self.bottom_components(&never_halts))?.flatten();
        let is_in_every_bottom = |is_in: &dyn Fn(&G::Set) -> Result<bool>| -> Result<bool> {
            let Some(bottoms) = &bottoms else { return Ok(false) };
            bottoms.iter().try_fold(true, |all, bottom| Ok(all && is_in(bottom)?))
        };
        for (machine, node) in stuck.into_iter().filter(|_| !going_on.is_empty()) {
            let moves_in = |bottom: &G::Set| {
                for node in &probes.network_wires.nodes[machine] {
                    let there = graph.holding(node.at)?;
                    if bottom.meets(&there)? {
                        return Ok(!bottom.is_within(&there)?);
                    }
                }
                Ok(false)
            };
            if going_on.is_within(&never_halts)? && is_in_every_bottom(&moves_in)? {
                continue;
            }
            let states = evaluator.set(node)?.and(&going_on)?;
            if !states.is_empty() {
                self.report_stuck(MachineId::from_index(machine), &states)?;
            }
        }
        for (id, edges) in self.model.machine_ids().zip(live_edges) {
            for node in recurring(edges).into_iter().filter(|_| !never_halts.is_empty()) {
                let there =
                    graph.holding(probes.network_wires.nodes[id.index()][node.index()].at)?;
                if !is_in_every_bottom(&|bottom| bottom.meets(&there))?
                    && self.look_for_trap(id, node, &there, &never_halts)?
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn report_stuck(&mut self, id: MachineId, states: &G::Set) -> Result<()> {
        let trace =
            self.traced(Ending::Stuck(id.index()), |survey| survey.layers.run_to(states))?;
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
        self.add(Kind::StuckMachine, &machine.name, message, span, Some(trace));
        Ok(())
    }

    /// Whether the machine can be at `node`, and later never again while the system never halts.
    fn look_for_trap(
        &mut self,
        id: MachineId,
        node: NodeId,
        there: &G::Set,
        never_halts: &G::Set,
    ) -> Result<bool> {
        let (graph, machine) = (self.graph, &self.model.machines[id]);
        let there = there.and(&self.reached)?;
        let mut trap = never_halts.minus(&graph.ancestors(there.clone(), &self.reached)?)?;
        // A machine that may come to its own proper end has finished, and is not trapped.
        for end in machine.node_ids().filter(|&end| machine.nodes[end].is_final) {
            let at_end =
                graph.holding(self.probes.network_wires.nodes[id.index()][end.index()].at)?;
            trap = trap.minus(&graph.ancestors(at_end.and(&trap)?, &trap)?)?;
        }
        if trap.is_empty()
            || !graph.descendants(there.clone(), &graph.everything())?.meets(&trap)?
        {
            return Ok(false);
        }
        let trace = self.traced(PLAIN, |_| run_through(graph, &there, &trap))?;
        let message = format!(
            "the system can enter a part where it runs for ever and `{}` never again comes to `{}`",
            machine.name, machine.nodes[node].name
        );
        self.add(Kind::Trap, "", message, machine.nodes[node].span, Some(trace));
        Ok(true)
    }
}

/// A shortest run that passes through `first` and ends in `goal`.
fn run_through<G: Graph>(graph: &G, first: &G::Set, goal: &G::Set) -> Found<Run> {
    let everything = graph.everything();
    let mut before = Layers::new(graph, graph.initial(), everything.clone());
    let (mut frontier, mut seen, mut entries) = (graph.nothing(), graph.nothing(), Vec::new());
    let mut is_growing = true;
    while !frontier.meets(goal)? {
        let entering = if is_growing { before.frontier().and(first)? } else { graph.nothing() };
        frontier = graph.successors(&frontier, &everything)?.or(&entering)?.minus(&seen)?;
        if !is_growing && frontier.is_empty() {
            return Err(NoRun::Missing("a trap cannot be reached"));
        }
        seen = seen.or(&frontier)?;
        entries.push(entering);
        is_growing = is_growing && before.advance()?;
    }
    // Walking back from the goal finds the layer at which such a run passed through.
    let mut back = frontier.and(goal)?;
    while let Some(entering) = entries.pop() {
        if back.meets(&entering)? {
            let mut run = before.run_to(&back.and(&entering)?)?;
            run.append(Layers::new(graph, graph.singleton(run.last())?, everything).run_to(goal)?);
            return Ok(run);
        }
        back = graph.predecessors(&back, &seen)?;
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

/// Who waits for whom, from `first` on, until a machine repeats or waits for nobody.
fn waiting_chain(model: &Network, first: MachineId, nodes: &[NodeId]) -> String {
    let (emitters, mut links, mut visited) = (model.emitters(), Vec::new(), vec![first]);
    while let Some(&id) = visited.get(links.len()).filter(|_| links.len() < LONGEST_CHAIN) {
        let (machine, here) = (&model.machines[id], nodes[id.index()]);
        let leaving = machine.nodes[here].edges.iter().filter(|edge| edge.to != here);
        let guards: Vec<_> = leaving.clone().flat_map(|edge| &edge.guards).collect();
        let by_signal = signals_in(guards.iter().copied()).into_iter();
        let by_signal =
            by_signal.flat_map(|signal| emitters[signal.index()].iter().map(|own| own.0));
        let by_node =
            guards.iter().flat_map(|guard| guard.atoms()).filter_map(|atom| atom.machine());
        let awaited = by_signal.chain(by_node).find(|&other| other != id);
        let wanted: Vec<String> = guards.iter().take(3).map(|guard| model.text(guard)).collect();
        let place = format!("`{}` at `{}`", machine.name, machine.nodes[here].name);
        links.push(match awaited {
            _ if leaving.count() == 0 => format!("{place} has no edge that leads away"),
            Some(other) => format!(
                "{place} waits for `{}` from `{}`",
                wanted.join(" + "),
                model.machines[other].name
            ),
            None if id == first && !wanted.is_empty() => {
                format!("{place} waits for `{}`", wanted.join(" + "))
            }
            None if id == first => format!("{place} never leaves"),
            None => break,
        });
        visited.extend(awaited.filter(|other| !visited.contains(other)));
    }
    links.join("; ")
}
