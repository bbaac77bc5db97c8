//! Lowers a program's expressions to wires, each with the condition under which it is undefined.
//!
//! A set expression is never built as a value. Membership and inclusion are instead pushed through
//! its unions and `case` arms, down to its single values and ranges.

use num_bigint::BigInt;
use rustc_hash::FxHashMap;

use super::terms::TermWires;
use crate::base::limits::deeper;
use crate::model::program::{Domain, ExprId, ExprOp, ExprType, Program, ProgramVariableId};
use crate::model::value::{Primitive, ProgramValue};
use crate::system::{Circuit, Wire};

/// The widest integer product that is lowered. A multiplier's size is quadratic in its width.
const MOST_PRODUCT_BITS: usize = 512;

/// The state that an expression is read in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Time {
    Now,
    Next,
}

/// A leaf of a set expression or of a `case`.
enum SetPart<'p> {
    Single(TermWires),
    Range(&'p BigInt, &'p BigInt),
}

pub struct ExpressionLowering<'p> {
    program: &'p Program,
    pub circuit: Circuit,
    /// By variable and time, the least significant first.
    pub bits: Vec<[Vec<Wire>; 2]>,
    /// Each lowered expression, with the condition that it is undefined.
    terms: FxHashMap<(ExprId, Time), (TermWires, Wire)>,
    variables: FxHashMap<(ProgramVariableId, Time), TermWires>,
    set_failures: FxHashMap<(ExprId, Time), Wire>,
    /// The first expression that was too large to lower. If there is one, the circuit is not valid.
    pub too_large: Option<(crate::base::Span, String)>,
}

/// A test on the parts of a set, memoised by subexpression.
struct SetQuery<'q, 'p> {
    /// The test must hold for all parts. Otherwise one is enough.
    all: bool,
    test: &'q dyn Fn(&mut ExpressionLowering<'p>, SetPart<'p>) -> Wire,
    answers: FxHashMap<(ExprId, Time), Wire>,
}

impl<'p> ExpressionLowering<'p> {
    pub fn new(program: &'p Program, circuit: Circuit, bits: Vec<[Vec<Wire>; 2]>) -> Self {
        ExpressionLowering {
            program,
            circuit,
            bits,
            terms: FxHashMap::default(),
            variables: FxHashMap::default(),
            set_failures: FxHashMap::default(),
            too_large: None,
        }
    }

    pub fn variable(&mut self, id: ProgramVariableId, time: Time) -> TermWires {
        if let Some(definition) = self.program.definition(id) {
            return self.term(definition, time).0;
        }
        let decode = || {
            self.circuit.decode(
                &self.program.variables[id].domain,
                self.bits[id.index()][time as usize].clone(),
            )
        };
        self.variables.entry((id, time)).or_insert_with(decode).clone()
    }

    pub fn truth(&mut self, id: ExprId, time: Time) -> Wire {
        self.term(id, time).0.bits()[0]
    }

    fn term(&mut self, id: ExprId, time: Time) -> (TermWires, Wire) {
        if let Some(known) = self.terms.get(&(id, time)) {
            return known.clone();
        }
        let lowered = deeper(|| self.lower(id, time));
        self.terms.insert((id, time), lowered.clone());
        lowered
    }

