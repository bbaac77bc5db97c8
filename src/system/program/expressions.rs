//! Lowers a program's expressions. A set is never built: only questions about its members are.

use num_bigint::BigInt;
use rustc_hash::FxHashMap;

use super::terms::Term;
use crate::base::limits::deeper;
use crate::model::program::{Domain, ExprId, Op, Program, Type, VariableId};
use crate::model::value::{Function, Value};
use crate::system::{Circuit, Wire};

/// The gates of a product grow with the square of this.
const MOST_PRODUCT_BITS: usize = 512;

/// The state that an expression is read in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Time {
    Now,
    Next,
}

/// One way for a set, or a `case`, to yield its values.
enum Choice<'p> {
    One(Term),
    Range(&'p BigInt, &'p BigInt),
}

pub struct Lowering<'p> {
    program: &'p Program,
    pub circuit: Circuit,
    /// By variable and time, the least significant first.
    pub bits: Vec<[Vec<Wire>; 2]>,
    /// Each with where it has no value.
    terms: FxHashMap<(ExprId, Time), (Term, Wire)>,
    variables: FxHashMap<(VariableId, Time), Term>,
    set_failures: FxHashMap<(ExprId, Time), Wire>,
    /// What was too large to be lowered. The circuit then means nothing.
    pub excess: Option<(crate::base::Span, String)>,
}

/// What is asked of each choice. Whether the answer is needed for `all` of them, or for any.
struct Quest<'q, 'p> {
    all: bool,
    ask: &'q dyn Fn(&mut Lowering<'p>, Choice<'p>) -> Wire,
    answers: FxHashMap<(ExprId, Time), Wire>,
}

impl<'p> Lowering<'p> {
    pub fn new(program: &'p Program, circuit: Circuit, bits: Vec<[Vec<Wire>; 2]>) -> Self {
        Lowering {
            program,
            circuit,
            bits,
            terms: FxHashMap::default(),
            variables: FxHashMap::default(),
            set_failures: FxHashMap::default(),
            excess: None,
        }
    }

