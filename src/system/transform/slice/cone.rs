//! The cone of influence of some claims: the variables that their verdicts can depend on (Clarke,
//! Grumberg and Peled, *Model Checking*, section 13.1).
//!
//! Invariant: with a variable, a cone holds every variable that its definitions read. It also holds
//! whatever can forbid a step or a run: constraints, assumptions, declared fairness, and the faults
//! that may happen. The other variables then only observe those in the cone. They can follow any run
//! of it, fairly, so the slice is bisimilar to the whole system as far as the claims can tell.

use rustc_hash::FxHashMap;

use crate::model::{Fairness, Operator};
use crate::system::{Claim, FaultCondition, Gate, Label, Role, System, VariableId, Wire};

/// What a slice can say about a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Preservation {
    /// The verdict on the slice is the verdict on the whole system.
    Exact,
    /// `no-deadlock`: a system cannot deadlock if its slice can always move. The converse is false,
    /// since a removed variable may still be changing.
    OnlyIfItHolds,
}

/// `None` for a claim that compares whole states.
pub fn preservation(system: &System, claim: &Claim) -> Option<Preservation> {
    let compares_states = claim.property.formula.any(&|part| {
        matches!(part.operator(), Some(Operator::AllStates(_) | Operator::SomeState(_)))
    });
    match claim.is_no_deadlock() && system.specification.progress.moves.is_some() {
        _ if compares_states || claim.unsupported.is_some() => None,
        true => Some(Preservation::OnlyIfItHolds),
        false => Some(Preservation::Exact),
    }
}

pub(super) fn wire_of(label: &Label) -> Wire {
    let (Label::Is(wire)
    | Label::CannotNow(wire)
    | Label::CannotEver(wire)
    | Label::CannotFault(wire)) = *label;
    wire
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cone {
    /// Whether each state variable, and each input, is in it.
    state: Vec<bool>,
    inputs: Vec<bool>,
    /// Edge fairness reads the guards of all machines under interleaving, so it is left out where
    /// no verdict depends on it.
    pub(super) has_edge_fairness: bool,
}

impl Cone {
    /// The cone for `claim`, or with `None` for well-formedness and faults alone. `faults` must hold
    /// every fault condition that a reachable state may meet.
    pub fn of(
        system: &System,
        claim: Option<&Claim>,
        faults: &[FaultCondition],
        fairness_in_use: &[Fairness],
    ) -> Cone {
        let System { behaviour, fairness, variables, .. } = system;
        // Where faults cut runs short, even a safety property can need a loop to refute it.
        let has_edge_fairness = claim.is_some_and(|Claim { property, .. }| {
            property.fairness == Fairness::Strong
                && (property.formula.depends_on_fairness() || !faults.is_empty())
        }) || fairness_in_use.contains(&Fairness::Strong)
            && !fairness.declared.is_empty();

        let mut wires: Vec<Wire> = behaviour.assumption_wires();
        let mut read_by: FxHashMap<VariableId, Vec<Wire>> = FxHashMap::default();
        for conjunct in behaviour.initial.iter().chain(&behaviour.transition) {
            match conjunct.role {
                Role::Defines(variable) => read_by.entry(variable).or_default().push(conjunct.wire),
                Role::Constrains => wires.push(conjunct.wire),
                Role::ExcludesFaults => {}
            }
        }
        for (chooser, pair) in fairness.of_edges.iter().filter(|_| has_edge_fairness) {
            read_by.entry(*chooser).or_default().extend([pair.trigger, pair.response]);
        }
        wires.extend(fairness.declared.iter().flat_map(|pair| [pair.trigger, pair.response]));
        wires.extend(faults.iter().flat_map(|fault| [fault.runs, fault.fails]));
        let mut pending: Vec<VariableId> = Vec::new();
        match claim.map(|claim| (claim, preservation(system, claim))) {
            Some((_, Some(Preservation::OnlyIfItHolds))) => {
                pending.extend((0..variables.machines).map(VariableId::State));
                wires.extend(system.specification.progress.terminated);
            }
            Some((claim, _)) => wires.extend(claim.property.formula.atoms().map(wire_of)),
            None => {}
        }

        let (state, inputs) =
            (vec![false; variables.state.len()], vec![false; variables.inputs.len()]);
        let mut cone = Cone { state, inputs, has_edge_fairness };
        let mut is_visited = vec![false; system.circuit.size()];
        loop {
            if let Some(variable) = pending.pop() {
                *match variable {
                    VariableId::State(index) => &mut cone.state[index],
                    VariableId::Input(index) => &mut cone.inputs[index],
                } = true;
                wires.extend(read_by.remove(&variable).into_iter().flatten());
            } else if let Some(wire) = wires.pop() {
                match system.circuit.gate(wire) {
                    _ if std::mem::replace(&mut is_visited[wire.gate()], true) => {}
                    Gate::Bit(bit) => pending.push(variables.owner(*bit)),
                    gate => wires.extend(gate.operands()),
                }
            } else {
                return cone;
            }
        }
    }

    pub fn contains(&self, variable: VariableId) -> bool {
        match variable {
            VariableId::State(index) => self.state[index],
            VariableId::Input(index) => self.inputs[index],
        }
    }

    pub fn state_bits(&self, system: &System) -> usize {
        let variables = system.variables.state.iter().zip(&self.state);
        variables.filter(|(_, is_kept)| **is_kept).map(|(variable, _)| variable.bits.len()).sum()
    }
}
