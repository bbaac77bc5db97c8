//! Runs the analyses in turn, and finds a trace for each finding.
//!
//! The safety findings are here: dead nodes and edges, clashes, races and overlaps each ask whether
//! a condition meets the reachable states, and a lost signal is a CTL query. Stuck machines and
//! traps are in `progress`.
//!
//! Whether a finding exists is decided exactly. Only the search for its trace has a work budget, so
//! that a model with many findings does not spend most of its time on their traces.

use std::collections::BTreeSet;

use super::conditions::{Conditions, can_race};
use super::{Analysis, Finding, FindingKind, Overlap, Together};
use crate::base::limits::{Result, Stop};
use crate::base::{Sources, Span};
use crate::check::wording::reason;
use crate::engine::answer::Caveat;
use crate::engine::fixpoint::{
    Checker, Evaluator, FormulaDag, Layers, NoRun, RunResult, step_forward,
};
use crate::engine::graph::{Graph, Set};
use crate::model::semantics::{Ending, Trace};
use crate::model::{Fairness, Formula, MachineId, Network, NodeId, Operator, SignalId, signals_in};
use crate::system::{Label, Run, Wire};

/// The work that one trace may take, and all of them together.
const WORK_PER_TRACE: u64 = 3_000_000;
const WORK_FOR_ALL_TRACES: u64 = 12_000_000;
pub const PLAIN_ENDING: Ending = Ending::Plain(Fairness::None);

pub struct Analyzer<'s, 'a, G: Graph> {
    pub checker: &'s Checker<'a, G>,
    pub graph: &'a G,
    pub model: &'s Network,
    sources: &'s Sources,
    pub conditions: &'s Conditions,
    pub reached: G::Set,
    pub analysis: &'s mut Analysis,
    /// The steps that the assumptions allow, which include the faults.
    environment: Option<G>,
    /// The breadth-first layers from the initial states, shared by all shortest traces.
    pub layers: Layers<'a, G>,
    trace_work_left: u64,
}

impl<'s, 'a, G: Graph> Analyzer<'s, 'a, G> {
    pub fn new(
        checker: &'s Checker<'a, G>,
        (model, sources): (&'s Network, &'s Sources),
        conditions: &'s Conditions,
        reached: G::Set,
        analysis: &'s mut Analysis,
    ) -> Self {
        let graph = checker.graph;
        let layers = Layers::new(graph, graph.initial(), graph.everything());
        Analyzer {
            checker,
            graph,
            model,
            sources,
            conditions,
            reached,
            analysis,
            environment: None,
            layers,
            trace_work_left: WORK_FOR_ALL_TRACES,
        }
    }

    pub fn run(mut self) -> Result<()> {
        if !self.model.assumptions.is_empty() {
            self.environment = Some(self.checker.environment(self.model.assumptions.len())?);
        }
        self.unheard_signals();
        self.checker.problem.say(|| "looking for dead nodes and edges".to_owned());
        let live_edges = self.dead_nodes_and_edges()?;
        self.checker.board.end_phase("dead nodes and edges");
        self.checker.problem.say(|| "looking for stuck machines and traps".to_owned());
        self.stuck_machines_and_traps(&live_edges)?;
        self.checker.board.end_phase("stuck machines and traps");
        self.checker.problem.say(|| "looking at signals".to_owned());
        self.overlaps()?;
        self.clashes()?;
        self.races()?;
        self.lost_signals()?;
        self.checker.board.end_phase("signals");
        Ok(())
    }

    /// Whether a reachable state, with inputs that the assumptions allow, is in `steps`.
    fn occurs(&self, steps: &G::Set) -> Result<bool> {
        match &self.environment {
            Some(environment) => {
                environment.predecessors(&self.graph.everything(), steps)?.meets(&self.reached)
            }
            None => steps.meets(&self.reached),
        }
    }

    pub fn holds_somewhere(&self, wire: Wire) -> Result<bool> {
        self.occurs(&self.graph.holding(wire)?)
    }

    pub fn add_finding(
        &mut self,
        kind: FindingKind,
        subject: &str,
        message: String,
        span: Span,
        trace: Option<Result<Trace, String>>,
    ) -> &mut Finding {
        let place = Some((span, self.sources.locate(span)));
        let untraced = trace.clone().and_then(Result::err);
        let traces = trace.into_iter().flatten().collect();
        self.analysis.findings.push_mut(Finding {
            place,
            traces,
            untraced,
            ..Finding::new(kind, subject, message)
        })
    }

