//! Lowers machines to a transition system: one state variable and one conjunct of the transition
//! relation for each machine. Data, delays and interleaving are in `extended`.
//!
//! In a plain model the step does not record which edge a machine took. An edge counts as taken
//! when it is enabled and the machine arrives at its target. Two parallel edges may then both count
//! in one step. That changes no verdict under fairness, since a run could alternate between them.
//! If one of the two has a name it would show, so such a model is lowered like an extended one.

mod alignment;
mod execute;
mod extended;
mod interface;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::behaviour::Time;
use super::{
    Bit, Circuit, Claim, Conjunct, Constraint, Dialect, FaultCondition, Label, NamedEdge, System,
    Variable, VariableId, Wire,
};
use crate::model::{
    Atom, EdgeFairness, Formula, Guard, Machine, MachineId, Network, NodeId, Operator, SignalId,
};

struct NetworkLowering<'a> {
    model: &'a Network,
    circuit: Circuit,
    /// By machine, the bits of its node now and after the step.
    now: Vec<Vec<Wire>>,
    next: Vec<Vec<Wire>>,
    /// By machine and node, the number that encodes the node in those bits.
    codes: Vec<Vec<usize>>,
    signals: Vec<Wire>,
    emissions: FxHashMap<(MachineId, SignalId), Wire>,
    edge_fairness: Vec<(VariableId, Constraint)>,
    named_edges: Vec<(&'a str, NamedEdge)>,
    /// The steps that are faults, by machine or slot.
    faults: Vec<Wire>,
    /// The same steps, split by cause.
    fault_conditions: Vec<FaultCondition>,
    predicates: Vec<PredicateWires>,
    /// By machine: its delay is over.
    ready: Vec<Wire>,
    /// By machine: the step changes its remaining delay, or the machine changes a variable.
    busy: Vec<Wire>,
    /// What else counts as a move: that a clock changes and, where steps take edges, any edge.
    other_moves: Vec<Wire>,
}

/// A condition on data, such as `{x < 3}`.
struct PredicateWires {
    holds: Wire,
    /// Its evaluation is a fault, such as a division by zero. It then does not hold.
    is_undefined: Wire,
}

/// The wires of a model's nodes, edges and signals, for the analysis and the reduction.
#[derive(Default)]
pub struct NetworkWires {
    /// By machine and node.
    pub nodes: Vec<Vec<NodeWires>>,
    /// By signal: it is present.
    pub present: Vec<Wire>,
    /// By signal: each machine that can emit it, with the condition that it does.
    pub emissions: Vec<Vec<(MachineId, Wire)>>,
    /// By predicate: it holds.
    pub predicates: Vec<Wire>,
    /// By machine: the step changes its node, its delay or a variable that it writes.
    pub moves: Vec<Wire>,
}

impl NetworkWires {
    /// The condition that some machine emits the signal.
    pub fn emitted(&self, signal: SignalId, circuit: &mut Circuit) -> Wire {
        circuit.any(self.emissions[signal.index()].iter().map(|&(_, emits)| emits))
    }
}

pub struct NodeWires {
    pub at: Wire,
    /// By edge: it is enabled, given that the machine is at the node.
    pub enabled: Vec<Wire>,
}

pub fn lower_machines(model: &Network) -> System {
    let (lowering, system) = lower(model);
    lowering.finish(system)
}