    pub fn variable(&mut self, id: VariableId, time: Time) -> Term {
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

    fn term(&mut self, id: ExprId, time: Time) -> (Term, Wire) {
        if let Some(known) = self.terms.get(&(id, time)) {
            return known.clone();
        }
        let lowered = deeper(|| self.lower(id, time));
        self.terms.insert((id, time), lowered.clone());
        lowered
    }

    fn lower(&mut self, id: ExprId, time: Time) -> (Term, Wire) {
        let exprs = &self.program.exprs;
        let (expr, operands) = (&exprs[id], &exprs[id].operands);
        match &expr.op {
            Op::Constant(value) => (Term::constant(value), Wire::FALSE),
            Op::Variable(variable) => (self.variable(*variable, time), Wire::FALSE),
            Op::Next => self.term(operands[0], Time::Next),
            Op::Case(_) => {
                let arms: Vec<(Wire, Term)> = operands
                    .chunks(2)
                    .map(|arm| (self.truth(arm[0], time), self.term(arm[1], time).0))
                    .collect();
                (self.circuit.choose_term(&arms), self.fails(id, time))
            }
            Op::In => {
                let is_member =
                    |this: &mut Self, choice: Choice<'p>| this.has(operands[1], time, choice);
                let (holds, failures) = (
                    self.ask(operands[0], time, true, &is_member),
                    [0, 1].map(|side| self.fails(operands[side], time)),
                );
                (Term::truth(holds), self.circuit.any(failures))
            }
            Op::Apply(function) => {
                let (terms, failures): (Vec<Term>, Vec<Wire>) =
                    operands.iter().map(|&operand| self.term(operand, time)).unzip();
                let typed: Vec<(Term, Type)> = terms
                    .into_iter()
                    .zip(operands.iter().map(|&operand| exprs[operand].ty))
                    .collect();
                let widths = typed.iter().map(|own| own.0.integer_bits());
                if *function == Function::Multiply
                    && widths.clone().all(|own| own > 0)
                    && widths.sum::<usize>() > MOST_PRODUCT_BITS
                {
                    let why = format!(
                        "this product of integers can have more than {MOST_PRODUCT_BITS} bits"
                    );
                    self.excess.get_or_insert((expr.span, why));
                    return (typed[0].0.clone(), Wire::FALSE);
                }
                let (result, own_failure) = self.circuit.apply(*function, &typed);
                let mut fails = self.circuit.any(failures.iter().copied().chain([own_failure]));
                if fails != Wire::FALSE
                    && expr.ty == Type::Boolean
                    && matches!(function, Function::And | Function::Or)
                {
                    let decides = |((term, _), &fails): (&(Term, Type), &Wire)| {
                        self.circuit
                            .and(!fails, term.bits()[0].negated_if(*function == Function::And))
                    };
                    let deciding: Vec<Wire> = typed.iter().zip(&failures).map(decides).collect();
                    let is_decided = self.circuit.any(deciding);
                    fails = self.circuit.and(fails, !is_decided);
                }
                (result, fails)
            }
            Op::Union | Op::Range(..) => {
                unreachable!("the reader allows a set only where its members are asked for")
            }
        }
    }

    /// Where an expression of any kind has no value.
    pub fn fails(&mut self, id: ExprId, time: Time) -> Wire {
        if let Some(&known) = self.set_failures.get(&(id, time)) {
            return known;
        }
        let expr = &self.program.exprs[id];
        let fails = deeper(|| match expr.op {
            Op::Range(..) => Wire::FALSE,
            Op::Next => self.fails(expr.operands[0], Time::Next),
            Op::Union => {
                let failures: Vec<Wire> =
                    expr.operands.iter().map(|&member| self.fails(member, time)).collect();
                self.circuit.any(failures)
            }
            Op::Case(_) => expr.operands.chunks(2).rev().fold(Wire::TRUE, |later, arm| {
                let ((condition, undecided), own) =
                    (self.term(arm[0], time), self.fails(arm[1], time));
                let chosen = self.circuit.choose(condition.bits()[0], own, later);
                self.circuit.or(undecided, chosen)
            }),
            _ => self.term(id, time).1,
        });
        self.set_failures.insert((id, time), fails);
        fails
    }

    /// Where `value` is one of the values of `set`.
    pub fn contains(&mut self, set: ExprId, time: Time, value: Term) -> Wire {
        self.has(set, time, Choice::One(value))
    }

    fn has(&mut self, set: ExprId, time: Time, wanted: Choice<'p>) -> Wire {
        match wanted {
            Choice::One(value) => self.ask(set, time, false, &|this, choice| match choice {
                Choice::One(member) => this.circuit.terms_equal(&value, &member),
                Choice::Range(low, high) => this.circuit.term_within(&value, low, high),
            }),
            Choice::Range(low, high) => {
                // The first number that the set lacks is the lowest, or follows one that it has.
                let lacks = |this: &mut Self, number: Term| {
                    let (is_inside, is_member) = (
                        this.circuit.term_within(&number, low, high),
                        this.contains(set, time, number),
                    );
                    this.circuit.and(is_inside, !is_member)
                };
                let gap = self.ask(set, time, false, &|this, choice| match choice {
                    Choice::One(Term::Listed(ref member))
                        if let Some((_, integer)) = &member.integer =>
                    {
                        let next = this.circuit.integer_sum(&[
                            integer.clone(),
                            crate::system::integer::Integer::constant(1.into()),
                        ]);
                        lacks(this, Term::of_integer(next))
                    }
                    Choice::One(_) => Wire::FALSE,
                    Choice::Range(_, end) => lacks(this, Term::constant(&Value::Integer(end + 1))),
                });
                let at_the_start = lacks(self, Term::constant(&Value::Integer(low.clone())));
                self.circuit.and(!gap, !at_the_start)
            }
        }
    }

    /// Where all values of an expression lie in `domain`.
    pub fn fits(&mut self, id: ExprId, domain: &Domain) -> Wire {
        if matches!(domain, Domain::Boolean | Domain::Word(_)) {
            return Wire::TRUE;
        }
        self.ask(id, Time::Now, true, &|this, choice| match choice {
            Choice::One(term) => this.circuit.term_in_domain(&term, domain),
            Choice::Range(low, high) => Wire::constant(domain.covers(low, high)),
        })
    }

    fn ask(
        &mut self,
        id: ExprId,
        time: Time,
        all: bool,
        ask: &dyn Fn(&mut Self, Choice<'p>) -> Wire,
    ) -> Wire {
        self.answer(id, time, &mut Quest { all, ask, answers: FxHashMap::default() })
    }

    fn answer(&mut self, id: ExprId, time: Time, quest: &mut Quest<'_, 'p>) -> Wire {
        let expr = &self.program.exprs[id];
        if let Some(&known) = quest.answers.get(&(id, time)) {
            return known;
        }
        let answer = deeper(|| match &expr.op {
            Op::Range(low, high) => (quest.ask)(self, Choice::Range(low, high)),
            Op::Next if expr.is_set => self.answer(expr.operands[0], Time::Next, quest),
            Op::Union => {
                let answers: Vec<Wire> =
                    expr.operands.iter().map(|&member| self.answer(member, time, quest)).collect();
                if quest.all { self.circuit.all(answers) } else { self.circuit.any(answers) }
            }
            // Asking each arm spares the adders and tables that one merged value would need.
            Op::Case(_) if expr.is_set || expr.ty != Type::Boolean => {
                let arms: Vec<(Wire, Term)> = expr
                    .operands
                    .chunks(2)
                    .map(|arm| {
                        (self.truth(arm[0], time), Term::truth(self.answer(arm[1], time, quest)))
                    })
                    .collect();
                self.circuit.choose_term(&arms).bits()[0]
            }
            _ => {
                let term = self.term(id, time).0;
                (quest.ask)(self, Choice::One(term))
            }
        });
        quest.answers.insert((id, time), answer);
        answer
    }
}
