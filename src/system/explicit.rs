//! Lowers machines to a system for the explicit engine, which executes the model itself.
//!
//! This system has no initial condition and no transition relation. Each of its bits stands for a
//! [`Fact`], an atomic proposition that the engine evaluates on every state or step that it stores.
//! Properties and fairness constraints are circuits over those bits, as in any other system.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::events::EventLowering;
use super::{
    Bit, Circuit, Claim, Constraint, Dialect, Label, Specification, System, Variable, VariableId,
    Wire,
};
use crate::base::cancellation::enforcing;
use crate::base::limits::Limits;
use crate::model::{
    Atom, Distance, EdgeFairness, Fairness, Field, Formula, Guard, MachineId, Network, Operator,
    Property,
};

/// An atomic proposition about a state or a step.
///
/// The engine stores the draws of a wide delay range as one step, of which `Moves` and `Acts` are
/// true if they are true of any draw. That is exact for asking whether a state has such a step, and
/// whether a run can move for ever.
#[derive(Clone, Debug)]
pub enum Fact {
    Holds(Guard),
    Initial,
    Fault,
    /// The step changes the state.
    Moves,
    /// The step changes this machine's node.
    Changes(usize),
    /// The machine takes an edge with this one of [`Network::edge_names`].
    Takes(MachineId, usize),
    /// The step changes this machine's node or delay, or the machine changes a variable in it.
    Acts(usize),
}

/// What the bits stand for. The state bits are `of_states`, and the input bits start with `of_steps`.
/// With `has_edges`, two more input bits follow for each edge of the model: that the edge is enabled
/// together with another, and that it is taken.
#[derive(Default)]
pub struct Facts {
    pub of_states: Vec<Fact>,
    pub of_steps: Vec<Fact>,
    pub has_edges: bool,
}

struct FactLowering<'a> {
    model: &'a Network,
    circuit: Circuit,
    facts: Facts,
    atoms: FxHashMap<Atom, Formula<Label>>,
}

