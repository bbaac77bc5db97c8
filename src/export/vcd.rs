//! A trace as a Value Change Dump, for waveform viewers.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::model::semantics::{Trace, Value};

/// VCD counts time in whole ticks. A unit of continuous time has this many. Steps at the same
/// instant are put one tick apart, so that a short pulse can be seen.
const TICKS_PER_UNIT: f64 = 1e6;

/// A name as one token of VCD, in which square brackets would select bits of a vector.
fn token(name: &str) -> String {
    let letter = |c: char| match c {
        '[' => '(',
        ']' => ')',
        _ if c.is_ascii_graphic() && c != '$' => c,
        _ if c.is_alphanumeric() => c,
        _ => '_',
    };
    name.chars().map(letter).collect()
}

fn without_spaces(value: &Value) -> String {
    let text = value.to_string().replace(' ', "");
    text.replace(|c: char| c == '$' || !c.is_ascii_graphic() && !c.is_alphanumeric(), "_")
}

/// Those of the typed inputs. There are none in a last state that has no step.
fn input_values(trace: &Trace, entry: usize) -> impl Iterator<Item = Value> {
    let texts = (0..trace.typed_inputs.len()).filter_map(move |at| trace.input_value(entry, at));
    texts.map(|text| {
        let plain = text.parse().map(Value::Number).or(text.parse().map(Value::Truth));
        plain.unwrap_or_else(|_| Value::Name(text.into()))
    })
}

/// A record has a wave for each field. A value of an enum, a queue and a set are strings. Inside a
/// series of equal steps, an integer that counts has the unknown value `x`.
pub fn vcd(model: &str, trace: &Trace) -> String {
    let raised = (0..trace.inputs.len()).flat_map(|entry| trace.raised_in(entry));
    let signals = trace.signals.iter().chain(&trace.edges).flatten().chain(raised);
    let signals: BTreeSet<&str> = signals.map(|name| &**name).collect();
    let kind = |value: &Value| match value {
        Value::Truth(_) => "wire 1",
        Value::Number(_) => "integer 64",
        Value::Real(_) => "real 64",
        Value::Name(_) | Value::Compound(_) => "string 1",
    };
    let fields = trace.columns().in_fields();
    let parts =
        (fields.shown.iter()).map(|field| (&*field.name, kind(&field.value(&trace.states[0]))));
    let inputs = trace.typed_inputs.iter().zip(input_values(trace, 0));
    let columns = (parts.chain(signals.iter().map(|&name| (name, "wire 1"))))
        .chain(inputs.map(|(name, value)| (name.as_str(), kind(&value))));
    let mut out = format!(
        "$timescale 1 {} $end\n$scope module {} $end\n",
        if trace.times.is_empty() { "s" } else { "us" },
        token(model)
    );
    for (code, (name, kind)) in columns.enumerate() {
        _ = writeln!(out, "$var {kind} v{code} {} $end", token(name));
    }
    out += "$upscope $end\n$enddefinitions $end\n";
    let (mut last_dumped, mut earliest): (Vec<Value>, u64) = (Vec::new(), 0);
    let step_numbers = trace.step_numbers();
    for (step, state) in trace.states.iter().enumerate() {
        let present = trace.signals.get(step).into_iter().flatten();
        let present = present.chain(trace.raised_in(step)).chain(trace.edges_of(step));
        let present: BTreeSet<&str> = present.map(|name| &**name).collect();
        let values = |with_inputs: bool| -> Vec<Value> {
            let is_present = |name: &&str| {
                if with_inputs {
                    present.contains(name)
                } else {
                    trace.signals[step].iter().any(|emitted| &**emitted == *name)
                }
            };
            (fields.shown.iter())
                .map(|field| field.value(state))
                .chain(signals.iter().map(|name| Value::Truth(is_present(name))))
                .chain(input_values(trace, step))
                .collect()
        };
        // In continuous time a state is entered at once, and its inputs come when it is left.
        let moments = match trace.times.get(step) {
            Some(time) => {
                vec![(earliest, false), (earliest.max((time * TICKS_PER_UNIT) as u64), true)]
            }
            None => vec![(step_numbers[step], true)],
        };
        for (position, &(tick, with_inputs)) in moments.iter().enumerate() {
            if moments.get(position + 1).is_some_and(|next| next.0 == tick) {
                continue;
            }
            let values = values(with_inputs);
            _ = writeln!(out, "#{tick}");
            for (code, value) in values
                .iter()
                .enumerate()
                .filter(|&(code, value)| last_dumped.get(code) != Some(value))
            {
                _ = match value {
                    Value::Truth(bit) => writeln!(out, "{}v{code}", u8::from(*bit)),
                    Value::Number(integer) => writeln!(out, "b{integer:b} v{code}"),
                    Value::Real(real) => writeln!(out, "r{real} v{code}"),
                    Value::Name(name) => writeln!(out, "s{} v{code}", token(name)),
                    Value::Compound(_) => writeln!(out, "s{} v{code}", without_spaces(value)),
                };
            }
            (last_dumped, earliest) = (values, tick.saturating_add(1));
        }
        if trace.repeats_of(step) > 1 {
            let ends = last_dumped.iter().zip(&fields.shown).enumerate();
            let mut unknown = String::new();
            for (code, (dumped, field)) in ends {
                if field.value(trace.state_after(step)) != *dumped {
                    let kind = if matches!(dumped, Value::Compound(_)) { 's' } else { 'b' };
                    _ = writeln!(unknown, "{kind}x v{code}");
                }
            }
            if !unknown.is_empty() {
                _ = write!(out, "#{earliest}\n{unknown}");
            }
        }
    }
    out
}
