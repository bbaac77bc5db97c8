//! Slicing, or cone-of-influence reduction: the system without the variables that some claims do
//! not depend on. `cone.rs` says which those are and why that is sound.
//!
//! A slice keeps verdicts, faults and well-formedness. It keeps no count of states, and no distance.

mod completion;
mod cone;
mod lift;

use cone::wire_of;
pub use cone::{Cone, Preservation, preservation};
use rustc_hash::FxHashMap;

use super::{LiftError, Lifted, Transformation};
use crate::base::limits::Limits;
use crate::model::semantics::Ending;
use crate::model::{Formula, Operator};
use crate::system::{
    Behaviour, Bit, Circuit, Claim, Conjunct, Constraint, FairnessConstraints, FaultCondition,
    Gate, Label, OrderHints, Progress, Role, Run, Specification, System, Term, Variable,
    VariableId, Variables, Wire,
};

pub struct Slice<'a> {
    original: &'a System,
    cone: &'a Cone,
    renumbering: Renumbering,
    system: System,
    /// The machines that may look stuck in the slice while they still change a removed variable.
    pub doubtfully_stuck: Vec<&'a str>,
}

/// The new position of each kept variable and bit of the state, or of the inputs.
#[derive(Default)]
struct Positions {
    of_variables: Vec<Option<usize>>,
    of_bits: Vec<Option<usize>>,
}

impl Positions {
    fn new(variables: &[Variable], is_kept: impl Fn(usize) -> bool) -> (Positions, Vec<Variable>) {
        let (mut positions, mut kept) = (Positions::default(), Vec::<Variable>::new());
        for (index, variable) in variables.iter().enumerate() {
            let start = kept.last().map_or(0, |last| last.bits.end);
            let (bits, is_kept) = (start..start + variable.bits.len(), is_kept(index));
            positions.of_variables.push(is_kept.then_some(kept.len()));
            positions.of_bits.extend(bits.clone().map(|bit| is_kept.then_some(bit)));
            kept.extend(is_kept.then(|| Variable { bits, ..variable.clone() }));
        }
        (positions, kept)
    }
}

struct Renumbering {
    state: Positions,
    inputs: Positions,
}

impl Renumbering {
    fn new(variables: &Variables, cone: &Cone) -> (Renumbering, Variables) {
        let (state, kept_state) =
            Positions::new(&variables.state, |index| cone.contains(VariableId::State(index)));
        let (inputs, kept_inputs) =
            Positions::new(&variables.inputs, |index| cone.contains(VariableId::Input(index)));
        let kept = Variables {
            state: kept_state,
            inputs: kept_inputs,
            machines: state.of_variables[..variables.machines].iter().flatten().count(),
            choice_bits: inputs.of_bits.iter().rev().take(variables.choice_bits).flatten().count(),
        };
        (Renumbering { state, inputs }, kept)
    }

    fn bit(&self, bit: Bit) -> Option<Bit> {
        match bit {
            Bit::State(bit) => self.state.of_bits[bit].map(Bit::State),
            Bit::Next(bit) => self.state.of_bits[bit].map(Bit::Next),
            Bit::Input(bit) => self.inputs.of_bits[bit].map(Bit::Input),
        }
    }

    fn variable(&self, variable: VariableId) -> Option<VariableId> {
        match variable {
            VariableId::State(index) => self.state.of_variables[index].map(VariableId::State),
            VariableId::Input(index) => self.inputs.of_variables[index].map(VariableId::Input),
        }
    }
}

/// The new wire for each gate of the original circuit that reads only kept bits.
struct CopiedWires(FxHashMap<usize, Wire>);