    /// Runs `search` within the budget for traces, and replays its run on the model. The inner error
    /// says why there is no trace.
    pub fn find_trace(
        &mut self,
        ending: Ending,
        search: impl FnOnce(&mut Self) -> RunResult<Run>,
    ) -> Result<Result<Trace, String>> {
        let (graph, started) = (self.graph, self.graph.work());
        let found =
            graph.within(self.trace_work_left.min(WORK_PER_TRACE), || match search(self) {
                Err(NoRun::Stopped(stop)) => Err::<_, Stop>(stop),
                other => Ok(other),
            })?;
        self.trace_work_left = self.trace_work_left.saturating_sub(graph.work() - started);
        Ok(match found {
            Some(run) => self
                .checker
                .replayed(run, ending)
                .map_err(|obstacle| reason(Caveat::NoTrace(obstacle))),
            None => {
                Err("no trace: it would take long to find; `check --formula` has no such limit"
                    .to_owned())
            }
        })
    }

    /// A shortest run to a state of `steps`. If one of `wires` depends on an input, the run also takes
    /// the step.
    fn trace_to(&mut self, steps: &G::Set, wires: &[Wire]) -> Result<Result<Trace, String>> {
        let system = self.checker.problem.system;
        let is_of_a_step = wires.iter().any(|&wire| system.circuit.is_of_a_step(wire));
        let graph = self.graph;
        let sources = match is_of_a_step {
            true => graph.predecessors(&graph.everything(), &steps.and(&self.reached)?)?,
            false => steps.clone(),
        };
        if sources.is_empty() {
            return Ok(Err("no trace: it happens only in a step that is a fault".to_owned()));
        }
        self.find_trace(PLAIN_ENDING, |analyzer| {
            let mut run = analyzer.layers.run_to(&sources)?;
            if is_of_a_step {
                step_forward(graph, &mut run, steps, &graph.everything())?;
            }
            Ok(run)
        })
    }

    pub fn node_name(&self, machine: MachineId, node: NodeId) -> String {
        let machine = &self.model.machines[machine];
        format!("{}.{}", machine.name, machine.nodes[node].name)
    }

    fn unheard_signals(&mut self) {
        let model = self.model;
        let guards =
            model.machines.iter().flat_map(|machine| &machine.nodes).flat_map(|node| node.guards());
        let measured =
            model.extension.measures.iter().flat_map(|measure| measure.quantity.guards());
        let formulas = model.formulas().chain(measured);
        let heard = signals_in(guards.chain(model.conditions()).chain(formulas));
        for signal in
            model.signal_ids().filter(|id| !heard.contains(id)).map(|id| &model.signals[id])
        {
            let message = format!("no guard or property mentions `{}`", signal.name);
            self.add_finding(FindingKind::UnheardSignal, &signal.name, message, signal.span, None);
        }
    }

    /// Returns, by machine, the source and target of each edge that can be enabled.
    fn dead_nodes_and_edges(&mut self) -> Result<Vec<Vec<(NodeId, NodeId)>>> {
        let (model, conditions, mut live_edges) = (self.model, self.conditions, Vec::new());
        for (id, machine) in model.machine_ids().zip(&model.machines) {
            let mut live = Vec::new();
            for (from, node) in machine.node_ids().zip(&machine.nodes) {
                let name = self.node_name(id, from);
                let is_dead = !self
                    .holds_somewhere(conditions.network_wires.nodes[id.index()][from.index()].at)?;
                if is_dead {
                    self.add_finding(
                        FindingKind::DeadNode,
                        &name,
                        format!("`{name}` is never reached"),
                        node.span,
                        None,
                    );
                }
                let mut seen = BTreeSet::new();
                for edge in node.edges.iter().filter(|edge| seen.insert(edge.to)) {
                    if !is_dead
                        && self.holds_somewhere(
                            conditions.enabled_edges[id.index()][from.index()][&edge.to],
                        )?
                    {
                        live.push((from, edge.to));
                        continue;
                    }
                    let subject = format!("{name}->{}", machine.nodes[edge.to].name);
                    let message = format!("the edge `{subject}` is never enabled");
                    self.add_finding(FindingKind::DeadEdge, &subject, message, edge.span, None)
                        .is_implied = is_dead;
                }
            }
            live_edges.push(live);
        }
        Ok(live_edges)
    }

    fn clashes(&mut self) -> Result<()> {
        let (model, conditions) = (self.model, self.conditions);
        for (signal, wires) in model.signals.iter().zip(&conditions.signals) {
            let states = self.graph.holding(wires.clashes)?;
            if states.meets(&self.reached)? {
                let trace = self.trace_to(&states, &[])?;
                let message = format!("two machines can emit `{}` at once", signal.name);
                self.add_finding(
                    FindingKind::Clash,
                    &signal.name,
                    message,
                    signal.span,
                    Some(trace),
                );
            }
        }
        Ok(())
    }

