//! The commands of the modules. All take each step together, under the action `step`.

use super::declarations::{Module, phases};
use super::execution::{Execution, Refusal, Update, Variables};
use super::terms::Term;
use crate::base::Span;
use crate::model::code::{Code, CodeKind, Op, Type, Word};
use crate::simulate::{CompiledEdge, CompiledModel};

/// In the commands of one module.
const MOST_UPDATES: usize = 100_000;

pub struct Commands<'a> {
    pub compiled: &'a CompiledModel<'a>,
    pub variables: &'a Variables,
}

fn command(action: &str, guard: Term, updates: Vec<Update>) -> String {
    let text = |Update { probability, values }: Update| {
        let values =
            Vec::from_iter(values.iter().map(|(name, value)| format!("({name}' = {value})")))
                .join(" & ");
        format!("{probability} : {}", if values.is_empty() { "true" } else { &values })
    };
    let updates =
        Vec::from_iter(updates.into_iter().filter(|update| !update.probability.is(0.0)).map(text));
    if guard.is(0.0) {
        String::new()
    } else {
        format!("  {action} {guard} ->\n      {};\n", updates.join("\n    + "))
    }
}

/// The updates of parts that move independently.
fn combined(
    parts: impl IntoIterator<Item = Vec<Update>>,
    span: Span,
) -> Result<Vec<Update>, Refusal> {
    let certain = Update { probability: Term::real(1.0), values: Default::default() };
    parts.into_iter().try_fold(vec![certain], |all, part| {
        let both = |(first, second): (&Update, &Update)| Update {
            probability: Term::product([first.probability.clone(), second.probability.clone()]),
            values: first.values.clone().into_iter().chain(second.values.clone()).collect(),
        };
        let pairs = all.iter().flat_map(|first| part.iter().map(move |second| (first, second)));
        (all.len() * part.len() <= MOST_UPDATES)
            .then(|| pairs.map(both).collect())
            .ok_or_else(|| too_many(span))
    })
}

fn too_many(span: Span) -> Refusal {
    (
        span,
        "the machines that write the same variables as this one have too many joint steps"
            .to_owned(),
    )
}