pub fn lower_with_wires(model: &Network) -> (System, NetworkWires) {
    let (mut lowering, system) = lower(model);
    if system.lowering_error.is_some() {
        return (system, NetworkWires::default());
    }
    let mut nodes_of = |id: MachineId| {
        let node = |node: NodeId| NodeWires {
            at: lowering.at_any(id, [node]),
            enabled: lowering.enabled(id, node).0,
        };
        model.machines[id].node_ids().map(node).collect()
    };
    let nodes = model.machine_ids().map(&mut nodes_of).collect();
    let mut emissions = vec![Vec::new(); model.signals.len()];
    for (&(machine, signal), &wire) in &lowering.emissions {
        emissions[signal.index()].push((machine, wire));
    }
    emissions.iter_mut().for_each(|emitters| emitters.sort_unstable());
    let predicates = lowering.predicates.iter().map(|predicate| predicate.holds).collect();
    let mut moves_of = |id: MachineId| {
        let moves = lowering.moves(id);
        lowering.circuit.any(moves)
    };
    let moves = model.machine_ids().map(&mut moves_of).collect();
    let present = lowering.signals.clone();
    let network_wires = NetworkWires { nodes, present, emissions, predicates, moves };
    (lowering.finish(system), network_wires)
}

fn lower(model: &Network) -> (NetworkLowering<'_>, System) {
    let mut system = System { dialect: Dialect::Machines(model.notation), ..System::default() };
    system.variables.machines = model.machines.len();
    for machine in &model.machines {
        let (start, nodes) = (system.state_bits(), machine.nodes.len());
        let bits = start..start + machine.bits();
        system.variables.state.push(Variable {
            name: machine.name.clone(),
            bits,
            size: nodes.into(),
        });
    }
    for (bit, input) in model.inputs().enumerate() {
        system.variables.inputs.push(Variable {
            name: model.signals[input].name.clone(),
            bits: bit..bit + 1,
            size: 2u8.into(),
        });
    }

    let mut lowering = NetworkLowering::new(model, &system.variables.state);
    for id in model.machine_ids() {
        let starts = lowering.at_any(id, model.machines[id].initial.iter().copied());
        system.behaviour.initial.push(Conjunct::defining(VariableId::State(id.index()), starts));
    }
    if !model.records_choices() {
        system.behaviour.transition = model.machine_ids().map(|id| lowering.steps_of(id)).collect();
    } else if let Err(infinite) = lowering.lower_extended(&mut system) {
        return (lowering, System { lowering_error: Some(infinite), ..System::default() });
    }
    system.behaviour.assumptions = model
        .assumptions
        .iter()
        .map(|assumption| (lowering.guard(&assumption.guard), assumption.span))
        .collect();
    for constraint in &model.constraints {
        let (trigger, response) =
            (lowering.guard(&constraint.condition), lowering.guard(&constraint.guard));
        system.fairness.declared.push(Constraint {
            trigger,
            response,
            span: Some(constraint.span),
        });
    }
    system.behaviour.time = Time::of(&model.extension.clocks);
    let mut changes: Vec<Wire> = model.machine_ids().flat_map(|id| lowering.moves(id)).collect();
    changes.append(&mut lowering.other_moves);
    system.specification.progress.moves = Some(lowering.circuit.any(changes));
    system.specification.progress.terminated = Some(lowering.terminated());
    for id in model.machine_ids().filter(|&id| model.machines[id].nodes.len() > 1) {
        system.specification.progress.stuck.push((id.index(), lowering.stuck(id)));
    }
    let can_fault = model.machines.iter().any(|machine| machine.must_move)
        || lowering.faults.iter().any(|&fault| fault != Wire::FALSE);
    system.behaviour.fault =
        can_fault.then(|| lowering.circuit.any(lowering.faults.iter().copied()));
    system.specification.progress.fault = system.behaviour.fault;
    system.specification.claims = (0..model.properties.len())
        .map(|number| Claim::of(model, number, |atom| lowering.label(atom, &system)))
        .collect();
    system.specification.distances = (model.distances.iter())
        .map(|distance| distance.map(&mut |&atom| lowering.label(atom, &system)))
        .collect();
    (lowering, system)
}

impl<'a> NetworkLowering<'a> {
    fn finish(self, mut system: System) -> System {
        system.fairness.of_edges = self.edge_fairness;
        system.behaviour.faults = self.fault_conditions;
        system.named_edges = self.named_edges.iter().map(|named| named.1).collect();
        System { circuit: self.circuit, ..system }
    }

