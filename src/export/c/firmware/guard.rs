//! Translates guards. One with a predicate that may fault is evaluated in Kleene's three-valued logic, as in the
//! reference semantics.

use super::definition::Access;
use super::layout::CType;
use super::logic::{all, any, not};
use super::translator::{Body, Predicate, Routine, Translator};
use crate::export::c::syntax::{CExpr, CStatement, Record};
use crate::model::{Atom, Formula, Guard, MachineId, Operator, SignalId};

fn helper(name: &str, operands: Vec<CExpr>) -> CExpr {
    Access::None.call(name, operands)
}

/// Joins one or more operands by an associative helper. The calls nest only to logarithmic depth.
fn folded(name: &str, mut operands: Vec<CExpr>) -> CExpr {
    match operands.split_off(operands.len().div_ceil(2)) {
        right if right.is_empty() => operands.remove(0),
        right => helper(name, vec![folded(name, operands), folded(name, right)]),
    }
}

impl Translator<'_> {
    fn predicate(&mut self, position: usize) -> Predicate {
        if let Some(known) = self.predicates.get(&position) {
            return known.clone();
        }
        let (symbols, (code, text)) =
            (&self.layout.symbols, &self.layout.extension.predicates[position]);
        let (before, fault) = (CExpr::leaf("before"), CExpr::field(Record::Work, "fault"));
        let (test, mut body) =
            self.within(Body::default(), |translator| translator.value(code, CType::Bool));
        let predicate = if body.is_empty() {
            Predicate::Total(test)
        } else {
            let (is_total, name) = (
                Access::of(&mut body) != Access::Write,
                self.globals.fresh(&format!("test_{position}")),
            );
            if !is_total {
                body.splice(
                    ..0,
                    [
                        CStatement::Declare(
                            symbols.prefixed("const $p_fault before"),
                            Some(fault.clone()),
                        ),
                        CStatement::assign(fault, symbols.fault("OK")),
                    ],
                );
            }
            body.push(CStatement::Return(Some(if is_total {
                test
            } else {
                Access::Write.call("truth_of", vec![before, test])
            })));
            let Routine { name, access } = self.define(
                if is_total { "bool" } else { "truth" },
                name,
                Vec::new(),
                body,
                Some(text),
            );
            (if is_total { Predicate::Total } else { Predicate::Partial })(
                access.call(&name, Vec::new()),
            )
        };
        self.predicates.entry(position).or_insert(predicate).clone()
    }

    fn is_present(&self, signal: SignalId) -> CExpr {
        let (controller, name) =
            (self.layout.controller, &self.layout.symbols.signals[signal.index()]);
        let sources =
            [("inputs->", &controller.input_signals), ("outputs.", &controller.output_signals)];
        any(sources
            .into_iter()
            .filter(|source| source.1.contains(&signal))
            .map(|source| CExpr::field(Record::Work, &format!("{}{name}", source.0))))
    }

    pub fn is_ready(&self, machine: MachineId) -> CExpr {
        let is_over = |(field, ty): (&str, CType)| {
            CExpr::field(Record::Now, field).compare("==", self.layout.literal(0, ty))
        };
        all(self.layout.wait(machine).map(is_over))
    }

    /// A guard in which a predicate that has no value is false, as it is in an assumption.
    pub fn two_valued(&mut self, guard: &Guard) -> CExpr {
        let mut operands =
            Vec::from_iter(guard.operands().iter().map(|operand| self.two_valued(operand)));
        let parity = |operands: Vec<CExpr>| {
            any(operands.into_iter().reduce(|left, right| left.compare("!=", right)))
        };
        match guard {
            Formula::Atom(Atom::Signal(signal)) => self.is_present(*signal),
            Formula::Atom(Atom::At(machine, node)) => {
                self.layout.present_node(*machine).compare("==", self.layout.node(*machine, *node))
            }
            Formula::Atom(Atom::Ready(machine)) => self.is_ready(*machine),
            Formula::Atom(Atom::Data(position)) => match self.predicate(*position) {
                Predicate::Total(test) => test,
                Predicate::Partial(call) => {
                    self.constant("truth", "test", call).compare("==", CExpr::leaf("YES"))
                }
            },
            Formula::Apply(Operator::Not, _) => not(operands.remove(0)),
            Formula::Apply(Operator::And, _) => all(operands),
            Formula::Apply(Operator::Implies, _) => {
                any([not(operands.remove(0)), operands.remove(0)])
            }
            Formula::Apply(Operator::Xor, _) => parity(operands),
            Formula::Apply(Operator::Iff, _) => not(parity(operands)),
            _ => any(operands),
        }
    }

    /// The guard of an edge, which is a fault if it depends on a predicate that has no value.
    pub fn edge_guard(&mut self, guard: &Guard) -> CExpr {
        if !self.may_lack_value(guard) {
            return self.two_valued(guard);
        }
        let truth = self.three_valued(guard);
        self.constant("bool", "enabled", Access::Write.call("decided", vec![truth]))
    }

    fn may_lack_value(&mut self, guard: &Guard) -> bool {
        guard.atoms().any(|atom| matches!(*atom, Atom::Data(position) if matches!(self.predicate(position), Predicate::Partial(_))))
    }

    fn three_valued(&mut self, guard: &Guard) -> CExpr {
        if !self.may_lack_value(guard) {
            return helper("known", vec![self.two_valued(guard)]);
        }
        let mut operands =
            Vec::from_iter(guard.operands().iter().map(|operand| self.three_valued(operand)));
        let negated = |operand: CExpr| helper("negated", vec![operand]);
        match guard {
            Formula::Atom(Atom::Data(position))
                if let Predicate::Partial(call) = self.predicate(*position) =>
            {
                self.constant("truth", "test", call)
            }
            Formula::Apply(Operator::Not, _) => negated(operands.remove(0)),
            Formula::Apply(Operator::Implies, _) => {
                helper("either", vec![negated(operands.remove(0)), operands.remove(0)])
            }
            Formula::Apply(Operator::Iff, _) => negated(folded("differ", operands)),
            Formula::Apply(Operator::And, _) => folded("both", operands),
            Formula::Apply(Operator::Or, _) => folded("either", operands),
            _ => folded("differ", operands),
        }
    }
}
