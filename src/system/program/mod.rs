//! Lowers a program (a flattened SMV model) to a transition system, with NuSMV's semantics.

mod alignment;
mod conjuncts;
mod expressions;
mod interface;
mod terms;

use super::interface::Interface;
use super::{
    Bit, Circuit, Claim, Conjunct, Constraint, Dialect, Label, Role, System, Term, Variable,
    Variables, Wire,
};
use crate::model::program::{ExprId, Lifetime, Program, ProgramVariableId, Spec};
use crate::model::{Formula, Operator};
use expressions::{ExpressionLowering, Time};

pub fn lower_program(program: &Program) -> System {
    lower_and(program, |_| ()).0
}

pub fn lower_program_with_interface(program: &Program) -> (System, Interface) {
    lower_and(program, |lowering| interface::interface(program, lowering))
}

/// `further` may lower more of the program's expressions.
fn lower_and<T>(
    program: &Program,
    further: impl FnOnce(&mut ExpressionLowering<'_>) -> T,
) -> (System, T) {
    let (mut system, mut lowered_ids) =
        (System { dialect: Dialect::Program, ..System::default() }, Vec::new());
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
        let Variables { state, inputs, .. } = &mut system.variables;
        lowered_ids.push(if is_input {
            super::VariableId::Input(inputs.len())
        } else {
            super::VariableId::State(state.len())
        });
        let list = if is_input { inputs } else { state };
        list.push(Variable {
            name: variable.name.clone(),
            bits: range,
            size: variable.domain.size(),
        });
    }
    system.order_hints.aligned = alignment::aligned_groups(program)
        .into_iter()
        .map(|group| group.iter().map(|id| ranges[id.index()].clone()).collect())
        .collect();

    let mut lowering = ExpressionLowering::new(program, circuit, bits);
    for (id, lowered_id) in program.variable_ids().zip(lowered_ids) {
        add_variable(&mut system, &mut lowering, program, id, Role::Defines(lowered_id));
    }
    let mut constraint = |id: ExprId, time: Time| Conjunct::constraining(lowering.truth(id, time));
    let behaviour = &mut system.behaviour;
    behaviour
        .initial
        .extend(program.init.iter().chain(&program.invar).map(|&id| constraint(id, Time::Now)));
    behaviour.transition.extend(program.invar.iter().map(|&id| constraint(id, Time::Next)));
    behaviour.transition.extend(program.trans.iter().map(|&id| constraint(id, Time::Now)));
    system
        .static_checks
        .undefined
        .extend(program.conditions().map(|id| lowering.fails(id, Time::Now)));
    system.static_checks.undefined.retain(|&hazard| hazard != Wire::FALSE);
    system.behaviour.may_block = !program.invar.is_empty() || !program.trans.is_empty();
    for conditions in &program.fairness {
        let [trigger, response] = conditions.map(|id| lowering.truth(id, Time::Now));
        system.fairness.declared.push(Constraint {
            trigger,
            response,
            span: Some(program.exprs[conditions[1]].span),
        });
    }
    for (number, spec) in program.specs.iter().enumerate() {
        let written = lower_spec(spec, program, &mut lowering, system.behaviour.may_block);
        system.specification.claims.push(Claim {
            number,
            property: spec.property.with_formula(written.meaning()),
            unsupported: spec.unsupported.clone().or_else(|| written.obstacle_in_the_past()),
            written,
            premises: spec.premises.clone(),
        });
    }
    let mut label = |&id: &ExprId| Formula::Atom(Label::Is(lowering.truth(id, Time::Now)));
    system.specification.distances =
        program.distances.iter().map(|distance| distance.map(&mut label)).collect();
    let further = further(&mut lowering);
    (system.circuit, system.lowering_error) =
        (lowering.circuit, lowering.too_large.map(Into::into));
    system.behaviour.transition =
        conjuncts::split_conjunctions(&mut system.circuit, &system.behaviour.transition);
    (system, further)
}

