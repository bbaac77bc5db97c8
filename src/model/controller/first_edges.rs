//! Of several enabled edges, firmware takes the first.

use std::collections::BTreeMap;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::usage::Usage;
use crate::model::code::{Code, Type, Word};
use crate::model::semantics::Interpreter;
use crate::model::{Atom, Formula, Guard, MachineId, Network, NodeId, Operator};

const SAMPLES: usize = 256;

/// That no edge before the one at `position` is enabled.
fn is_first(model: &Network, machine: MachineId, from: NodeId, position: usize) -> Guard {
    let node = &model.machines[machine].nodes[from];
    let mut earlier = Vec::new();
    for edge in &node.edges[..position] {
        let holds = Formula::Apply(Operator::Or, edge.guards.clone());
        let may_wait = node.delay.is_some() && !edge.interrupts && node.edges[position].interrupts;
        earlier.push(match may_wait {
            true => Formula::Apply(Operator::And, vec![Formula::Atom(Atom::Ready(machine)), holds]),
            false => holds,
        });
    }
    Formula::Apply(Operator::Or, earlier).under(Operator::Not)
}

/// The model in which the `machines` take only their first enabled edge. A rendezvous may be that of either side.
pub fn with_first_edges(model: &Network, machines: &[MachineId]) -> Network {
    let mut narrowed = model.clone();
    for &machine in machines {
        for from in model.machines[machine].node_ids() {
            let mut has_else = false;
            for (position, edge) in
                narrowed.machines[machine].nodes[from].edges.iter_mut().enumerate()
            {
                let of_partner =
                    edge.partner().map(|twin| is_first(model, twin.machine, twin.from, twin.edge));
                let sides =
                    [is_first(model, machine, from, position)].into_iter().chain(of_partner);
                let may_go = Formula::Apply(Operator::Or, sides.collect());
                for guard in edge.guards.iter_mut().filter(|_| position > 0) {
                    *guard = Formula::Apply(Operator::And, vec![guard.clone(), may_go.clone()]);
                }
                edge.is_else = edge.is_else && !std::mem::replace(&mut has_else, true);
            }
        }
    }
    narrowed
}

/// Two edges of `node` whose guards hold together in one of some samples, which need not be reachable. The
/// numbers in a sample are the ends of their ranges, or lie next to the constants of the guards.
pub fn overlapping_edges(model: &Network, machine: MachineId, at: NodeId) -> Option<[usize; 2]> {
    let (extension, node) = (&model.extension, &model.machines[machine].nodes[at]);
    let (mut usage, mut random, mut interpreter) =
        (Usage::default(), ChaCha8Rng::seed_from_u64(0), Interpreter::new(extension));
    node.guards().for_each(|guard| usage.add_guard(extension, guard));
    let predicates = node.guards().flat_map(Guard::atoms).filter_map(|atom| match *atom {
        Atom::Data(predicate) => Some(&extension.predicates[predicate].0),
        _ => None,
    });
    let constants = extension.reach(predicates).into_iter().filter_map(Code::constant);
    let numbers = Vec::from_iter(
        constants
            .chain([0])
            .flat_map(|constant| [-1, 0, 1].map(|offset| constant.saturating_add(offset))),
    );
    (0..SAMPLES * usize::from(node.edges.len() > 1)).find_map(|_| {
        let mut number = |[low, high]: [Word; 2]| {
            numbers.choose(&mut random).map_or(low, |&number| number.clamp(low, high))
        };
        for variable in usage
            .reads
            .iter()
            .map(|&id| &extension.variables[id])
            .filter(|variable| variable.ty != Type::Real)
        {
            let ends =
                [variable.bounds[0].unwrap_or(Word::MIN), variable.bounds[1].unwrap_or(Word::MAX)];
            variable.slots().take(SAMPLES).for_each(|slot| interpreter.values[slot] = number(ends));
        }
        usage
            .inputs
            .iter()
            .for_each(|&input| interpreter.inputs[input] = number(extension.inputs[input].ends));
        let signals = BTreeMap::from_iter(
            usage.signals.iter().map(|&signal| (signal, random.random::<bool>())),
        );
        let nodes = BTreeMap::from_iter(
            usage
                .machines
                .iter()
                .map(|&other| (other, random.random_range(0..model.machines[other].nodes.len()))),
        );
        let mut atom = |atom: &Atom| match *atom {
            Atom::Signal(signal) => Ok(signals[&signal] || node.emits.contains(&signal)),
            Atom::At(other, node) => {
                Ok(node.index() == if other == machine { at.index() } else { nodes[&other] })
            }
            Atom::Data(predicate) => {
                interpreter.value(&extension.predicates[predicate].0).map(|value| value != 0)
            }
            _ => Ok(true),
        };
        let mut enabled = (0..node.edges.len()).filter(|&position| {
            node.edges[position].guards.iter().any(|guard| guard.decide(&mut atom) == Ok(true))
        });
        Some([enabled.next()?, enabled.next()?])
    })
}