    fn races(&mut self) -> Result<()> {
        for &(id, from, wire) in &self.conditions.races {
            let steps = self.graph.holding(wire)?;
            if self.occurs(&steps)? {
                let (name, node) = (self.node_name(id, from), &self.model.machines[id].nodes[from]);
                let enabled =
                    &self.conditions.network_wires.nodes[id.index()][from.index()].enabled;
                let mut targets = Vec::new();
                for (edge, &enabled) in
                    node.edges.iter().zip(enabled).filter(|(edge, _)| can_race(edge))
                {
                    if targets.len() < 4
                        && self.occurs(&steps.and(&self.graph.holding(enabled)?)?)?
                    {
                        targets.push(format!("`{}`", self.model.machines[id].nodes[edge.to].name));
                    }
                }
                let message = format!(
                    "at `{name}`, edges with different guards can be enabled together, such as those to {}",
                    targets.join(", ")
                );
                let trace = self.trace_to(&steps, &[wire])?;
                self.add_finding(FindingKind::Race, &name, message, node.span, Some(trace));
            }
        }
        Ok(())
    }

    fn lost_signals(&mut self) -> Result<()> {
        let (graph, system) = (self.graph, self.checker.problem.system);
        for (id, wires) in self.model.signal_ids().zip(&self.conditions.signals) {
            if !self.holds_somewhere(wires.unheard)? {
                continue;
            }
            let mut dag = FormulaDag::new(&system.circuit);
            let Ok(loss) = dag.formula(&loss(wires.emitted, wires.unheard), Fairness::None) else {
                continue;
            };
            let mut evaluator = Evaluator::new(graph, &dag, system, self.reached.clone());
            if evaluator.occurs_initially(loss, true)? {
                let trace = self.find_trace(PLAIN_ENDING, |_| {
                    Ok(evaluator.witness(loss)?.ok_or(NoRun::Missing("a loss has no witness"))?.run)
                })?;
                self.report_loss(id, trace);
            }
        }
        Ok(())
    }

    fn report_loss(&mut self, id: SignalId, trace: Result<Trace, String>) {
        let signal = &self.model.signals[id];
        let listeners = self.model.machines.iter().filter(|machine| machine.heard().contains(&id));
        let who = match listeners.take(2).collect::<Vec<_>>()[..] {
            [only] => format!("`{}` is at no node", only.name),
            _ => "no listener is at a node".to_owned(),
        };
        let message = format!("`{}` can come and go while {who} that tests it", signal.name);
        self.add_finding(FindingKind::LostSignal, &signal.name, message, signal.span, Some(trace));
    }

    fn overlaps(&mut self) -> Result<()> {
        let (graph, compared) = (self.graph, &self.conditions.compared);
        for (position, (first_name, first)) in compared.iter().enumerate() {
            for (second_name, second) in &compared[position + 1..] {
                let [with_first, with_second] = [graph.holding(*first)?, graph.holding(*second)?];
                let both = with_first.and(&with_second)?;
                let (together, trace) =
                    match (self.occurs(&both)?, self.occurs(&with_first.xor(&with_second)?)?) {
                        (false, _) => (Together::Never, None),
                        (true, false) => (Together::Always, None),
                        (true, true) => {
                            (Together::Sometimes, self.trace_to(&both, &[*first, *second])?.ok())
                        }
                    };
                self.analysis.overlaps.push(Overlap {
                    pair: [first_name.clone(), second_name.clone()],
                    together,
                    trace,
                    is_of_a_step: [*first, *second]
                        .iter()
                        .any(|&wire| self.checker.problem.system.circuit.is_of_a_step(wire)),
                });
            }
        }
        Ok(())
    }
}

/// The CTL formula for a lost signal: `pulse ∨ EF (¬emitted ∧ EX pulse)`, where
/// `pulse = unheard ∧ E[unheard U ¬emitted]`. The signal appears, initially or after a state
/// without it, and stays unheard until it disappears.
fn loss(emitted: Wire, unheard: Wire) -> Formula<Label> {
    let [absent, unheard] = [!emitted, unheard].map(|wire| Formula::Atom(Label::Is(wire)));
    let on_some_path = |operator: Operator, operands: Vec<Formula<Label>>| {
        Formula::Apply(operator, operands).under(Operator::SomePath)
    };
    let until_absent = on_some_path(Operator::Until(None), vec![unheard.clone(), absent.clone()]);
    let pulse = Formula::Apply(Operator::And, vec![unheard, until_absent]);
    let starts = Formula::Apply(
        Operator::And,
        vec![absent, on_some_path(Operator::Next, vec![pulse.clone()])],
    );
    Formula::Apply(Operator::Or, vec![pulse, on_some_path(Operator::Finally(None), vec![starts])])
}
