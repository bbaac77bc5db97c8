//! A model in the language of PRISM, with the probabilities that `solve` and `simulate` give it.
//!
//! Time in steps gives a `dtmc`. Continuous time gives a Markov automaton, `ma`, as Storm reads it, since
//! a `ctmc` has no steps that take no time. Each measure becomes a property in a comment at the end.

mod commands;
mod declarations;
mod execution;
mod terms;

use commands::Commands;
use declarations::{Names, declare};
use execution::{Execution, Refusal};

use crate::base::Span;
use crate::model::{Measure, Network, Quantity};
use crate::simulate::{CompiledModel, prepared};

/// The declarations that a measure needs, and its property. `None` for one that has no such property.
fn property(
    measure: &Measure,
    name: &str,
    execution: &mut Execution<'_>,
    is_continuous: bool,
) -> Result<Option<(String, String)>, Refusal> {
    let guards =
        measure.quantity.guards().into_iter().map(|guard| execution.guard(guard, measure.span));
    let guards: Vec<_> = guards.collect::<Result<_, _>>()?;
    let optimum = if is_continuous { "min" } else { "" };
    let long_run = |item: String| {
        (
            format!("rewards \"{name}\"\n  {item};\nendrewards\n"),
            format!("R{{\"{name}\"}}{optimum}=? [ S ]"),
        )
    };
    Ok(Some(match &measure.quantity {
        Quantity::Count(_) if is_continuous => long_run(format!("[step] {} : 1", guards[0])),
        Quantity::Share(_) | Quantity::Count(_) => long_run(format!("{} : 1", guards[0])),
        Quantity::Average(code) => long_run(format!("true : {}", execution.expression(code)?)),
        Quantity::Rate(_) if !is_continuous => {
            let (rewards, property) = long_run(format!("{} & !held_{name} : 1", guards[0]));
            let memory = format!(
                "module memory_{name}\n  held_{name} : bool init false;\n  [step] true -> (held_{name}' = {});\nendmodule\n",
                guards[0]
            );
            (memory + &rewards, property)
        }
        Quantity::TimeTo(_) => {
            let declarations = format!(
                "label \"{name}\" = started & {};\nrewards \"{name}\"\n  started : 1;\nendrewards\n",
                guards[0]
            );
            (declarations, format!("R{{\"{name}\"}}{optimum}=? [ F \"{name}\" ]"))
        }
        Quantity::Probability { window: [start, end], is_negated, .. } => {
            // The step that picks the initial state comes first.
            let [start, end] = if is_continuous {
                [*start, *end]
            } else {
                [start.ceil() + 1.0, end.floor() + 1.0]
            };
            let bounds = match (start <= f64::from(!is_continuous), end.is_finite()) {
                (true, false) => String::new(),
                (true, true) => format!("<={end}"),
                (false, false) => format!(">={start}"),
                (false, true) => format!("[{start},{end}]"),
            };
            let labels = format!(
                "label \"{name}\" = started & {};\nlabel \"{name}_hold\" = !started | {};\n",
                guards[1], guards[0]
            );
            let complement = if *is_negated { "1 - " } else { "" };
            (labels, format!("{complement}P{optimum}=? [ \"{name}_hold\" U{bounds} \"{name}\" ]"))
        }
        Quantity::Rate(_) | Quantity::Growth(_) | Quantity::Latency { .. } => return Ok(None),
    }))
}

/// The text, and warnings.
pub fn write(model: &Network) -> Result<(String, Vec<(Span, String)>), Refusal> {
    let mut model = prepared(model);
    model.properties.clear();
    let (compiled, extension) = (CompiledModel::new(&model), &model.extension);
    let beyond = [
        (
            extension.clocks.slots.first().map(|&slot| extension.variable_at(slot).span),
            "this is a clock",
        ),
        (
            extension.clocks.time_can_pass.as_ref().map(|_| extension.clocks.span),
            "this is an invariant",
        ),
        (model.assumptions.first().map(|assumption| assumption.span), "this is an assumption"),
        (
            extension.continuous.filter(|_| extension.is_interleaved),
            "this model interleaves in continuous time",
        ),
    ];
    if let Some(refusal) = beyond.into_iter().find_map(|(span, why)| Some((span?, why.to_owned())))
    {
        return Err(refusal);
    }
    let (mut names, is_continuous) = (Names::default(), extension.continuous.is_some());
    let (variables, modules) = declare(&compiled, &mut names)?;
    let commands = Commands { compiled: &compiled, variables: &variables };
    let mut text = if is_continuous {
        format!("ma\n\nformula busy = {};\n", commands.is_busy()?)
    } else {
        "dtmc\n".to_owned()
    };
    for module in &modules {
        let started =
            if module.machines.is_empty() { "  started : bool init false;\n" } else { "" };
        text += &format!(
            "\nmodule {}\n{started}{}{}endmodule\n",
            module.name,
            module.declarations,
            commands.of_module(module)?
        );
    }
    let (mut properties, mut warnings) = (String::new(), compiled.warnings());
    for measure in &extension.measures {
        let name = names.fresh("measure", &measure.name);
        match property(measure, &name, &mut Execution::new(&model, &variables), is_continuous) {
            Ok(Some((declarations, property))) => {
                text += &format!("\n{declarations}");
                properties += &format!("// \"{name}\": {property}\n");
            }
            _ => {
                warnings.push((measure.span, format!("the measure `{}` is left out, since csmv cannot write one of its kind for PRISM", measure.name)))
            }
        }
    }
    Ok((format!("{text}\n{properties}"), warnings))
}