    fn lower(&mut self, id: ExprId, time: Time) -> (TermWires, Wire) {
        let exprs = &self.program.exprs;
        let (expr, operands) = (&exprs[id], &exprs[id].operands);
        match &expr.op {
            ExprOp::Constant(value) => (TermWires::constant(value), Wire::FALSE),
            ExprOp::Variable(variable) => (self.variable(*variable, time), Wire::FALSE),
            ExprOp::Next => self.term(operands[0], Time::Next),
            ExprOp::Case(_) => {
                let arms: Vec<(Wire, TermWires)> = operands
                    .chunks(2)
                    .map(|arm| (self.truth(arm[0], time), self.term(arm[1], time).0))
                    .collect();
                (self.circuit.choose_term(&arms), self.fails(id, time))
            }
            ExprOp::In => {
                let is_member = |lowering: &mut Self, part: SetPart<'p>| {
                    lowering.includes(operands[1], time, part)
                };
                let (holds, failures) = (
                    self.test_parts(operands[0], time, true, &is_member),
                    [0, 1].map(|side| self.fails(operands[side], time)),
                );
                (TermWires::truth(holds), self.circuit.any(failures))
            }
            ExprOp::Apply(function) => {
                let (terms, failures): (Vec<TermWires>, Vec<Wire>) =
                    operands.iter().map(|&operand| self.term(operand, time)).unzip();
                let typed: Vec<(TermWires, ExprType)> = terms
                    .into_iter()
                    .zip(operands.iter().map(|&operand| exprs[operand].ty))
                    .collect();
                let widths = typed.iter().map(|(term, _)| term.integer_bits());
                if *function == Primitive::Multiply
                    && widths.clone().all(|width| width > 0)
                    && widths.sum::<usize>() > MOST_PRODUCT_BITS
                {
                    let why = format!(
                        "this product of integers can have more than {MOST_PRODUCT_BITS} bits"
                    );
                    self.too_large.get_or_insert((expr.span, why));
                    return (typed[0].0.clone(), Wire::FALSE);
                }
                let (result, operator_fails) = self.circuit.apply(*function, &typed);
                let mut fails = self.circuit.any(failures.iter().copied().chain([operator_fails]));
                if fails != Wire::FALSE
                    && expr.ty == ExprType::Boolean
                    && matches!(function, Primitive::And | Primitive::Or)
                {
                    let decides = |((term, _), &fails): (&(TermWires, ExprType), &Wire)| {
                        self.circuit
                            .and(!fails, term.bits()[0].negated_if(*function == Primitive::And))
                    };
                    let deciding: Vec<Wire> = typed.iter().zip(&failures).map(decides).collect();
                    let is_decided = self.circuit.any(deciding);
                    fails = self.circuit.and(fails, !is_decided);
                }
                (result, fails)
            }
            ExprOp::Union | ExprOp::Range(..) => {
                unreachable!("the reader allows a set only where its members are asked for")
            }
        }
    }

    /// The condition that an expression, which may be a set, is undefined.
    pub fn fails(&mut self, id: ExprId, time: Time) -> Wire {
        if let Some(&known) = self.set_failures.get(&(id, time)) {
            return known;
        }
        let expr = &self.program.exprs[id];
        let fails = deeper(|| match expr.op {
            ExprOp::Range(..) => Wire::FALSE,
            ExprOp::Next => self.fails(expr.operands[0], Time::Next),
            ExprOp::Union => {
                let failures: Vec<Wire> =
                    expr.operands.iter().map(|&member| self.fails(member, time)).collect();
                self.circuit.any(failures)
            }
            ExprOp::Case(_) => expr.operands.chunks(2).rev().fold(Wire::TRUE, |later, arm| {
                let ((condition, undecided), arm_fails) =
                    (self.term(arm[0], time), self.fails(arm[1], time));
                let chosen = self.circuit.choose(condition.bits()[0], arm_fails, later);
                self.circuit.or(undecided, chosen)
            }),
            _ => self.term(id, time).1,
        });
        self.set_failures.insert((id, time), fails);
        fails
    }

    /// The condition that `value` is a member of `set`.
    pub fn contains(&mut self, set: ExprId, time: Time, value: TermWires) -> Wire {
        self.includes(set, time, SetPart::Single(value))
    }

    fn includes(&mut self, set: ExprId, time: Time, wanted: SetPart<'p>) -> Wire {
        match wanted {
            SetPart::Single(value) => {
                self.test_parts(set, time, false, &|lowering, part| match part {
                    SetPart::Single(member) => lowering.circuit.terms_equal(&value, &member),
                    SetPart::Range(low, high) => lowering.circuit.term_within(&value, low, high),
                })
            }
            SetPart::Range(low, high) => {
                // The least number of the range that is not in the set is either `low` or the
                // successor of a member, so only those need a test.
                let lacks = |lowering: &mut Self, number: TermWires| {
                    let (is_inside, is_member) = (
                        lowering.circuit.term_within(&number, low, high),
                        lowering.contains(set, time, number),
                    );
                    lowering.circuit.and(is_inside, !is_member)
                };
                let gap = self.test_parts(set, time, false, &|lowering, part| match part {
                    SetPart::Single(TermWires::Scalar(ref member))
                        if let Some((_, integer)) = &member.integer =>
                    {
                        let next = lowering.circuit.integer_sum(&[
                            integer.clone(),
                            crate::system::integer::Integer::constant(1.into()),
                        ]);
                        lacks(lowering, TermWires::of_integer(next))
                    }
                    SetPart::Single(_) => Wire::FALSE,
                    SetPart::Range(_, end) => {
                        lacks(lowering, TermWires::constant(&ProgramValue::Integer(end + 1)))
                    }
                });
                let at_the_start =
                    lacks(self, TermWires::constant(&ProgramValue::Integer(low.clone())));
                self.circuit.and(!gap, !at_the_start)
            }
        }
    }

    /// The condition that all values of an expression lie in `domain`.
    pub fn fits(&mut self, id: ExprId, domain: &Domain) -> Wire {
        if matches!(domain, Domain::Boolean | Domain::Word(_)) {
            return Wire::TRUE;
        }
        self.test_parts(id, Time::Now, true, &|lowering, part| match part {
            SetPart::Single(term) => lowering.circuit.term_in_domain(&term, domain),
            SetPart::Range(low, high) => Wire::constant(domain.covers(low, high)),
        })
    }

    fn test_parts(
        &mut self,
        id: ExprId,
        time: Time,
        all: bool,
        test: &dyn Fn(&mut Self, SetPart<'p>) -> Wire,
    ) -> Wire {
        self.evaluate_query(id, time, &mut SetQuery { all, test, answers: FxHashMap::default() })
    }

    fn evaluate_query(&mut self, id: ExprId, time: Time, query: &mut SetQuery<'_, 'p>) -> Wire {
        let expr = &self.program.exprs[id];
        if let Some(&known) = query.answers.get(&(id, time)) {
            return known;
        }
        let result = deeper(|| match &expr.op {
            ExprOp::Range(low, high) => (query.test)(self, SetPart::Range(low, high)),
            ExprOp::Next if expr.is_set => self.evaluate_query(expr.operands[0], Time::Next, query),
            ExprOp::Union => {
                let answers: Vec<Wire> = expr
                    .operands
                    .iter()
                    .map(|&member| self.evaluate_query(member, time, query))
                    .collect();
                if query.all { self.circuit.all(answers) } else { self.circuit.any(answers) }
            }
            // Testing each arm avoids the adders and tables needed to merge them into one value.
            ExprOp::Case(_) if expr.is_set || expr.ty != ExprType::Boolean => {
                let arms: Vec<(Wire, TermWires)> = expr
                    .operands
                    .chunks(2)
                    .map(|arm| {
                        (
                            self.truth(arm[0], time),
                            TermWires::truth(self.evaluate_query(arm[1], time, query)),
                        )
                    })
                    .collect();
                self.circuit.choose_term(&arms).bits()[0]
            }
            _ => {
                let term = self.term(id, time).0;
                (query.test)(self, SetPart::Single(term))
            }
        });
        query.answers.insert((id, time), result);
        result
    }
}
