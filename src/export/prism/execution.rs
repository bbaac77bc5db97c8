//! Runs guards and actions on PRISM expressions. An action is run once for each of its *paths*: the ways
//! in which its tests and draws can come out.

use std::collections::BTreeMap;

use super::terms::Term;
use crate::base::Span;
use crate::base::limits::deeper;
use crate::model::code::{Action, Code, CodeKind, Distribution, LValue, Type, Word};
use crate::model::semantics::{DrawSource, EveryDraw, Flow};
use crate::model::{Atom, Formula, Guard, MachineId, Network, Node, NodeId, Operator};

const MOST_PATHS: usize = 4096;
const LONGEST_TERM: usize = 1 << 18;
const MOST_ROUNDS: usize = 1000;

/// A place in the model, and a clause that says what PRISM cannot hold.
pub type Refusal = (Span, String);

/// The PRISM variables that stand for the parts of a state. A part with one value is a constant.
pub struct Variables {
    pub nodes: Vec<Term>,
    /// The steps or phases that remain: by machine, and then by periodic input.
    pub timers: Vec<Term>,
    /// By slot. A variable that decides nothing has none.
    pub slots: Vec<Option<Term>>,
    /// By signal, whether it is raised.
    pub raised: Vec<Term>,
    pub typed_inputs: Vec<Term>,
}

/// An outcome of a step: how likely it is, and the new value of each variable that it sets.
#[derive(Clone)]
pub struct Update {
    pub probability: Term,
    pub values: BTreeMap<String, Term>,
}

pub struct Execution<'a> {
    model: &'a Network,
    variables: &'a Variables,
    paths: EveryDraw,
    conditions: Vec<Term>,
    chances: Vec<Term>,
    locals: BTreeMap<usize, Term>,
    /// The new values, by the names of the variables.
    written: BTreeMap<String, Term>,
}

impl<'a> Execution<'a> {
    pub fn new(model: &'a Network, variables: &'a Variables) -> Self {
        let (paths, conditions, chances, locals, written) = Default::default();
        Execution { model, variables, paths, conditions, chances, locals, written }
    }

    /// An update for each path of `run`. `span` is blamed if they are too many.
    pub fn updates(
        &mut self,
        span: Span,
        run: impl Fn(&mut Self) -> Result<(), Refusal>,
    ) -> Result<Vec<Update>, Refusal> {
        let mut updates = Vec::new();
        while updates.is_empty() || self.paths.advance() {
            if updates.len() == MOST_PATHS {
                return Err((span, format!("this can go more than {MOST_PATHS} ways")));
            }
            run(self)?;
            let chance = Term::product(std::mem::take(&mut self.chances));
            let probability =
                Term::all(std::mem::take(&mut self.conditions)).choose(chance, Term::real(0.0));
            updates.push(Update { probability, values: std::mem::take(&mut self.written) });
        }
        Ok(updates)
    }

    pub fn set(&mut self, variable: &Term, value: Term) {
        if variable.constant.is_none() {
            self.written.insert(variable.to_string(), value.converted(variable.ty));
        }
    }

    fn fork(&mut self, [low, high]: [Word; 2]) -> Word {
        self.paths.draw(Distribution::Randint, [low, high, 0]).unwrap_or(low)
    }

    pub fn one_of(&mut self, ends: [Word; 2]) -> Word {
        self.chances.push(Term::real(1.0 / (ends[1].abs_diff(ends[0]) as f64 + 1.0)));
        self.fork(ends)
    }

    pub fn coin(&mut self, chance: Term) -> Term {
        let is_true = self.fork([0, 1]) == 1;
        self.chances.push(if is_true {
            chance
        } else {
            Term::new(Type::Real, format!("(1 - {chance})"))
        });
        Term::truth(is_true)
    }

    fn test(&mut self, code: &Code) -> Result<bool, Refusal> {
        let test = self.value(code)?.converted(Type::Bool);
        let is_true = test.constant.unwrap_or_else(|| self.fork([0, 1])) == 1;
        self.conditions.push(if is_true { test } else { test.not() });
        Ok(is_true)
    }

    fn slot(&self, slot: usize) -> Term {
        let extension = &self.model.extension;
        match &self.variables.slots[slot] {
            Some(variable) => self.written.get(&variable.to_string()).unwrap_or(variable).clone(),
            None => Term::of(extension.variable_at(slot).ty, extension.initial[slot]),
        }
    }