impl CopiedWires {
    fn new(original: &Circuit, renumbering: &Renumbering) -> (CopiedWires, Circuit) {
        let (mut copied, mut circuit) = (CopiedWires(FxHashMap::default()), Circuit::default());
        for (index, gate) in original.gates().enumerate() {
            let operands: Option<Vec<Wire>> =
                gate.operands().iter().map(|&operand| copied.get(operand)).collect();
            let copy = operands.and_then(|operands| match gate {
                Gate::Bit(bit) => renumbering.bit(*bit).map(|bit| circuit.bit(bit)),
                Gate::And(_) if operands.len() == 1 => Some(circuit.as_step(operands[0])),
                Gate::And(_) => Some(circuit.all(operands)),
                Gate::Xor(_) => Some(circuit.xor(operands[0], operands[1])),
                Gate::Choose(_) => Some(circuit.choose(operands[0], operands[2], operands[1])),
            });
            copied.0.extend(copy.map(|copy| (index, copy)));
        }
        (copied, circuit)
    }

    fn get(&self, wire: Wire) -> Option<Wire> {
        Some(self.0.get(&wire.gate())?.negated_if(wire.is_negated()))
    }

    fn kept(&self, wire: Wire) -> Wire {
        self.get(wire).expect("a cone holds every variable that its wires read")
    }

    fn constraint(&self, constraint: &Constraint) -> Constraint {
        let Constraint { trigger, response, span } = *constraint;
        Constraint { trigger: self.kept(trigger), response: self.kept(response), span }
    }

    fn formula(&self, formula: &Formula<Label>) -> Formula<Label> {
        formula.map(&mut |label| {
            let wire = self.kept(wire_of(label));
            Formula::Atom(match label {
                Label::Is(_) => Label::Is(wire),
                Label::CannotNow(_) => Label::CannotNow(wire),
                Label::CannotEver(_) => Label::CannotEver(wire),
                Label::CannotFault(_) => Label::CannotFault(wire),
            })
        })
    }

    fn claim(&self, claim: &Claim) -> Claim {
        let written = claim.written.map(&mut |term| {
            Formula::Atom(Term { text: term.text.clone(), meaning: self.formula(&term.meaning) })
        });
        Claim { property: claim.property.with_formula(written.meaning()), written, ..claim.clone() }
    }
}

impl<'a> Slice<'a> {
    /// `cone` must be the [`Cone::of`] each of `claims`, with the same `faults`.
    pub fn new(
        original: &'a System,
        cone: &'a Cone,
        claims: &[&Claim],
        faults: &[FaultCondition],
    ) -> Slice<'a> {
        let (renumbering, variables) = Renumbering::new(&original.variables, cone);
        let (copied, mut circuit) = CopiedWires::new(&original.circuit, &renumbering);
        let behaviour =
            slice_behaviour(&original.behaviour, faults, &renumbering, &copied, &mut circuit);
        let of_edges = original.fairness.of_edges.iter().filter(|_| cone.has_edge_fairness);
        let fairness = FairnessConstraints {
            declared: original
                .fairness
                .declared
                .iter()
                .map(|pair| copied.constraint(pair))
                .collect(),
            of_edges: of_edges
                .filter_map(|(chooser, pair)| {
                    Some((renumbering.variable(*chooser)?, copied.constraint(pair)))
                })
                .collect(),
        };

        let (mut specification, mut doubtfully_stuck) = (Specification::default(), Vec::new());
        for &claim in claims {
            if preservation(original, claim) != Some(Preservation::OnlyIfItHolds) {
                specification.claims.push(copied.claim(claim));
                continue;
            }
            (specification.progress, doubtfully_stuck) =
                slice_progress(original, &variables, &copied, &mut circuit);
            let meaning = specification.progress.deadlock();
            let deadlock = Formula::Atom(Term { text: "deadlock".to_owned(), meaning });
            let written = deadlock.under(Operator::Not).always();
            let property = claim.property.with_formula(written.meaning());
            specification.claims.push(Claim { property, written, ..claim.clone() });
        }

