//! Translates guards. They keep the structure and the names that they have in the model, so that
//! the C can be read beside it.
//!
//! A guard with a predicate that may fault is evaluated in Kleene's three-valued logic, as in the
//! reference semantics. Every other guard is a plain Boolean expression.

use super::function::CFunction;
use super::runtime::Helper;
use super::syntax::{CExpr, CExprKind, CStatement, Callee, Precedence, Record};
use super::translator::CTranslator;
use crate::model::{Atom, Formula, Guard, Operator};

impl CTranslator<'_> {
    fn predicate(&mut self, index: usize) -> &CExpr {
        if !self.predicates.contains_key(&index) {
            let (mut body, (code, source_text)) =
                (self.new_body(), &self.model.extension.predicates[index]);
            body.reads_from = Record::Now;
            let mut test = body.test(code);
            if test.may_fault {
                let name = self.globals.fresh(&format!("test_{index}"));
                let fault = CExpr::field(Record::Work, "fault");
                let truth = CExpr::helper(Helper::TruthOf, [CExpr::leaf("before"), test]);
                let before = self.symbols.prefixed("const $p_fault before");
                let statements = vec![
                    CStatement::Declare(before, Some(fault.clone())),
                    CStatement::assign(fault, self.symbols.fault("OK")),
                    CStatement::Return(Some(truth)),
                ];
                let function = CFunction::internal("truth", &name, &[], statements);
                self.definitions.push(function.with_comment(source_text));
                test = CExpr::call_with_work(Callee::Generated(name), []);
            }
            self.predicates.insert(index, test);
        }
        &self.predicates[&index]
    }

    /// A guard in which a predicate that has no value is false, as it is in an assumption.
    pub fn two_valued(&mut self, guard: &Guard) -> CExpr {
        let mut operands: Vec<CExpr> =
            guard.operands().iter().map(|operand| self.two_valued(operand)).collect();
        match guard {
            Formula::Atom(Atom::Signal(id)) => {
                CExpr::field(Record::Signals, &self.symbols.signals[id.index()])
            }
            Formula::Atom(Atom::At(id, node)) => {
                let machine = &self.symbols.machines[id.index()];
                let node = CExpr::leaf(&machine.nodes[node.index()]);
                CExpr::field(Record::Now, &machine.field).compare("==", node)
            }
            Formula::Atom(Atom::Ready(id)) => match &self.symbols.machines[id.index()].delay {
                Some(delay) => CExpr::field(Record::Now, delay).compare("==", CExpr::leaf(0)),
                None => CExpr::leaf(true),
            },
            Formula::Atom(Atom::Data(index)) => match self.predicate(*index).clone() {
                truth if truth.may_fault => truth.compare("==", CExpr::leaf("YES")),
                test => test,
            },
            Formula::Apply(Operator::Not, _) => operands.remove(0).negated(),
            Formula::Apply(Operator::And, _) => CExpr::all(operands),
            Formula::Apply(Operator::Implies, _) => {
                CExpr::any([operands.remove(0).negated(), operands.remove(0)])
            }
            Formula::Apply(operator @ (Operator::Xor | Operator::Iff), _) if operands.len() > 1 => {
                let sum = CExpr::infix("+", Precedence::Sum, operands);
                let parity = CExpr::infix("%", Precedence::Product, [sum, CExpr::leaf(2)]);
                parity.compare("==", CExpr::leaf(u8::from(*operator == Operator::Xor)))
            }
            _ => CExpr::any(operands),
        }
    }

    /// The guard of an edge, which is a fault if it depends on a predicate that has no value.
    pub fn edge_guard(&mut self, guard: &Guard) -> CExpr {
        if self.may_lack_value(guard) {
            CExpr::helper(Helper::Decided, [self.three_valued(guard)])
        } else {
            self.two_valued(guard)
        }
    }

    fn may_lack_value(&mut self, guard: &Guard) -> bool {
        guard
            .atoms()
            .any(|atom| matches!(*atom, Atom::Data(index) if self.predicate(index).may_fault))
    }

    /// An expression of the runtime's type `truth`.
    fn three_valued(&mut self, guard: &Guard) -> CExpr {
        if !self.may_lack_value(guard) {
            let operands = [self.two_valued(guard), CExpr::leaf("YES"), CExpr::leaf("NO")];
            return CExpr::new(CExprKind::Conditional, operands);
        }
        let mut operands: Vec<CExpr> =
            guard.operands().iter().map(|operand| self.three_valued(operand)).collect();
        let negated = |operand| CExpr::helper(Helper::Negated, [operand]);
        match guard {
            Formula::Atom(Atom::Data(index)) => self.predicate(*index).clone(),
            Formula::Apply(Operator::Not, _) => negated(operands.remove(0)),
            Formula::Apply(Operator::Implies, _) => {
                CExpr::helper(Helper::Either, [negated(operands.remove(0)), operands.remove(0)])
            }
            Formula::Apply(Operator::Iff, _) => negated(folded(Helper::Differ, operands)),
            Formula::Apply(Operator::And, _) => folded(Helper::Both, operands),
            Formula::Apply(Operator::Or, _) => folded(Helper::Either, operands),
            _ => folded(Helper::Differ, operands),
        }
    }
}

/// Joins one or more operands by an associative helper. The calls nest only to logarithmic depth.
fn folded(helper: Helper, mut operands: Vec<CExpr>) -> CExpr {
    if operands.len() == 1 {
        return operands.remove(0);
    }
    let right = operands.split_off(operands.len().div_ceil(2));
    CExpr::helper(helper, [folded(helper, operands), folded(helper, right)])
}
