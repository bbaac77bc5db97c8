//! Lowers a program to a transition system, with NuSMV's meaning.

mod alignment;
mod expressions;
mod terms;

use expressions::{Lowering, Time};

use super::{Bit, Circuit, Claim, Constraint, Dialect, Gate, Label, System, Variable, Wire};
use crate::model::Formula;
use crate::model::program::{Distance, ExprId, Lifetime, Program, VariableId};

pub fn lower_program(program: &Program) -> System {
    let mut system = System { dialect: Dialect::Program, ..System::default() };
    let (mut circuit, mut bits, mut ranges) = (Circuit::default(), Vec::new(), Vec::new());
    for (id, variable) in program.variable_ids().zip(&program.variables) {
        let is_input = variable.lifetime == Lifetime::Input;
        let start = if is_input { system.input_bits() } else { system.state_bits() };
        let range = start..start + program.stored_bits(id);
        let kinds: [fn(usize) -> Bit; 2] =
            if is_input { [Bit::Input, Bit::Input] } else { [Bit::State, Bit::Next] };
        bits.push(
            kinds.map(|kind| {
                range.clone().rev().map(|bit| circuit.bit(kind(bit))).collect::<Vec<_>>()
            }),
        );
        ranges.push(range.clone().map(kinds[0]).collect::<Vec<_>>());
        let list = if is_input { &mut system.inputs } else { &mut system.variables };
        list.push(Variable {
            name: variable.name.clone(),
            bits: range,
            size: variable.domain.size(),
        });
    }
    system.aligned = alignment::aligned_groups(program)
        .into_iter()
        .map(|group| group.iter().map(|id| ranges[id.index()].clone()).collect())
        .collect();

    let mut lowering = Lowering::new(program, circuit, bits);
    for id in program.variable_ids() {
        add_variable(&mut system, &mut lowering, program, id);
    }
    system
        .initial
        .extend(program.init.iter().chain(&program.invar).map(|&id| lowering.truth(id, Time::Now)));
    system.components.extend(program.invar.iter().map(|&id| lowering.truth(id, Time::Next)));
    system.components.extend(program.trans.iter().map(|&id| lowering.truth(id, Time::Now)));
    system.hazards.extend(program.conditions().map(|id| lowering.fails(id, Time::Now)));
    system.hazards.retain(|&hazard| hazard != Wire::FALSE);
    system.may_block = !program.invar.is_empty() || !program.trans.is_empty();
    for conditions in &program.fairness {
        let [trigger, response] = conditions.map(|id| lowering.truth(id, Time::Now));
        system.constraints.push(Constraint {
            trigger,
            response,
            span: Some(program.exprs[conditions[1]].span),
        });
    }
    let mut labelled = |formula: &Formula<ExprId>| {
        formula.map(&mut |&id| Formula::Atom(Label::Is(lowering.truth(id, Time::Now))))
    };
    for spec in &program.specs {
        let written = spec.property.formula.map(&mut |&atom| {
            let text = spec.atoms.get(&atom).cloned().unwrap_or_default();
            Formula::Atom(super::Term { text, meaning: labelled(&Formula::Atom(atom)) })
        });
        system.claims.push(Claim {
            property: spec.property.with_formula(written.meaning()),
            written,
            premises: spec.premises.clone(),
            unsupported: spec.unsupported.clone(),
        });
    }
    for Distance { name, text, is_longest, ends } in &program.distances {
        system.distances.push(Distance {
            name: name.clone(),
            text: text.clone(),
            is_longest: *is_longest,
            ends: ends.each_ref().map(&mut labelled),
        });
    }
    (system.circuit, system.infinite) = (lowering.circuit, lowering.excess);
    system.components = conjuncts(&system.circuit, &system.components);
    system
}

fn add_variable(
    system: &mut System,
    lowering: &mut Lowering<'_>,
    program: &Program,
    id: VariableId,
) {
    let variable = &program.variables[id];
    for assignment in variable.assignments() {
        let (fails, fits) = (
            lowering.fails(assignment.value, Time::Now),
            lowering.fits(assignment.value, &variable.domain),
        );
        system.hazards.push(lowering.circuit.or(fails, !fits));
    }
    if program.definition(id).is_some() {
        return;
    }
    let [now, next] = lowering.bits[id.index()].clone();
    let last_code = super::bits::constant(&(variable.domain.size() - 1u8).into(), now.len());
    let [is_valid, stays_valid] =
        [&now, &next].map(|bits| !lowering.circuit.is_below(&last_code, bits));
    system
        .well_typed
        .extend([is_valid, stays_valid].into_iter().filter(|&wire| wire != Wire::TRUE));
    if variable.lifetime == Lifetime::Input {
        return system.components.push(is_valid);
    }
    let is_kept = lowering.circuit.are_equal(&now, &next);
    system.frames.push(is_kept);
    let mut takes = |time: Time, value: ExprId, read_at: Time| {
        let own = lowering.variable(id, time);
        lowering.contains(value, read_at, own)
    };
    system.initial.push(is_valid);
    system.initial.extend(
        variable
            .always
            .or(variable.init)
            .map(|assignment| takes(Time::Now, assignment.value, Time::Now)),
    );
    let outcomes: Vec<Wire> = variable
        .next
        .iter()
        .map(|(_, assignment)| takes(Time::Next, assignment.value, Time::Now))
        .collect();
    let step = match variable.always {
        Some(always) => takes(Time::Next, always.value, Time::Next),
        None if variable.lifetime == Lifetime::State && outcomes.is_empty() => Wire::TRUE,
        None => {
            variable.next.iter().zip(outcomes).fold(is_kept, |otherwise, (&(runs, _), outcome)| {
                let runs = lowering.truth(runs, Time::Now);
                lowering.circuit.choose(runs, outcome, otherwise)
            })
        }
    };
    system.components.push(lowering.circuit.and(step, stays_valid));
}

/// Splits conjunctions, so that one long `TRANS` is partitioned like many short ones.
fn conjuncts(circuit: &Circuit, wires: &[Wire]) -> Vec<Wire> {
    let (mut parts, mut seen) = (Vec::new(), rustc_hash::FxHashSet::default());
    let mut pending: Vec<Wire> = wires.iter().rev().copied().collect();
    while let Some(wire) = pending.pop() {
        match circuit.gate(wire) {
            _ if !seen.insert(wire) => {}
            Gate::And(operands) if !wire.is_negated() => pending.extend(operands.iter().rev()),
            _ => parts.push(wire),
        }
    }
    parts
}
