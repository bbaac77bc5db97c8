//! A model prepared for the explicit engine: the layout of its states, and its compiled guards.

use super::packing::Packing;
use crate::model::compiled_guard::{CompiledGuard, GuardCompiler};
use crate::model::{Field, Machine, MachineId, Network, NotFinite};

pub const USUAL_LEAST_BUNDLE: u64 = 16;

pub struct MachineRules {
    /// Where each node's edges start among `guards`, with the total as a last element.
    pub first_edge: Vec<usize>,
    pub guards: Vec<CompiledGuard>,
    /// Parallel to `guards`: the typed inputs that the edge's actions read.
    pub action_inputs: Vec<Vec<usize>>,
}

pub struct Rules<'a> {
    pub model: &'a Network,
    pub packing: Packing,
    /// It resolves signals, because a state holds only nodes and variables.
    pub compiler: GuardCompiler<'a>,
    pub machines: Vec<MachineRules>,
    pub assumptions: Vec<CompiledGuard>,
    /// By predicate, the typed inputs that it reads.
    pub predicate_inputs: Vec<Vec<usize>>,
    /// The machines that have a delay.
    pub timed: Vec<usize>,
    /// Each clock's slot, and the value at which it stops.
    pub clocks: Vec<(usize, i64)>,
    /// The machines that have a final node.
    pub terminating: Vec<usize>,
    /// A delay range with at least this many values is drawn as a bundle. It is at least 3, so
    /// that a machine has two positive waits in each bundle, which the stored graph relies on.
    pub least_bundle: u64,
}

impl MachineRules {
    fn new(model: &Network, id: MachineId, compiler: &GuardCompiler<'_>) -> MachineRules {
        let mut rules =
            MachineRules { first_edge: vec![0], guards: Vec::new(), action_inputs: Vec::new() };
        for node in &model.machines[id].nodes {
            let read = |edge| model.extension.inputs_in_actions(model.actions_of(id, edge));
            rules.action_inputs.extend(node.edges.iter().map(read));
            rules.guards.extend(node.edges.iter().map(|edge| compiler.compile_any(&edge.guards)));
            rules.first_edge.push(rules.guards.len());
        }
        rules
    }
}

impl<'a> Rules<'a> {
    /// An integer without bounds gets 64 bits.
    pub fn of(model: &'a Network) -> Result<Rules<'a>, NotFinite> {
        Ok(Rules::new(model, &model.unbounded_fields()?, USUAL_LEAST_BUNDLE))
    }

    /// `fields` are the model's variables and delays, in the order of a state.
    pub fn new(model: &'a Network, fields: &[Field], least_bundle: u64) -> Rules<'a> {
        let compiler = GuardCompiler::resolving_signals(model);
        let machines_where = |test: fn(&Machine) -> bool| {
            (0..model.machines.len()).filter(|&index| test(&model.machines[index])).collect()
        };
        let machines = model.machine_ids().map(|id| MachineRules::new(model, id, &compiler));
        let assumptions =
            model.assumptions.iter().map(|assumption| compiler.compile(&assumption.guard));
        Rules {
            model,
            packing: Packing::new(model, fields),
            machines: machines.collect(),
            assumptions: assumptions.collect(),
            predicate_inputs: (model.extension.predicates.iter())
                .map(|(code, _)| model.extension.inputs_in([code]))
                .collect(),
            timed: machines_where(Machine::has_delays),
            clocks: model.extension.clock_tops().collect(),
            terminating: machines_where(|machine| machine.nodes.iter().any(|node| node.is_final)),
            least_bundle: least_bundle.max(3),
            compiler,
        }
    }
}