    /// Each slot that `place` may be, with the condition that it is.
    fn slots(&mut self, place: &LValue) -> Result<Vec<(usize, Term)>, Refusal> {
        Ok(match place {
            LValue::Local(_) => Vec::new(),
            LValue::Slot(_, slot) => vec![(*slot, Term::truth(true))],
            LValue::Element(id, index) => {
                let index = self.value(index)?;
                self.model.extension.variables[*id]
                    .slots()
                    .zip((0..).map(|position| index.equals(position)))
                    .collect()
            }
        })
    }

    pub fn value(&mut self, code: &Code) -> Result<Term, Refusal> {
        let refused = |why: &str| (code.site.0, why.to_owned());
        let has_effect = |part: &Code| matches!(part.kind, CodeKind::Call(..) | CodeKind::Draw(..));
        let term = match &code.kind {
            CodeKind::Constant(value) => Term::of(code.ty, *value),
            CodeKind::Input(input) => self.variables.typed_inputs[*input].clone(),
            CodeKind::Read(LValue::Local(local)) => {
                self.locals.get(local).cloned().unwrap_or(Term::of(code.ty, 0))
            }
            CodeKind::Read(place) => {
                let slots =
                    self.slots(place)?.into_iter().map(|(slot, is_it)| (is_it, self.slot(slot)));
                let chosen = slots.rfold(None, |rest: Option<Term>, (is_it, value)| {
                    Some(rest.map_or(value.clone(), |rest| is_it.choose(value, rest)))
                });
                chosen.unwrap_or(Term::of(code.ty, 0))
            }
            CodeKind::Apply(op, operands) => {
                let operands = [self.value(&operands[0])?, self.value(&operands[1])?];
                Term::apply(*op, operands, code.ty)
                    .ok_or_else(|| refused("it lacks this operation"))?
            }
            CodeKind::Choose(operands)
                if operands[1..].iter().flat_map(Code::parts).any(has_effect) =>
            {
                let is_true = self.test(&operands[0])?;
                self.value(&operands[if is_true { 1 } else { 2 }])?
            }
            CodeKind::Choose(operands) => {
                let test = self.value(&operands[0])?.converted(Type::Bool);
                test.choose(
                    self.value(&operands[1])?.converted(code.ty),
                    self.value(&operands[2])?.converted(code.ty),
                )
            }
            CodeKind::Call(function, arguments) => {
                let function = &self.model.extension.functions[*function];
                let values: Vec<Term> = arguments
                    .iter()
                    .map(|argument| self.value(argument))
                    .collect::<Result<_, _>>()?;
                self.locals.extend(function.parameters.iter().copied().zip(values));
                deeper(|| self.run(&function.body))?;
                self.locals.get(&function.result).cloned().unwrap_or(Term::of(code.ty, 0))
            }
            CodeKind::Draw(Distribution::Bernoulli, arguments) => {
                self.value(&arguments[0]).map(|chance| self.coin(chance))?
            }
            CodeKind::Draw(Distribution::Randint, arguments)
                if let [Some(low), Some(high)] = [0, 1].map(|end| arguments[end].constant())
                    && low <= high =>
            {
                Term::whole(self.one_of([low, high]))
            }
            CodeKind::Draw(..) => {
                return Err(refused(
                    "this is no draw by `bernoulli`, or by `randint` between constants",
                ));
            }
        };
        if term.length() > LONGEST_TERM {
            Err(refused("this expression grows too long"))
        } else {
            Ok(term.converted(code.ty))
        }
    }

    pub fn run(&mut self, actions: &[Action]) -> Result<Flow, Refusal> {
        for action in actions {
            let flow = match action {
                Action::Assign(place, value, _) => {
                    self.assign(place, value).map(|()| Flow::Onward)?
                }
                Action::Evaluate(call) => self.value(call).map(|_| Flow::Onward)?,
                Action::If(test, then, otherwise) => {
                    let is_true = self.test(test)?;
                    self.run(if is_true { then } else { otherwise })?
                }
                Action::Loop { test, body, step, .. } => self.unroll(test, body, step)?,
                Action::Break => Flow::Break,
                Action::Continue => Flow::Continue,
                Action::Return => Flow::Return,
            };
            if flow != Flow::Onward {
                return Ok(flow);
            }
        }
        Ok(Flow::Onward)
    }

