//! A system for an engine that runs the model itself. It has no relation, and its bits are facts
//! with which the engine labels states and steps.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::{Bit, Circuit, Claim, Constraint, Label, System, Variable, VariableId, Wire};
use crate::model::code::{Action, nested};
use crate::model::{
    Atom, EdgeFairness, Fairness, Field, Formula, Guard, MachineId, Network, Operator, Property,
    signals_in,
};

#[derive(Clone, Debug)]
pub enum Fact {
    Holds(Guard),
    Initial,
    Fault,
    /// The step changes the state; a machine's node; anything of a machine or by it.
    Moves,
    Changes(usize),
    Acts(usize),
}

/// A state's bits are `of_states`. A step's are `of_steps`, and then two for each edge of the model
/// if `has_edges`: that it is enabled beside another, and that it is taken.
#[derive(Default)]
pub struct Facts {
    pub of_states: Vec<Fact>,
    pub of_steps: Vec<Fact>,
    pub has_edges: bool,
}

struct Labeller<'a> {
    model: &'a Network,
    circuit: Circuit,
    facts: Facts,
    atoms: FxHashMap<Atom, Formula<Label>>,
}

impl Labeller<'_> {
    fn wire(&mut self, fact: Fact) -> Wire {
        let is_of_a_step = match &fact {
            Fact::Holds(guard) => {
                signals_in([guard]).iter().any(|&id| self.model.signals[id].is_input)
            }
            own => !matches!(own, Fact::Initial),
        };
        let (list, bit): (_, fn(usize) -> Bit) = if is_of_a_step {
            (&mut self.facts.of_steps, Bit::Input)
        } else {
            (&mut self.facts.of_states, Bit::State)
        };
        list.push(fact);
        self.circuit.bit(bit(list.len() - 1))
    }

    fn stuck(&mut self, id: MachineId) -> Formula<Label> {
        let machine = &self.model.machines[id];
        let ends = machine
            .node_ids()
            .filter(|&own| machine.nodes[own].is_final)
            .map(|own| Formula::Atom(Atom::At(id, own)));
        let labels = [
            Label::Is(!self.wire(Fact::Holds(Formula::Apply(Operator::Or, ends.collect())))),
            Label::CannotEver(self.wire(Fact::Acts(id.index()))),
        ];
        Formula::Apply(Operator::And, labels.map(Formula::Atom).into())
    }

    fn label(&mut self, atom: Atom, system: &System) -> Formula<Label> {
        if !self.atoms.contains_key(&atom) {
            let mut is = |fact: Fact| Formula::Atom(Label::Is(self.wire(fact)));
            let own = match atom {
                Atom::Deadlock => system.specification.progress.deadlock(),
                Atom::Stuck(machine) => self.stuck(machine),
                Atom::Initial => is(Fact::Initial),
                Atom::Changes(machine) => is(Fact::Changes(machine.index())),
                _ => is(Fact::Holds(Formula::Atom(atom))),
            };
            self.atoms.insert(atom, own);
        }
        self.atoms[&atom].clone()
    }

    fn edge_fairness(&mut self) -> Vec<(VariableId, Constraint)> {
        let (model, mut constraints) = (self.model, Vec::new());
        let edges = model.machines.iter().enumerate().flat_map(|(position, machine)| {
            machine
                .nodes
                .iter()
                .flat_map(move |node| node.edges.iter().map(move |edge| (position, node, edge)))
        });
        for (bit, (machine, node, edge)) in (self.facts.of_steps.len()..).step_by(2).zip(edges) {
            if edge.owed != EdgeFairness::None
                && (model.extension.is_interleaved || node.edges.len() > 1)
            {
                let [contested, taken] =
                    [bit, bit + 1].map(|own| self.circuit.bit(Bit::Input(own)));
                let (trigger, response) = if edge.owed == EdgeFairness::Strong {
                    (contested, taken)
                } else {
                    (Wire::TRUE, self.circuit.or(!contested, taken))
                };
                constraints.push((
                    VariableId::State(machine),
                    Constraint { trigger, response, span: None },
                ));
            }
        }
        constraints
    }
}

/// The lowering decides this where that is cheap, so that both engines have the same properties.
fn may_fault(model: &Network) -> bool {
    if !model.is_extended() {
        return model.machines.iter().any(|own| own.must_move);
    }
    let nodes = model.machines.iter().flat_map(|own| &own.nodes);
    let actions =
        nodes.flat_map(|node| node.edges.iter().map(|own| &own.action).chain([&node.entry]));
    let mut all = actions
        .chain(model.extension.functions.iter().map(|own| &own.body))
        .flat_map(|own| nested(own));
    let is_large =
        all.any(|own| matches!(own, Action::Loop { .. })) || model.extension.initial.len() > 1000;
    is_large || {
        let lowered = super::lower_machines(model);
        lowered.behaviour.fault.is_some() || lowered.infinite.is_some()
    }
}

/// Whether a verdict, or the check that fair runs exist, needs the fairness of each edge.
pub fn needs_edge_fairness<'a>(
    model: &Network,
    properties: impl IntoIterator<Item = &'a Property<Atom>>,
) -> bool {
    properties.into_iter().any(|property| {
        property.fairness == Fairness::Strong
            && (property.formula.depends_on_fairness() || !model.constraints.is_empty())
    })
}

/// The system for the properties with the given `numbers`. `fields` are those of `model`.
pub fn label(model: &Network, fields: &[Field], numbers: &[usize]) -> (System, Facts) {
    let mut labeller = Labeller {
        model,
        circuit: Circuit::default(),
        facts: Facts::default(),
        atoms: FxHashMap::default(),
    };
    let mut system = System::default();
    let machines =
        model.machines.iter().map(|machine| (machine.name.clone(), machine.nodes.len().into()));
    let size = |field: &Field| BigUint::from(field.high.abs_diff(field.low)) + 1u8;
    let sizes = machines.chain(fields.iter().map(|field| (field.name.clone(), size(field))));
    system.variables.machines = model.machines.len();
    system.variables.state =
        sizes.map(|(name, size)| Variable { name, bits: 0..0, size }).collect();
    system.behaviour.fault = Some(labeller.wire(Fact::Fault)).filter(|_| may_fault(model));
    let progress = &mut system.specification.progress;
    progress.moves = Some(labeller.wire(Fact::Moves));
    progress.terminated = Some(labeller.wire(Fact::Holds(Formula::Atom(Atom::Terminated))));
    for fair in &model.constraints {
        let [trigger, response] =
            [&fair.condition, &fair.guard].map(|guard| labeller.wire(Fact::Holds(guard.clone())));
        system.fairness.declared.push(Constraint { trigger, response, span: Some(fair.span) });
    }
    let can_be_stuck = model.machine_ids().filter(|&id| model.machines[id].nodes.len() > 1);
    progress.stuck = can_be_stuck.map(|id| (id.index(), labeller.stuck(id))).collect();
    system.specification.claims = numbers
        .iter()
        .map(|&number| Claim::of(model, number, |atom| labeller.label(atom, &system)))
        .collect();
    if needs_edge_fairness(model, numbers.iter().map(|&number| &model.properties[number])) {
        labeller.facts.has_edges = true;
        system.fairness.of_edges = labeller.edge_fairness();
    }
    (System { circuit: labeller.circuit, ..system }, labeller.facts)
}
