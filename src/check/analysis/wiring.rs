//! The conditions that the analysis looks for, as wires.

use std::collections::BTreeMap;

use crate::model::{Atom, Edge, Formula, Guard, MachineId, Network, NodeId, Operator, signals_in};
use crate::system::{Circuit, Label, NetworkWires, System, Wire, lower_with_wires};

pub struct Probes {
    pub network_wires: NetworkWires,
    /// By machine: where it is stuck, if it has more than one node.
    pub stuck: Vec<(usize, Formula<Label>)>,
    /// By machine, node and target: that the machine is there and such an edge is enabled.
    pub moves: Vec<Vec<BTreeMap<NodeId, Wire>>>,
    /// Where two edges with different guards are enabled.
    pub races: Vec<(MachineId, NodeId, Wire)>,
    pub signals: Vec<SignalWires>,
    pub compared: Vec<(String, Wire)>,
}

pub struct SignalWires {
    pub emitted: Wire,
    /// By two machines at once.
    pub clashes: Wire,
    /// Emitted while no listener is at a node that tests it; false if it has no listener.
    pub unheard: Wire,
}

/// The same text for guards that differ only in the order of their operands.
fn canonical(model: &Network, guard: &Guard) -> String {
    let Formula::Apply(operator, operands) = guard else { return model.text(guard) };
    let mut operands: Vec<String> = operands.iter().map(|own| canonical(model, own)).collect();
    if *operator != Operator::Implies {
        operands.sort();
    }
    format!("{operator:?}({})", operands.join(", "))
}

/// An edge that is always enabled is a free choice, and `else` is enabled alone.
pub fn can_race(edge: &Edge) -> bool {
    !edge.guards.is_empty() && !edge.guards.contains(&Formula::constant(true))
}

fn race(model: &Network, circuit: &mut Circuit, edges: &[Edge], enabled: &[Wire]) -> Wire {
    let guard = |edge: &Edge| canonical(model, &Formula::Apply(Operator::Or, edge.guards.clone()));
    let mut by_guard: BTreeMap<String, Wire> = BTreeMap::new();
    for (edge, &enabled) in edges.iter().zip(enabled).filter(|(edge, _)| can_race(edge)) {
        by_guard.entry(guard(edge)).or_insert(enabled);
    }

    circuit.one_and_two(&by_guard.into_values().collect::<Vec<_>>()).1
}

impl Probes {
    pub fn new(model: &Network, compared: &[Atom]) -> (System, Probes) {
        let (mut system, network_wires) = lower_with_wires(model);
        let circuit = &mut system.circuit;
        let (mut moves, mut races) = (Vec::new(), Vec::new());
        let mut listening = vec![Vec::new(); model.signals.len()];
        for (id, machine) in model.machine_ids().zip(&model.machines) {
            let mut own = Vec::new();
            for (node, wires) in machine.node_ids().zip(&network_wires.nodes[id.index()]) {
                let edges = &machine.nodes[node].edges;
                let mut targets: BTreeMap<NodeId, Wire> = BTreeMap::new();
                for (edge, &enabled) in edges.iter().zip(&wires.enabled) {
                    let here = circuit.and(wires.at, enabled);
                    targets
                        .entry(edge.to)
                        .and_modify(|other| *other = circuit.or(*other, here))
                        .or_insert(here);
                }
                own.push(targets);
                let race = race(model, circuit, edges, &wires.enabled);
                races
                    .extend((race != Wire::FALSE).then(|| (id, node, circuit.and(wires.at, race))));
                for signal in signals_in(machine.nodes[node].guards()) {
                    listening[signal.index()].push(wires.at);
                }
            }
            moves.push(own);
        }
        let signal = |(emitters, listening): (&Vec<(MachineId, Wire)>, Vec<Wire>)| {
            let sources: Vec<Wire> = emitters.iter().map(|emitter| emitter.1).collect();
            let (emitted, clashes) = circuit.one_and_two(&sources);
            let is_deaf = if listening.is_empty() { Wire::FALSE } else { !circuit.any(listening) };
            SignalWires { emitted, clashes, unheard: circuit.and(emitted, is_deaf) }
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
        (system, Probes { network_wires, stuck, moves, races, signals, compared })
    }
}