impl FactLowering<'_> {
    fn wire(&mut self, fact: Fact) -> Wire {
        let is_of_a_step = match &fact {
            Fact::Holds(guard) => self.model.tests_a_step(guard),
            other => !matches!(other, Fact::Initial),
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
            .filter(|&node| machine.nodes[node].is_final)
            .map(|node| Formula::Atom(Atom::At(id, node)));
        let labels = [
            Label::Is(!self.wire(Fact::Holds(Formula::Apply(Operator::Or, ends.collect())))),
            Label::CannotEver(self.wire(Fact::Acts(id.index()))),
        ];
        Formula::Apply(Operator::And, labels.map(Formula::Atom).into())
    }

    fn label(&mut self, atom: Atom, system: &System) -> Formula<Label> {
        if !self.atoms.contains_key(&atom) {
            let mut is = |fact: Fact| Formula::Atom(Label::Is(self.wire(fact)));
            let label = match atom {
                Atom::Deadlock => system.specification.progress.deadlock(),
                Atom::Stuck(machine) => self.stuck(machine),
                Atom::Initial => is(Fact::Initial),
                Atom::Changes(machine) => is(Fact::Changes(machine.index())),
                Atom::Takes(machine, name) => is(Fact::Takes(machine, name)),
                _ => is(Fact::Holds(Formula::Atom(atom))),
            };
            self.atoms.insert(atom, label);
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
            if edge.fairness != EdgeFairness::None
                && (model.extension.is_interleaved || node.edges.len() > 1)
            {
                let [contested, taken] =
                    [bit, bit + 1].map(|bit| self.circuit.bit(Bit::Input(bit)));
                let (trigger, response) = if edge.fairness == EdgeFairness::Strong {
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

/// Whether the model gets the property `no-fault`. Where building the circuit is cheap, the circuit
/// decides, so that the explicit and the symbolic engine report the same properties.
/// A model whose steps take edges is mostly checked with no circuit, so there its events decide.
pub fn may_fault(model: &Network) -> bool {
    if let Some(net) = &model.net {
        return net.may_overflow();
    } else if !model.is_extended() {
        return model.machines.iter().any(|machine| machine.must_move);
    }
    // A circuit that takes more than this to build is taken to have a fault.
    let budget = Limits::new(None, 64 << 20).allowing(2_000_000);
    if model.extension.steps_take_edges
        && let Ok(Some(EventLowering { system, .. })) =
            enforcing(&budget, || EventLowering::new(model))
    {
        return !system.guard_faults.is_empty() || system.events.iter().any(|event| event.is_fault);
    }
    match enforcing(&budget, || super::lower_machines(model)) {
        Ok(lowered) => lowered.behaviour.fault.is_some() || lowered.lowering_error.is_some(),
        Err(_) => true,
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

/// The labelled system that asks of `model` what `system` asks.
pub fn labelled_like(model: &Network, fields: &[Field], system: &System) -> (System, Facts) {
    let Specification { claims, distances, .. } = &system.specification;
    let numbers = Vec::from_iter(claims.iter().map(|claim| claim.number));
    let distances =
        Vec::from_iter(distances.iter().filter_map(|own| model.distance_named(&own.name)));
    labelled_system(model, fields, &numbers, &distances, system.behaviour.fault.is_some())
}

/// The system for the properties with the given `numbers`, and for `distances`. `fields` are those of `model`.
pub fn labelled_system(
    model: &Network,
    fields: &[Field],
    numbers: &[usize],
    distances: &[&Distance<Atom>],
    may_fault: bool,
) -> (System, Facts) {
    let mut lowering = FactLowering {
        model,
        circuit: Circuit::default(),
        facts: Facts::default(),
        atoms: FxHashMap::default(),
    };
    let mut system = System { dialect: Dialect::Machines(model.notation), ..System::default() };
    let machines =
        model.machines.iter().map(|machine| (machine.name.clone(), machine.nodes.len().into()));
    let size = |field: &Field| BigUint::from(field.high.abs_diff(field.low)) + 1u8;
    let sizes = machines.chain(fields.iter().map(|field| (field.name.clone(), size(field))));
    system.net = model.net.as_ref().map(|net| net.size);
    system.variables.machines = model.machines.len();
    system.variables.state =
        sizes.map(|(name, size)| Variable { name, bits: 0..0, size }).collect();
    system.behaviour.fault = Some(lowering.wire(Fact::Fault)).filter(|_| may_fault);
    system.behaviour.time = super::behaviour::Time::of(&model.extension.clocks);
    let progress = &mut system.specification.progress;
    progress.fault = system.behaviour.fault;
    progress.moves = Some(lowering.wire(Fact::Moves));
    progress.terminated = Some(lowering.wire(Fact::Holds(Formula::Atom(Atom::Terminated))));
    for fair in &model.constraints {
        let [trigger, response] =
            [&fair.condition, &fair.guard].map(|guard| lowering.wire(Fact::Holds(guard.clone())));
        system.fairness.declared.push(Constraint { trigger, response, span: Some(fair.span) });
    }
    let can_be_stuck = model.machine_ids().filter(|&id| model.machines[id].nodes.len() > 1);
    progress.stuck = can_be_stuck.map(|id| (id.index(), lowering.stuck(id))).collect();
    system.specification.claims = numbers
        .iter()
        .map(|&number| Claim::of(model, number, |atom| lowering.label(atom, &system)))
        .collect();
    system.specification.distances = (distances.iter())
        .map(|distance| distance.map(&mut |&atom| lowering.label(atom, &system)))
        .collect();
    if needs_edge_fairness(model, numbers.iter().map(|&number| &model.properties[number])) {
        lowering.facts.has_edges = true;
        system.fairness.of_edges = lowering.edge_fairness();
    }
    (System { circuit: lowering.circuit, ..system }, lowering.facts)
}
