//! The PRISM variables of a model, and the modules that they belong to.
//!
//! Only its own module may set a variable. So machines that write the same one share a module, and so do
//! all machines of an interleaved model.

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashSet;

use super::execution::{Refusal, Variables};
use super::terms::Term;
use crate::export::smv::plain_identifier;
use crate::model::code::{
    Action, Code, CodeKind, Distribution, LValue, Type, Word, expressions, nested, real,
};
use crate::model::{Machine, Network};
use crate::simulate::CompiledModel;
use crate::solve::needed_variables;

pub struct Module {
    pub name: String,
    /// That of the inputs has none.
    pub machines: Vec<usize>,
    pub declarations: String,
}

#[derive(Default)]
pub struct Names(FxHashSet<String>);

impl Names {
    /// The prefix keeps it apart from PRISM's keywords.
    pub fn fresh(&mut self, prefix: &str, wanted: &str) -> String {
        let mut name = format!("{prefix}_{}", plain_identifier(wanted));
        while !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    fn declare(
        &mut self,
        module: &mut Module,
        (prefix, wanted): (&str, &str),
        ty: Type,
        [low, high, first]: [Word; 3],
    ) -> Term {
        if low == high {
            return Term::of(ty, low);
        }
        let (name, range) = (
            self.fresh(prefix, wanted),
            if ty == Type::Bool { "bool".to_owned() } else { format!("[{low}..{high}]") },
        );
        module.declarations += &format!("  {name} : {range} init {};\n", Term::of(ty, first));
        Term::new(ty, name)
    }
}

/// The number of phases of a time that is continuous, and their rate.
pub fn phases(law: &Code) -> Result<(Word, f64), Refusal> {
    let constants: Option<Vec<f64>> =
        law.operands().iter().map(|argument| argument.constant().map(real)).collect();
    match (&law.kind, constants.as_deref()) {
        (CodeKind::Draw(Distribution::Exponential, _), Some(&[rate])) => Ok((1, rate)),
        (CodeKind::Draw(Distribution::Erlang, _), Some(&[count, rate])) => {
            Ok((count as Word, rate))
        }
        _ => Err((
            law.site.0,
            "this time is not exponential or Erlang with a constant rate".to_owned(),
        )),
    }
}

fn longest<'a>(model: &Network, mut laws: impl Iterator<Item = &'a Code>) -> Result<Word, Refusal> {
    laws.try_fold(0, |longest, law| match model.extension.range(law)[1].ceil() {
        _ if model.extension.continuous.is_some() => Ok(phases(law)?.0.max(longest)),
        steps if steps < f64::from(i32::MAX) => Ok(longest.max(steps as Word).max(1)),
        _ => Err((law.site.0, "this time has no bound".to_owned())),
    })
}

fn written_variables(model: &Network, machine: &Machine) -> Vec<usize> {
    let edges = machine.nodes.iter().flat_map(|node| &node.edges);
    let mut bodies = Vec::from_iter(
        edges.map(|edge| &edge.action).chain(machine.nodes.iter().map(|node| &node.entry)),
    );
    let parts = model.extension.reach(bodies.iter().flat_map(|body| expressions(body)));
    bodies.extend(parts.iter().filter_map(|part| match part.kind {
        CodeKind::Call(function, _) => Some(&model.extension.functions[function].body),
        _ => None,
    }));
    let written =
        bodies.into_iter().flat_map(|body| nested(body)).filter_map(|action| match action {
            Action::Assign(LValue::Slot(id, _) | LValue::Element(id, _), ..) => Some(id.index()),
            _ => None,
        });
    written.collect()
}

/// The last module is that of the inputs.
pub fn declare(
    compiled: &CompiledModel<'_>,
    names: &mut Names,
) -> Result<(Variables, Vec<Module>), Refusal> {
    let (model, extension, count) =
        (compiled.model, &compiled.model.extension, compiled.model.machines.len());
    let (is_needed, mut groups) =
        (needed_variables(model), UnionFind::<usize>::new(count + extension.variables.len()));
    for (number, machine) in model.machines.iter().enumerate() {
        let written =
            written_variables(model, machine).into_iter().filter(|&variable| is_needed[variable]);
        written
            .map(|variable| count + variable)
            .chain(extension.is_interleaved.then_some(0))
            .for_each(|other| _ = groups.union(number, other));
    }
    let mut modules: Vec<Module> = Vec::new();
    let (mut nodes, mut timers) = (Vec::new(), Vec::new());
    for (number, machine) in model.machines.iter().enumerate() {
        let module =
            match modules.iter().position(|module| groups.equiv(module.machines[0], number)) {
                Some(position) => &mut modules[position],
                None => modules.push_mut(Module {
                    name: names.fresh("machine", &machine.name),
                    machines: Vec::new(),
                    declarations: String::new(),
                }),
            };
        module.machines.push(number);
        nodes.push(names.declare(
            module,
            ("at", &machine.name),
            Type::Int,
            [0, machine.nodes.len() as Word - 1, 0],
        ));
        let longest = longest(
            model,
            machine.nodes.iter().flat_map(|node| &node.delay).map(|delay| &delay.drawn),
        )?;
        timers.push(names.declare(module, ("wait", &machine.name), Type::Int, [0, longest, 0]));
    }
    let mut slots = Vec::new();
    for (position, variable) in extension.variables.iter().enumerate() {
        let mut module =
            modules.iter_mut().find(|module| groups.equiv(module.machines[0], count + position));
        for (slot, first) in variable.slots().map(|slot| (slot, extension.initial[slot])) {
            slots.push(match (&mut module, variable.bounds) {
                (None, _) => None,
                (Some(module), [Some(low), Some(high)])
                    if variable.ty != Type::Real
                        && [low, high].iter().all(|&end| i32::try_from(end).is_ok()) =>
                {
                    Some(names.declare(
                        module,
                        ("var", &variable.slot_name(slot)),
                        variable.ty,
                        [low, high, first],
                    ))
                }
                _ => {
                    return Err((
                        variable.span,
                        format!("`{}` is no bounded integer of 32 bits", variable.name),
                    ));
                }
            });
        }
    }
    let mut inputs =
        Module { name: "inputs".to_owned(), machines: Vec::new(), declarations: String::new() };
    let mut raised = vec![Term::truth(false); model.signals.len()];
    for &(input, _) in &compiled.bernoulli_inputs {
        raised[input.index()] = names.declare(
            &mut inputs,
            ("input", &model.signals[input].name),
            Type::Bool,
            [0, 1, 0],
        );
    }
    for pulse in &compiled.pulses {
        let longest = longest(model, [&pulse.value].into_iter())?;
        raised[pulse.input.index()] = timers
            .push_mut(names.declare(
                &mut inputs,
                ("pause", &model.signals[pulse.input].name),
                Type::Int,
                [0, longest, 0],
            ))
            .equals(0);
    }
    let typed = extension.inputs.iter().map(|input| {
        names.declare(
            &mut inputs,
            ("input", &input.name),
            input.ty,
            [input.ends[0], input.ends[1], input.ends[0]],
        )
    });
    let typed_inputs = typed.collect();
    modules.push(inputs);
    Ok((Variables { nodes, timers, slots, raised, typed_inputs }, modules))
}
