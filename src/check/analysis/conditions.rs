//! The conditions that the analysis looks for, built as extra wires in the system's circuit.

use std::collections::BTreeMap;

use crate::model::{Atom, Edge, Formula, Guard, MachineId, Network, NodeId, Operator, signals_in};
use crate::system::{Circuit, Label, NetworkWires, System, Wire, lower_with_wires};

pub struct Conditions {
    pub network_wires: NetworkWires,
    /// For each machine with more than one node: its index, and the formula that it is stuck.
    pub stuck: Vec<(usize, Formula<Label>)>,
    /// By machine, node and target: the machine is at that node, and an edge to the target is enabled.
    pub enabled_edges: Vec<Vec<BTreeMap<NodeId, Wire>>>,
    /// The machine is at that node, and two edges with different guards are enabled.
    pub races: Vec<(MachineId, NodeId, Wire)>,
    pub signals: Vec<SignalConditions>,
    pub compared: Vec<(String, Wire)>,
}

pub struct SignalConditions {
    pub emitted: Wire,
    /// Two machines emit the signal at once.
    pub clashes: Wire,
    /// Emitted while no listener is at a node that tests it; false if it has no listener.
    pub unheard: Wire,
}

/// A text that is equal for guards that differ only in the order of their operands.
fn canonical_text(model: &Network, guard: &Guard) -> String {
    let Formula::Apply(operator, operands) = guard else { return model.text(guard) };
    let mut operands: Vec<String> =
        operands.iter().map(|operand| canonical_text(model, operand)).collect();
    if *operator != Operator::Implies {
        operands.sort();
    }
    format!("{operator:?}({})", operands.join(", "))
}

/// An edge that is always enabled is an intended free choice, and an `else` edge is enabled only
/// when no other is. Neither takes part in a race, and a choice of partners is intended too.
pub fn can_race(edge: &Edge) -> bool {
    !edge.guards.is_empty()
        && edge.rendezvous.is_none()
        && !edge.guards.contains(&Formula::constant(true))
}

fn race_condition(
    model: &Network,
    circuit: &mut Circuit,
    edges: &[Edge],
    enabled: &[Wire],
) -> Wire {
    let guard =
        |edge: &Edge| canonical_text(model, &Formula::Apply(Operator::Or, edge.guards.clone()));
    let mut by_guard: BTreeMap<String, Wire> = BTreeMap::new();
    for (edge, &enabled) in edges.iter().zip(enabled).filter(|(edge, _)| can_race(edge)) {
        by_guard.entry(guard(edge)).or_insert(enabled);
    }

    circuit.one_and_two(&by_guard.into_values().collect::<Vec<_>>()).1
}

impl Conditions {
    pub fn new(model: &Network, compared: &[Atom]) -> (System, Conditions) {
        let (mut system, network_wires) = lower_with_wires(model);
        let circuit = &mut system.circuit;
        let (mut enabled_edges, mut races) = (Vec::new(), Vec::new());
        let mut listening = vec![Vec::new(); model.signals.len()];
        for (id, machine) in model.machine_ids().zip(&model.machines) {
            let mut by_node = Vec::new();
            for (node, wires) in machine.node_ids().zip(&network_wires.nodes[id.index()]) {
                let edges = &machine.nodes[node].edges;
                let mut targets: BTreeMap<NodeId, Wire> = BTreeMap::new();
                for (edge, &enabled) in edges.iter().zip(&wires.enabled) {
                    let is_enabled = circuit.and(wires.at, enabled);
                    targets
                        .entry(edge.to)
                        .and_modify(|earlier| *earlier = circuit.or(*earlier, is_enabled))
                        .or_insert(is_enabled);
                }
                by_node.push(targets);
                let races_here = race_condition(model, circuit, edges, &wires.enabled);
                races.extend(
                    (races_here != Wire::FALSE)
                        .then(|| (id, node, circuit.and(wires.at, races_here))),
                );
                for signal in signals_in(machine.nodes[node].guards()) {
                    listening[signal.index()].push(wires.at);
                }
            }
            enabled_edges.push(by_node);
        }
        let signal = |(emitters, listening): (&Vec<(MachineId, Wire)>, Vec<Wire>)| {
            let sources: Vec<Wire> = emitters.iter().map(|&(_, emits)| emits).collect();
            let (emitted, clashes) = circuit.one_and_two(&sources);
            let nobody_listens =
                if listening.is_empty() { Wire::FALSE } else { !circuit.any(listening) };
            SignalConditions { emitted, clashes, unheard: circuit.and(emitted, nobody_listens) }
        };
        let signals = network_wires.emissions.iter().zip(listening).map(signal).collect();
        let named = |atom: &Atom| match *atom {
            Atom::Signal(id) => {
                Some((model.signals[id].name.clone(), network_wires.present[id.index()]))
            }
            Atom::At(id, node) => {
                Some((model.atom_text(atom), network_wires.nodes[id.index()][node.index()].at))
            }
            _ => None,
        };
        let compared = compared.iter().filter_map(named).collect();
        let stuck = std::mem::take(&mut system.specification.progress.stuck);
        (system, Conditions { network_wires, stuck, enabled_edges, races, signals, compared })
    }
}