    fn new(model: &'a Network, variables: &[Variable]) -> Self {
        let mut circuit = Circuit::default();
        let mut wires = |kind: fn(usize) -> Bit| -> Vec<Vec<Wire>> {
            variables
                .iter()
                .map(|variable| variable.bits.clone().map(|bit| circuit.bit(kind(bit))).collect())
                .collect()
        };
        let (now, next) = (wires(Bit::State), wires(Bit::Next));

        let mut lowering = NetworkLowering {
            codes: model.machines.iter().map(Machine::codes).collect(),
            model,
            circuit,
            now,
            next,
            signals: Vec::new(),
            emissions: FxHashMap::default(),
            edge_fairness: Vec::new(),
            named_edges: Vec::new(),
            fault_conditions: Vec::new(),
            faults: Vec::new(),
            predicates: Vec::new(),
            ready: vec![Wire::TRUE; model.machines.len()],
            busy: vec![Wire::FALSE; model.machines.len()],
            other_moves: Vec::new(),
        };
        let mut input_bits = 0..;
        for (index, emitters) in model.emitters().into_iter().enumerate() {
            let signal = SignalId::from_index(index);
            let input = model.signals[signal].is_input.then(|| input_bits.next()).flatten();
            let mut sources: Vec<Wire> =
                input.map(|bit| lowering.circuit.bit(Bit::Input(bit))).into_iter().collect();
            for nodes in emitters.chunk_by(|a, b| a.0 == b.0) {
                let emits = lowering.at_any(nodes[0].0, nodes.iter().map(|emitter| emitter.1));
                lowering.emissions.insert((nodes[0].0, signal), emits);
                sources.push(emits);
            }
            let present = lowering.circuit.any(sources);
            lowering.signals.push(present);
        }
        lowering
    }

    /// A multiplexer on the machine's node, before or after the step. A node without a case gives false.
    fn by_node(
        &mut self,
        machine: MachineId,
        is_after: bool,
        cases: impl IntoIterator<Item = (NodeId, Wire)>,
    ) -> Wire {
        let mut cases: Vec<_> = cases
            .into_iter()
            .map(|(node, wire)| (self.codes[machine.index()][node.index()], wire))
            .collect();
        cases.sort_unstable();
        self.circuit.select(&if is_after { &self.next } else { &self.now }[machine.index()], &cases)
    }

    fn at_any(&mut self, machine: MachineId, nodes: impl IntoIterator<Item = NodeId>) -> Wire {
        self.by_node(machine, false, nodes.into_iter().map(|node| (node, Wire::TRUE)))
    }

    fn changes(&mut self, machine: MachineId) -> Wire {
        let pairs = self.now[machine.index()].iter().zip(&self.next[machine.index()]);
        let differences: Vec<Wire> =
            pairs.map(|(&now, &next)| self.circuit.xor(now, next)).collect();
        self.circuit.any(differences)
    }

    /// The ways in which a machine can make a step count as a move.
    fn moves(&mut self, id: MachineId) -> [Wire; 3] {
        [self.changes(id), self.member_moves(id), self.busy[id.index()]]
    }

    fn member_moves(&mut self, id: MachineId) -> Wire {
        let machine = &self.model.machines[id];
        let nodes = machine.node_ids().zip(&machine.nodes);
        let cases: Vec<_> = nodes
            .filter_map(|(at, node)| Some((at, self.guard(node.member_moves.as_ref()?))))
            .collect();
        self.by_node(id, false, cases)
    }

    fn at_final(&mut self, id: MachineId) -> Wire {
        let machine = &self.model.machines[id];
        self.at_any(id, machine.node_ids().filter(|&node| machine.nodes[node].is_final))
    }

    fn terminated(&mut self) -> Wire {
        let mut ends: Vec<Wire> = self.model.machine_ids().map(|id| self.at_final(id)).collect();
        ends.retain(|&end| end != Wire::FALSE);
        if ends.is_empty() { Wire::FALSE } else { self.circuit.all(ends) }
    }