    fn assign(&mut self, place: &LValue, value: &Code) -> Result<(), Refusal> {
        let value = self.value(value)?;
        if let LValue::Local(local) = place {
            self.locals.insert(*local, value.clone());
        }
        for (slot, is_it) in self.slots(place)? {
            let (variables, new) = (self.variables, is_it.choose(value.clone(), self.slot(slot)));
            variables.slots[slot].iter().for_each(|variable| self.set(variable, new.clone()));
        }
        Ok(())
    }

    fn unroll(&mut self, test: &Code, body: &[Action], step: &[Action]) -> Result<Flow, Refusal> {
        for _ in 0..MOST_ROUNDS {
            match self.value(test)?.constant {
                None => break,
                Some(0) => return Ok(Flow::Onward),
                Some(_) => match self.run(body)? {
                    Flow::Break => return Ok(Flow::Onward),
                    Flow::Return => return Ok(Flow::Return),
                    _ => _ = self.run(step)?,
                },
            }
        }
        Err((
            test.site.0,
            format!("this loop has no constant number of rounds up to {MOST_ROUNDS}"),
        ))
    }

    /// Code that makes no draw, as one expression over all its paths.
    pub fn expression(&mut self, code: &Code) -> Result<Term, Refusal> {
        let result = Term::new(code.ty, "result");
        let paths = self
            .updates(code.site.0, |path| path.value(code).map(|value| path.set(&result, value)))?;
        let choose = |rest: Option<Term>, mut path: Update| {
            let value = path.values.pop_first()?.1;
            Some(rest.map_or(value.clone(), |rest| {
                path.probability.converted(Type::Bool).choose(value, rest)
            }))
        };
        Ok(paths.into_iter().rfold(None, choose).unwrap_or(result))
    }

    fn is_at(&self, machine: MachineId, node: NodeId) -> Term {
        self.variables.nodes[machine.index()].equals(node.index() as Word)
    }

    fn at_any(&self, machine: MachineId, test: impl Fn(&Node) -> bool) -> Term {
        let written = &self.model.machines[machine];
        Term::any(
            written
                .node_ids()
                .filter(|&node| test(&written.nodes[node]))
                .map(|node| self.is_at(machine, node)),
        )
    }

    fn atom(&mut self, atom: Atom, span: Span) -> Result<Term, Refusal> {
        let model = self.model;
        Ok(match atom {
            Atom::Signal(signal) => {
                let emitted = model
                    .machine_ids()
                    .map(|id| self.at_any(id, |node| node.emits.contains(&signal)));
                Term::any(emitted.chain([self.variables.raised[signal.index()].clone()]))
            }
            Atom::At(machine, node) => self.is_at(machine, node),
            Atom::Emits(machine, signal) => {
                self.at_any(machine, |node| node.emits.contains(&signal))
            }
            Atom::Ready(machine) => self.variables.timers[machine.index()].equals(0),
            Atom::Data(predicate) => {
                self.expression(&model.extension.predicates[predicate].0)?.converted(Type::Bool)
            }
            Atom::Terminated => {
                let ending = model
                    .machine_ids()
                    .filter(|&id| model.machines[id].nodes.iter().any(|node| node.is_final));
                let ends = Vec::from_iter(ending.map(|id| self.at_any(id, |node| node.is_final)));
                Term::all([Term::truth(!ends.is_empty())].into_iter().chain(ends))
            }
            _ => return Err((span, "this speaks of an edge".to_owned())),
        })
    }

    pub fn guard(&mut self, guard: &Guard, span: Span) -> Result<Term, Refusal> {
        let (operator, operands) = match guard {
            Formula::Atom(atom) => return self.atom(*atom, span),
            Formula::Apply(operator, operands) => (*operator, operands),
        };
        let operands = operands.iter().map(|operand| deeper(|| self.guard(operand, span)));
        let mut operands: Vec<Term> = operands.collect::<Result<_, _>>()?;
        let count = |operands: Vec<Term>| {
            Vec::from_iter(
                operands
                    .into_iter()
                    .map(|operand| operand.converted(Type::Int).to_string())
                    .chain(["0".to_owned()]),
            )
            .join(" + ")
        };
        Ok(match operator {
            Operator::Not => operands.remove(0).not(),
            Operator::And => Term::all(operands),
            Operator::Or => Term::any(operands),
            Operator::Implies => Term::any([operands.remove(0).not(), operands.remove(0)]),
            Operator::Iff => Term::new(Type::Bool, format!("({} != 1)", count(operands))),
            Operator::Xor => Term::new(Type::Bool, format!("(mod({}, 2) = 1)", count(operands))),
            _ => Term::new(Type::Bool, format!("({} <= 1)", count(operands))),
        })
    }
}