impl<'a> Commands<'a> {
    fn execution(&self) -> Execution<'a> {
        Execution::new(self.compiled.model, self.variables)
    }

    fn is_continuous(&self) -> bool {
        self.compiled.model.extension.continuous.is_some()
    }

    /// What a timer holds once `passed` steps of its time are over.
    fn start_timer(
        &self,
        path: &mut Execution<'a>,
        law: &Code,
        passed: Word,
    ) -> Result<Term, Refusal> {
        if self.is_continuous() {
            return Ok(Term::whole(phases(law)?.0));
        }
        let time = path.value(law)?;
        let steps = if time.ty == Type::Real {
            Term::apply(Op::Ceil, [time.clone(), time], Type::Int)
        } else {
            Some(time)
        };
        let steps =
            steps.and_then(|steps| Term::apply(Op::Max, [steps, Term::whole(1)], Type::Int));
        Ok(steps
            .and_then(|steps| Term::apply(Op::Subtract, [steps, Term::whole(passed)], Type::Int))
            .expect("PRISM has these operations"))
    }

    fn enter(&self, path: &mut Execution<'a>, machine: usize, node: u32) -> Result<(), Refusal> {
        let delay = self.compiled.nodes[node as usize].written.delay.as_ref();
        let wait =
            delay.map_or(Ok(Term::whole(0)), |delay| self.start_timer(path, &delay.drawn, 1))?;
        path.set(
            &self.variables.nodes[machine],
            Term::whole((node - self.compiled.first_node[machine]).into()),
        );
        path.set(&self.variables.timers[machine], wait);
        Ok(())
    }

    fn count_down(&self, path: &mut Execution<'a>, timer: usize) {
        let timer = &self.variables.timers[timer];
        if !self.is_continuous() {
            path.set(timer, Term::new(Type::Int, format!("max({timer} - 1, 0)")));
        }
    }

    fn is_enabled(&self, machine: usize, edge: &CompiledEdge<'_>) -> Result<Term, Refusal> {
        let is_ready = if edge.interrupts {
            Term::truth(true)
        } else {
            self.variables.timers[machine].equals(0)
        };
        Ok(Term::all([is_ready, self.execution().guard(edge.condition.guard, edge.written.span)?]))
    }

    /// Each machine's nodes in the compiled model, with the condition that it is there.
    fn nodes(&self, machine: usize) -> impl Iterator<Item = (usize, Term)> {
        let (first, at) =
            (self.compiled.first_node[machine] as usize, &self.variables.nodes[machine]);
        (0..self.compiled.model.machines[machine].nodes.len())
            .map(move |node| (first + node, at.equals(node as Word)))
    }

    /// In continuous time: a step is due, so no time passes.
    pub fn is_busy(&self) -> Result<Term, Refusal> {
        let (compiled, mut reasons) = (self.compiled, self.variables.raised.clone());
        for machine in 0..compiled.first_node.len() {
            for (node, is_there) in self.nodes(machine) {
                let live = compiled.edges[compiled.nodes[node].edges.clone()]
                    .iter()
                    .filter(|edge| !edge.is_idle);
                let enabled: Vec<Term> =
                    live.map(|edge| self.is_enabled(machine, edge)).collect::<Result<_, _>>()?;
                reasons.push(Term::all([is_there, Term::any(enabled)]));
            }
        }
        Ok(Term::any(reasons))
    }

    /// The condition that a machine at `node` has an enabled edge, and the updates if it takes one. The
    /// timers of the `waiting` machines run on.
    fn moves(
        &self,
        machine: usize,
        node: usize,
        waiting: &[usize],
    ) -> Result<(Term, Vec<Update>), Refusal> {
        let (compiled, numbers) = (self.compiled, self.compiled.nodes[node].edges.clone());
        let (mut enabled, mut weights, mut updates) = (Vec::new(), Vec::new(), Vec::new());
        for edge in &compiled.edges[numbers.clone()] {
            let weight = edge
                .weight
                .map_or(Ok(Term::real(1.0)), |weight| self.execution().expression(weight))?;
            weights.push(
                enabled
                    .push_mut(self.is_enabled(machine, edge)?)
                    .clone()
                    .choose(weight, Term::real(0.0)),
            );
        }
        let total = Term::sum(weights.clone());
        for (number, (weight, enabled)) in numbers.clone().zip(weights.into_iter().zip(&enabled)) {
            let mut sides = vec![(machine as u32, number as u32)];
            let sends =
                compiled.edges[number].written.rendezvous.as_ref().is_some_and(|own| own.sends);
            compiled
                .twin_of(number as u32)
                .into_iter()
                .for_each(|twin| sides.insert(usize::from(sends), twin));
            let paths = self.execution().updates(compiled.edges[number].written.span, |path| {
                waiting.iter().for_each(|&other| self.count_down(path, other));
                for edge in sides.iter().map(|side| &compiled.edges[side.1 as usize]) {
                    path.run(&edge.written.action)?;
                    path.run(&compiled.nodes[edge.to as usize].written.entry)?;
                }
                sides.iter().try_for_each(|&(machine, edge)| {
                    self.enter(path, machine as usize, compiled.edges[edge as usize].to)
                })
            })?;
            let share = if numbers.len() == 1 {
                Term::real(1.0)
            } else {
                Term::new(Type::Real, format!("{weight} / {total}"))
            };
            let share = enabled.clone().choose(share, Term::real(0.0));
            updates.extend(paths.into_iter().map(|path| Update {
                probability: Term::product([share.clone(), path.probability]),
                ..path
            }));
        }
        Ok((Term::any(enabled), updates))
    }

    fn stays(&self, machines: &[usize], probability: Term) -> Result<Vec<Update>, Refusal> {
        let paths = self.execution().updates(Span::default(), |path| {
            machines.iter().for_each(|&machine| self.count_down(path, machine));
            Ok(())
        })?;
        Ok(paths
            .into_iter()
            .map(|path| Update { probability: probability.clone(), ..path })
            .collect())
    }

    /// A command for each tuple of the machines' nodes.
    fn in_lock_step(&self, machines: &[usize], running: &Term) -> Result<String, Refusal> {
        let (span, mut tuples) = (
            self.compiled.model.machines[machines[0]].span,
            vec![(running.clone(), combined([], Span::default())?)],
        );
        for &machine in machines {
            let (mut longer, mut size) = (Vec::new(), 0);
            for (node, is_there) in self.nodes(machine) {
                let (can_move, mut updates) = self.moves(machine, node, &[])?;
                updates.extend(self.stays(&[machine], can_move.not().converted(Type::Real))?);
                updates.retain(|update| !update.probability.is(0.0));
                for (guard, earlier) in &tuples {
                    size += longer
                        .push_mut((
                            Term::all([guard.clone(), is_there.clone()]),
                            combined([Vec::clone(earlier), updates.clone()], span)?,
                        ))
                        .1
                        .len();
                    (size <= MOST_UPDATES || machines.len() == 1)
                        .then_some(())
                        .ok_or_else(|| too_many(span))?;
                }
            }
            tuples = longer;
        }
        Ok(tuples.into_iter().map(|(guard, updates)| command("[step]", guard, updates)).collect())
    }

    /// In a Markov chain, PRISM picks each enabled command with the same probability.
    fn interleaved(&self, machines: &[usize], running: &Term) -> Result<String, Refusal> {
        let (mut text, mut guards) = (String::new(), Vec::new());
        for &machine in machines {
            for (node, is_there) in self.nodes(machine) {
                let (can_move, updates) = self.moves(machine, node, machines)?;
                text += &command(
                    "[step]",
                    Term::all([
                        running.clone(),
                        guards.push_mut(Term::all([is_there, can_move])).clone(),
                    ]),
                    updates,
                );
            }
        }
        Ok(text
            + &command(
                "[step]",
                Term::all([running.clone(), Term::any(guards).not()]),
                self.stays(machines, Term::real(1.0))?,
            ))
    }

    /// The inputs of a step are drawn in the step before it.
    fn inputs(&self, is_start: bool) -> Result<Vec<Update>, Refusal> {
        let (Commands { compiled, variables }, extension) = (self, &self.compiled.model.extension);
        let laws = compiled
            .bernoulli_inputs
            .iter()
            .flat_map(|input| input.1)
            .chain(extension.inputs.iter().flat_map(|input| &input.distribution));
        if let Some(read) =
            extension.reach(laws).into_iter().find(|part| matches!(part.kind, CodeKind::Read(_)))
        {
            return Err((read.site.0, "the chances of this input depend on the state".to_owned()));
        }
        let span = compiled
            .model
            .inputs()
            .next()
            .map_or(Span::default(), |input| compiled.model.signals[input].span);
        self.execution().updates(span, |path| {
            for &(input, probability) in &compiled.bernoulli_inputs {
                let is_raised = probability
                    .map_or(Ok(Term::real(0.5)), |code| path.value(code))
                    .map(|chance| path.coin(chance))?;
                path.set(&variables.raised[input.index()], is_raised);
            }
            for (input, variable) in extension.inputs.iter().zip(&variables.typed_inputs) {
                let value = match &input.distribution {
                    Some(law) => path.value(law)?,
                    None => Term::whole(path.one_of(input.ends)),
                };
                path.set(variable, value);
            }
            for (timer, pulse) in
                variables.timers[compiled.first_node.len()..].iter().zip(&compiled.pulses)
            {
                let fresh = self.start_timer(path, &pulse.value, (!is_start).into())?;
                let running = if self.is_continuous() {
                    timer.clone()
                } else {
                    Term::new(Type::Int, format!("({timer} - 1)"))
                };
                path.set(timer, timer.equals(0).choose(fresh, running));
            }
            Ok(())
        })
    }

    /// The commands by which the timers of a module lose a phase, while the condition `idle` holds.
    fn races(&self, module: &Module, idle: &Term) -> Result<String, Refusal> {
        let (compiled, mut laws) = (self.compiled, Vec::new());
        for &machine in &module.machines {
            let delayed = self.nodes(machine).filter_map(|(node, is_there)| {
                Some((machine, is_there, &compiled.nodes[node].written.delay.as_ref()?.drawn))
            });
            laws.extend(delayed);
        }
        let pulses = (compiled.first_node.len()..)
            .zip(&compiled.pulses)
            .filter(|_| module.machines.is_empty());
        laws.extend(pulses.map(|(timer, pulse)| (timer, Term::truth(true), &pulse.value)));
        let race = |(timer, is_there, law): (usize, Term, &Code)| {
            let timer = &self.variables.timers[timer];
            let values = [(timer.to_string(), Term::new(Type::Int, format!("{timer} - 1")))].into();
            Ok(command(
                "<>",
                Term::all([idle.clone(), is_there, timer.equals(0).not()]),
                vec![Update { probability: Term::real(phases(law)?.1), values }],
            ))
        };
        laws.into_iter().map(race).collect()
    }

    /// A first step, under the action `start`, picks the initial state.
    pub fn of_module(&self, module: &Module) -> Result<String, Refusal> {
        let (compiled, Module { machines, .. }) = (self.compiled, module);
        let [started, busy] = ["started", "busy"].map(|name| Term::new(Type::Bool, name));
        let running = Term::all(
            [started.clone()].into_iter().chain(self.is_continuous().then(|| busy.clone())),
        );
        let (mut start, mut text) = (Vec::new(), String::new());
        for &number in machines {
            let machine = &compiled.model.machines[number];
            start.push(self.execution().updates(machine.span, |path| {
                let node =
                    machine.initial[path.one_of([0, machine.initial.len() as Word - 1]) as usize];
                self.enter(path, number, compiled.first_node[number] + node.index() as u32)
            })?);
        }
        text += &match machines.first() {
            None => command("[step]", running, self.inputs(false)?),
            Some(_) if compiled.model.extension.is_interleaved => {
                self.interleaved(machines, &running)?
            }
            Some(_) => self.in_lock_step(machines, &running)?,
        };
        if machines.is_empty() {
            let begun = Update {
                probability: Term::real(1.0),
                values: [("started".to_owned(), Term::truth(true))].into(),
            };
            start = vec![self.inputs(true)?, vec![begun]];
        }
        if self.is_continuous() {
            text += &self.races(module, &Term::all([started.clone(), busy.not()]))?;
        }
        let span =
            machines.first().map_or(Span::default(), |&first| compiled.model.machines[first].span);
        Ok(command("[start]", started.not(), combined(start, span)?) + &text)
    }
}