    fn stuck(&mut self, machine: MachineId) -> Formula<Label> {
        let changes = self.changes(machine);
        let moves = self.circuit.or(changes, self.busy[machine.index()]);
        let labels = [Label::Is(!self.at_final(machine)), Label::CannotEver(moves)];
        Formula::Apply(Operator::And, labels.map(Formula::Atom).into())
    }

    fn label(&mut self, atom: Atom, system: &System) -> Formula<Label> {
        Formula::Atom(Label::Is(match atom {
            Atom::Deadlock => return system.specification.progress.deadlock(),
            Atom::Stuck(machine) => return self.stuck(machine),
            Atom::Terminated => system.specification.progress.terminated.unwrap_or(Wire::FALSE),
            Atom::Initial => self.circuit.all(system.behaviour.initial_wires()),
            Atom::Changes(machine) => self.changes(machine),
            Atom::Takes(machine, name) => {
                let name = self.model.edge_names[name].as_str();
                let named = self
                    .named_edges
                    .iter()
                    .filter(|edge| (edge.0, edge.1.machine) == (name, machine));
                // An edge that is forced is still not taken before the step, which may be a fault.
                let is_taken = self.circuit.any(named.map(|edge| edge.1.is_taken));
                self.circuit.as_step(is_taken)
            }
            Atom::Emits(machine, signal) => self.emissions[&(machine, signal)],
            Atom::Ready(machine) => self.ready[machine.index()],
            Atom::Signal(_) | Atom::At(..) | Atom::Data(_) => self.guard(&Formula::Atom(atom)),
        }))
    }

    fn guard(&mut self, guard: &Guard) -> Wire {
        let operands: Vec<Wire> =
            guard.operands().iter().map(|operand| self.guard(operand)).collect();
        match (guard, &operands[..]) {
            (Formula::Atom(Atom::Signal(signal)), _) => self.signals[signal.index()],
            (Formula::Atom(Atom::At(machine, node)), _) => self.at_any(*machine, [*node]),
            (Formula::Atom(Atom::Ready(machine)), _) => self.ready[machine.index()],
            (Formula::Atom(Atom::Data(predicate)), _) => self.predicates[*predicate].holds,
            (Formula::Apply(Operator::Not, _), &[only]) => !only,
            (Formula::Apply(Operator::And, _), _) => self.circuit.all(operands),
            (Formula::Apply(Operator::Or, _), _) => self.circuit.any(operands),
            (Formula::Apply(Operator::Xor, _), _) => self.parity(&operands),
            (Formula::Apply(Operator::Implies, _), &[a, b]) => self.circuit.or(!a, b),
            (Formula::Apply(Operator::Iff, _), &[a, b]) => !self.circuit.xor(a, b),
            _ => unreachable!("readers allow only signals, nodes and Boolean operators in a guard"),
        }
    }

    fn parity(&mut self, wires: &[Wire]) -> Wire {
        if wires.len() <= 1 {
            return wires.first().copied().unwrap_or(Wire::FALSE);
        }
        let (left, right) = wires.split_at(wires.len() / 2);
        let (left, right) = (self.parity(left), self.parity(right));
        self.circuit.xor(left, right)
    }

    fn steps_of(&mut self, id: MachineId) -> Conjunct {
        let machine = &self.model.machines[id];
        let cases: Vec<_> =
            machine.node_ids().map(|node| (node, self.steps_from(id, machine, node))).collect();
        Conjunct::defining(VariableId::State(id.index()), self.by_node(id, false, cases))
    }