fn lower_spec(
    spec: &Spec,
    program: &Program,
    lowering: &mut ExpressionLowering<'_>,
    may_block: bool,
) -> Formula<Term> {
    let (formula, mut has_step_wire) = (&spec.property.formula, false);
    let mut written = formula.map(&mut |&atom| {
        let wire = lowering.truth(atom, Time::Now);
        has_step_wire |= lowering.circuit.is_of_a_step(wire);
        let text = spec.atoms.get(&atom).cloned().unwrap_or_default();
        Formula::Atom(Term { text, meaning: Formula::Atom(Label::Is(wire)) })
    });
    // An invariant that names `next` or an input is judged on steps, even where the circuit has
    // simplified that part away. So its conclusion is true in a state that has no step.
    let names_a_step =
        formula.atoms().any(|&id| program.exprs[id].reads_next || program.exprs[id].reads_input);
    if may_block
        && names_a_step
        && !has_step_wire
        && formula.operator() == Some(Operator::Invariant)
    {
        let mut conclusion = &mut written;
        while let Formula::Apply(_, operands) = conclusion {
            conclusion = operands.last_mut().expect("an invariant is an atom or an implication");
        }
        if let Formula::Atom(Term { meaning, .. }) = conclusion {
            let has_no_step = Formula::Atom(Label::CannotNow(Wire::TRUE));
            *meaning = Formula::Apply(Operator::Or, vec![meaning.clone(), has_no_step]);
        }
    }
    written
}

fn add_variable(
    system: &mut System,
    lowering: &mut ExpressionLowering<'_>,
    program: &Program,
    id: ProgramVariableId,
    role: Role,
) {
    let definition = |wire: Wire| Conjunct { wire, role };
    let variable = &program.variables[id];
    for assignment in variable.assignments() {
        let (fails, fits) = (
            lowering.fails(assignment.value, Time::Now),
            lowering.fits(assignment.value, &variable.domain),
        );
        system.static_checks.undefined.push(lowering.circuit.or(fails, !fits));
    }
    if program.definition(id).is_some() {
        return;
    }
    let [now, next] = lowering.bits[id.index()].clone();
    let last_code = super::bits::constant(&(variable.domain.size() - 1u8).into(), now.len());
    let [is_valid, stays_valid] =
        [&now, &next].map(|bits| !lowering.circuit.is_below(&last_code, bits));
    system
        .static_checks
        .well_typed
        .extend([is_valid, stays_valid].into_iter().filter(|&wire| wire != Wire::TRUE));
    if variable.lifetime == Lifetime::Input {
        return system.behaviour.transition.push(definition(is_valid));
    }
    let is_unchanged = lowering.circuit.are_equal(&now, &next);
    system.order_hints.frames.push(is_unchanged);
    let mut takes = |time: Time, value: ExprId, read_at: Time| {
        let assigned = lowering.variable(id, time);
        lowering.contains(value, read_at, assigned)
    };
    system.behaviour.initial.push(definition(is_valid));
    system.behaviour.initial.extend(
        variable
            .always
            .or(variable.init)
            .map(|assignment| definition(takes(Time::Now, assignment.value, Time::Now))),
    );
    let outcomes: Vec<Wire> = variable
        .next
        .iter()
        .map(|(_, assignment)| takes(Time::Next, assignment.value, Time::Now))
        .collect();
    let step = match variable.always {
        Some(always) => takes(Time::Next, always.value, Time::Next),
        None if variable.lifetime == Lifetime::State && outcomes.is_empty() => Wire::TRUE,
        None => variable.next.iter().zip(outcomes).fold(
            is_unchanged,
            |otherwise, (&(runs, _), outcome)| {
                let runs = lowering.truth(runs, Time::Now);
                lowering.circuit.choose(runs, outcome, otherwise)
            },
        ),
    };
    system.behaviour.transition.push(definition(lowering.circuit.and(step, stays_valid)));
}
