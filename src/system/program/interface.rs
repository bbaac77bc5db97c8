//! The interface of an SMV program: its variables and its Boolean defines, and its `IVAR`s.

use num_bigint::BigInt;

use super::expressions::{ExpressionLowering, Time};
use super::terms::TermWires;
use crate::model::program::{Domain, Lifetime, PROCESS_SELECTOR, Program};
use crate::system::integer::Integer;
use crate::system::interface::{
    InputValues, Interface, NamedInput, Output, OutputKind, OutputValue,
};

fn values_of(domain: &Domain) -> InputValues {
    match domain {
        Domain::Boolean => InputValues::Truth,
        Domain::Range(low, high) => InputValues::Range(low.clone(), high.clone()),
        Domain::Listed(values) => {
            InputValues::Listed(values.iter().map(ToString::to_string).collect())
        }
        // The bits of a signed word are no position in its range, so it is read as unsigned.
        Domain::Word(_) => InputValues::Range(BigInt::ZERO, (domain.size() - 1u8).into()),
    }
}

fn output_value(
    domain: &Domain,
    term: TermWires,
    lowering: &mut ExpressionLowering<'_>,
) -> OutputValue {
    match (term, domain) {
        (TermWires::Bits(bits), Domain::Word(word)) if word.is_signed => {
            OutputValue::Number(Integer::signed(bits))
        }
        (TermWires::Bits(bits), Domain::Word(_)) => OutputValue::Number(Integer::unsigned(bits)),
        (TermWires::Bits(bits), _) => OutputValue::Truth(bits[0]),
        (TermWires::Scalar(scalar), _) => {
            let symbols = scalar.symbols.iter().map(|(name, &wire)| (name.to_string(), wire));
            let mut cases = Vec::from_iter(symbols);
            match (&scalar.integer, domain) {
                (Some((_, number)), _) if cases.is_empty() => {
                    return OutputValue::Number(number.clone());
                }
                (Some((is_number, number)), Domain::Listed(values)) => {
                    let circuit = &mut lowering.circuit;
                    for value in values.iter().filter(|value| !value.is_symbol()) {
                        let constant = Integer::constant(value.number());
                        let is_equal = circuit.integers_equal(number, &constant);
                        cases.push((value.to_string(), circuit.and(*is_number, is_equal)));
                    }
                }
                _ => {}
            }
            OutputValue::Symbol(cases)
        }
    }
}

pub fn interface(program: &Program, lowering: &mut ExpressionLowering<'_>) -> Interface {
    let (mut interface, mut next_input) = (Interface::default(), 0);
    for (id, variable) in program.variable_ids().zip(&program.variables) {
        let name = variable.name.clone();
        if variable.lifetime == Lifetime::Input {
            let bits = next_input..next_input + program.stored_bits(id);
            next_input = bits.end;
            // Which process runs is the model's own choice.
            let input = NamedInput { name, bits, values: values_of(&variable.domain) };
            interface.inputs.extend((input.name != PROCESS_SELECTOR).then_some(input));
            continue;
        }
        let value = output_value(&variable.domain, lowering.variable(id, Time::Now), lowering);
        let kind = match value {
            OutputValue::Truth(_) => OutputKind::Signal,
            _ => OutputKind::SharedVariable,
        };
        interface.outputs.push(Output { name, kind, value, observable: None });
    }
    for (name, define) in &program.conditions_by_name {
        let value = OutputValue::Truth(lowering.truth(*define, Time::Now));
        let output =
            Output { name: name.clone(), kind: OutputKind::Signal, value, observable: None };
        interface.outputs.push(output);
    }
    interface
}