    /// When each edge of a node is enabled, and when none is.
    fn enabled(&mut self, id: MachineId, node: NodeId) -> (Vec<Wire>, Wire) {
        let edges = &self.model.machines[id].nodes[node].edges;
        let mut enabled = Vec::new();
        for edge in edges {
            let guards: Vec<Wire> = edge.guards.iter().map(|guard| self.guard(guard)).collect();
            let (holds, ready) = (self.circuit.any(guards), self.ready[id.index()]);
            enabled.push(if edge.interrupts { holds } else { self.circuit.and(holds, ready) });
        }
        let no_guard_holds = !self.circuit.any(enabled.iter().copied());
        for (_, enabled) in edges.iter().zip(&mut enabled).filter(|(edge, _)| edge.is_else) {
            *enabled = self.circuit.or(*enabled, no_guard_holds);
        }
        (enabled, if edges.iter().any(|edge| edge.is_else) { Wire::FALSE } else { no_guard_holds })
    }

    /// The steps of a machine that is at `node`. Also records their fairness constraints and faults.
    fn steps_from(&mut self, id: MachineId, machine: &Machine, node: NodeId) -> Wire {
        let (enabled, is_blocked) = self.enabled(id, node);
        let mut targets: BTreeMap<NodeId, Vec<Wire>> = BTreeMap::new();
        for (edge, &enabled) in machine.nodes[node].edges.iter().zip(&enabled) {
            targets.entry(edge.to).or_default().push(enabled);
        }
        if machine.must_move {
            let at_node = self.at_any(id, [node]);
            self.faults.push(self.circuit.and(at_node, is_blocked));
            self.fault_conditions.push(FaultCondition { runs: at_node, fails: is_blocked });
        } else {
            targets.entry(node).or_default().push(is_blocked);
        }
        let arrivals: Vec<Wire> = machine.nodes[node]
            .edges
            .iter()
            .map(|edge| self.by_node(id, true, [(edge.to, Wire::TRUE)]))
            .collect();
        self.add_edge_fairness(id, node, VariableId::State(id.index()), &enabled, &arrivals);
        for (position, (&enabled, &arrives)) in enabled.iter().zip(&arrivals).enumerate() {
            if machine.nodes[node].edges[position].name.is_some() {
                let at_node = self.at_any(id, [node]);
                let is_taken = self.circuit.all([at_node, enabled, arrives]);
                self.note_edge(id, node, position, is_taken);
            }
        }
        let cases: Vec<_> =
            targets.into_iter().map(|(to, guards)| (to, self.circuit.any(guards))).collect();
        self.by_node(id, true, cases)
    }

    /// Keeps the condition under which an edge is taken, if the edge has a name.
    fn note_edge(&mut self, machine: MachineId, node: NodeId, position: usize, is_taken: Wire) {
        let edge = &self.model.machines[machine].nodes[node].edges[position];
        let name = edge.has_label().then(|| edge.name.as_deref().unwrap_or_default());
        self.named_edges.extend(name.map(|name| (name, NamedEdge { machine, position, is_taken })));
    }

    /// Adds a fairness constraint for each edge of `node`. In lock step, an edge that is the only one
    /// enabled is taken anyway, so its constraint is triggered only when another edge is enabled too.
    /// `chooser` is the variable that decides which edge is `picked`.
    fn add_edge_fairness(
        &mut self,
        id: MachineId,
        node: NodeId,
        chooser: VariableId,
        enabled: &[Wire],
        picked: &[Wire],
    ) {
        let has_choice = if self.model.extension.is_interleaved {
            Wire::TRUE
        } else {
            self.circuit.one_and_two(enabled).1
        };
        if has_choice == Wire::FALSE {
            return;
        }
        let at_node = self.at_any(id, [node]);
        for ((edge, &enabled), &picked) in
            self.model.machines[id].nodes[node].edges.iter().zip(enabled).zip(picked)
        {
            let contested = self.circuit.all([at_node, enabled, has_choice]);
            let taken = self.circuit.all([at_node, enabled, picked]);
            let (trigger, response) = match edge.fairness {
                EdgeFairness::Strong => (contested, taken),
                EdgeFairness::Weak => (Wire::TRUE, self.circuit.or(!contested, taken)),
                EdgeFairness::None => continue,
            };
            self.edge_fairness.push((chooser, Constraint { trigger, response, span: None }));
        }
    }
}