        let OrderHints { frames, aligned } = &original.order_hints;
        let kept_bits = |bits: &Vec<Bit>| bits.iter().map(|&bit| renumbering.bit(bit)).collect();
        let kept_group = |group: &Vec<Vec<Bit>>| group.iter().filter_map(kept_bits).collect();
        let order_hints = OrderHints {
            frames: frames.iter().filter_map(|&frame| copied.get(frame)).collect(),
            aligned: aligned
                .iter()
                .map(kept_group)
                .filter(|group: &Vec<_>| !group.is_empty())
                .collect(),
        };
        let system = System {
            dialect: original.dialect,
            circuit,
            variables,
            behaviour,
            fairness,
            specification,
            order_hints,
            ..System::default()
        };
        Slice { original, cone, renumbering, system, doubtfully_stuck }
    }
}

/// For a slice that has all machines: progress in which only the kept bits count. Also gives the
/// machines for which that may overstate being stuck.
fn slice_progress<'a>(
    original: &'a System,
    variables: &Variables,
    copied: &CopiedWires,
    circuit: &mut Circuit,
) -> (Progress, Vec<&'a str>) {
    let (whole, mut doubtful) = (&original.specification.progress, Vec::new());
    let mut progress = Progress {
        terminated: whole.terminated.map(|wire| copied.kept(wire)),
        moves: Some(circuit.changes(0..variables.state_bits())),
        // A slice only proves `no-deadlock`, so it may count a fault as a standstill.
        fault: None,
        stuck: Vec::new(),
    };
    for (machine, formula) in &whole.stuck {
        let sliced = formula.map(&mut |label| match label {
            Label::CannotEver(moves) if copied.get(*moves).is_none() => {
                doubtful.push(original.variables.state[*machine].name.as_str());
                Formula::Atom(Label::CannotEver(
                    circuit.changes(variables.state[*machine].bits.clone()),
                ))
            }
            _ => copied.formula(&Formula::Atom(*label)),
        });
        progress.stuck.push((*machine, sliced));
    }
    (progress, doubtful)
}

fn slice_behaviour(
    original: &Behaviour,
    faults: &[FaultCondition],
    renumbering: &Renumbering,
    copied: &CopiedWires,
    circuit: &mut Circuit,
) -> Behaviour {
    let kept_conjuncts = |conjuncts: &[Conjunct]| -> Vec<Conjunct> {
        let kept = |conjunct: &Conjunct| {
            let role = match conjunct.role {
                Role::Defines(variable) => Role::Defines(renumbering.variable(variable)?),
                Role::Constrains => Role::Constrains,
                Role::ExcludesFaults => return None,
            };
            Some(Conjunct { wire: copied.kept(conjunct.wire), role })
        };
        conjuncts.iter().filter_map(kept).collect()
    };
    let copy = |fault: &FaultCondition| FaultCondition {
        runs: copied.kept(fault.runs),
        fails: copied.kept(fault.fails),
    };
    let faults: Vec<FaultCondition> = faults.iter().map(copy).collect();
    let wires: Vec<Wire> =
        faults.iter().map(|fault| circuit.and(fault.runs, fault.fails)).collect();
    let mut transition = kept_conjuncts(&original.transition);
    transition
        .extend(wires.iter().map(|&wire| Conjunct { wire: !wire, role: Role::ExcludesFaults }));
    Behaviour {
        initial: kept_conjuncts(&original.initial),
        transition,
        assumptions: original
            .assumptions
            .iter()
            .map(|&(wire, span)| (copied.kept(wire), span))
            .collect(),
        fault: (!faults.is_empty()).then(|| circuit.any(wires)),
        faults,
        may_block: original.may_block,
        time: original.time,
    }
}

impl Transformation for Slice<'_> {
    fn system(&self) -> &System {
        &self.system
    }

    fn lift(&self, run: Run, ending: Ending, limits: &Limits) -> Result<Lifted, LiftError> {
        let kept = lift::KeptBits {
            state: &self.renumbering.state.of_bits,
            inputs: &self.renumbering.inputs.of_bits,
        };
        lift::lift(self.original, self.cone, kept, run, ending, limits)
    }
}
