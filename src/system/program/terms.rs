//! The wires for a value of any type, and the operators on them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use crate::model::program::{Domain, Type};
use crate::model::value::{Function, Value};
use crate::system::bits::{constant, inverted, resized, sign};
use crate::system::integer::Integer;
use crate::system::{Circuit, Wire};

#[derive(Clone, Debug)]
pub enum Term {
    /// A word, or a truth value as one bit.
    Bits(Vec<Wire>),
    Listed(Rc<Listed>),
}

/// An integer or a symbol.
#[derive(Debug, Default)]
pub struct Listed {
    /// Where it is an integer, and which.
    pub integer: Option<(Wire, Integer)>,
    pub symbols: BTreeMap<Arc<str>, Wire>,
    /// For a variable, its values and the bits that number them. Two alike are compared bit by bit.
    code: Option<(Arc<[Value]>, Vec<Wire>)>,
}

impl Term {
    /// How many bits of its integer vary.
    pub fn integer_bits(&self) -> usize {
        let Term::Listed(listed) = self else { return 0 };
        listed.integer.as_ref().map_or(0, |own| own.1.bits.len())
    }

    pub fn truth(wire: Wire) -> Term {
        Term::Bits(vec![wire])
    }

    pub fn of_integer(integer: Integer) -> Term {
        Term::Listed(Rc::new(Listed { integer: Some((Wire::TRUE, integer)), ..Listed::default() }))
    }

    pub fn constant(value: &Value) -> Term {
        match value {
            Value::Truth(value) => Term::truth(Wire::constant(*value)),
            Value::Word(word, number) => Term::Bits(constant(number, word.width)),
            Value::Integer(number) => Term::of_integer(Integer::constant(number.clone())),
            Value::Symbol(name) => Term::Listed(Rc::new(Listed {
                symbols: [(name.clone(), Wire::TRUE)].into(),
                ..Listed::default()
            })),
        }
    }

    pub fn bits(&self) -> &[Wire] {
        if let Term::Bits(bits) = self { bits } else { &[] }
    }

    /// The number that it stands for, given its type.
    fn number(&self, ty: Type) -> Integer {
        match (self, ty) {
            (Term::Bits(bits), Type::Word(word)) if word.is_signed => Integer::signed(bits.clone()),
            (Term::Bits(bits), _) => Integer::unsigned(bits.clone()),
            (Term::Listed(listed), _) => listed
                .integer
                .as_ref()
                .map_or(Integer::constant(0.into()), |integer| integer.1.clone()),
        }
    }
}

impl Circuit {
    /// The value of a variable whose number is in `bits`.
    pub(super) fn decode(&mut self, domain: &Domain, bits: Vec<Wire>) -> Term {
        let values = match domain {
            Domain::Boolean | Domain::Word(_) => return Term::Bits(bits),
            Domain::Range(low, high) => {
                return Term::of_integer(Integer { low: low.clone(), bits, high: high.clone() });
            }
            Domain::Listed(values) => values,
        };
        let top_first: Vec<Wire> = bits.iter().rev().copied().collect();
        let (mut listed, mut numbers) = (Listed::default(), Vec::new());
        for (code, value) in values.iter().enumerate() {
            match value {
                Value::Symbol(name) => {
                    _ = listed
                        .symbols
                        .insert(name.clone(), self.select(&top_first, &[(code, Wire::TRUE)]))
                }
                other => numbers.push((code, other.number())),
            }
        }
        if let (Some(low), Some(high)) =
            (numbers.iter().map(|n| &n.1).min(), numbers.iter().map(|n| &n.1).max())
        {
            let mut table = |test: &dyn Fn(&num_bigint::BigInt) -> bool| {
                let cases: Vec<_> = numbers
                    .iter()
                    .map(|(code, number)| (*code, Wire::constant(test(number))))
                    .collect();
                self.select(&top_first, &cases)
            };
            let bits = (0..(high - low).bits())
                .map(|bit| table(&|number| (number - low).bit(bit)))
                .collect();
            let is_integer = if listed.symbols.is_empty() { Wire::TRUE } else { table(&|_| true) };
            listed.integer =
                Some((is_integer, Integer { low: low.clone(), bits, high: high.clone() }));
        }
        Term::Listed(Rc::new(Listed { code: Some((values.clone(), bits)), ..listed }))
    }

    pub(super) fn terms_equal(&mut self, a: &Term, b: &Term) -> Wire {
        let (Term::Listed(a), Term::Listed(b)) = (a, b) else {
            return self.are_equal(a.bits(), b.bits());
        };
        if let (Some((values, own)), Some((same, other))) = (&a.code, &b.code)
            && (Arc::ptr_eq(values, same) || values == same)
        {
            return self.are_equal(own, other);
        }
        let (few, many) = if a.symbols.len() <= b.symbols.len() { (a, b) } else { (b, a) };
        let mut ways: Vec<Wire> = few
            .symbols
            .iter()
            .filter_map(|(name, &own)| Some(self.and(own, *many.symbols.get(name)?)))
            .collect();
        if let (Some((a_is, a)), Some((b_is, b))) = (&a.integer, &b.integer) {
            let equal = self.integers_equal(a, b);
            ways.push(self.all([*a_is, *b_is, equal]));
        }
        self.any(ways)
    }

    pub(super) fn term_within(
        &mut self,
        term: &Term,
        low: &num_bigint::BigInt,
        high: &num_bigint::BigInt,
    ) -> Wire {
        let Term::Listed(listed) = term else { return Wire::FALSE };
        listed.integer.as_ref().map_or(Wire::FALSE, |(is_integer, integer)| {
            let within = self.integer_within(integer, low, high);
            self.and(*is_integer, within)
        })
    }

    pub(super) fn term_in_domain(&mut self, term: &Term, domain: &Domain) -> Wire {
        match (term, domain) {
            (_, Domain::Range(low, high)) => self.term_within(term, low, high),
            (Term::Listed(listed), Domain::Listed(values)) => {
                let known = std::cell::LazyCell::new(|| {
                    values.iter().collect::<rustc_hash::FxHashSet<_>>()
                });
                let is_stranger = |name: &Arc<str>| !known.contains(&Value::Symbol(name.clone()));
                let is_same = listed.code.as_ref().is_some_and(|code| code.0 == *values);
                let mut strays: Vec<Wire> = listed
                    .symbols
                    .iter()
                    .filter(|symbol| !is_same && is_stranger(symbol.0))
                    .map(|symbol| *symbol.1)
                    .collect();
                if let Some((is_integer, integer)) = listed.integer.as_ref().filter(|_| !is_same) {
                    let numbers = values.iter().filter(|value| matches!(value, Value::Integer(_)));
                    let misses: Vec<Wire> = numbers
                        .map(|value| {
                            !self.integers_equal(integer, &Integer::constant(value.number()))
                        })
                        .collect();
                    strays.push(self.all(misses.into_iter().chain([*is_integer])));
                }
                !self.any(strays)
            }
            _ => Wire::TRUE,
        }
    }

    /// The term of the first arm whose condition holds, else that of the last.
    pub(super) fn choose_term(&mut self, arms: &[(Wire, Term)]) -> Term {
        if let [(_, only)] = arms {
            return only.clone();
        }
        // Halving keeps a table of n symbols at n log n gates.
        let (first, second) = arms.split_at(arms.len() / 2);
        let test = self.any(first.iter().map(|arm| arm.0));
        let (then, otherwise) = match (self.choose_term(first), self.choose_term(second)) {
            (Term::Listed(then), Term::Listed(otherwise)) => (then, otherwise),
            (then, otherwise) => {
                return Term::Bits(self.choose_bits(test, then.bits(), otherwise.bits()));
            }
        };
        let mut chosen = Listed::default();
        for name in then.symbols.keys().chain(otherwise.symbols.keys()) {
            let [a, b] = [&then, &otherwise]
                .map(|side| side.symbols.get(name).copied().unwrap_or(Wire::FALSE));
            chosen.symbols.insert(name.clone(), self.choose(test, a, b));
        }
        chosen.integer = match (&then.integer, &otherwise.integer) {
            (Some((a_is, a)), Some((b_is, b))) => {
                Some((self.choose(test, *a_is, *b_is), self.choose_integer(test, a, b)))
            }
            (Some((is_integer, only)), None) => Some((self.and(test, *is_integer), only.clone())),
            (None, Some((is_integer, only))) => Some((self.and(!test, *is_integer), only.clone())),
            (None, None) => None,
        };
        Term::Listed(Rc::new(chosen))
    }

    /// The result, and where there is none.
    pub(super) fn apply(&mut self, function: Function, operands: &[(Term, Type)]) -> (Term, Wire) {
        let ((first, ty), (last, last_type)) = (&operands[0], &operands[operands.len() - 1]);
        let (a, b) = (first.bits(), last.bits());
        let is_signed = matches!(ty, Type::Word(word) if word.is_signed);
        let fill = if is_signed { sign(a) } else { Wire::FALSE };
        let column = |bit: usize| operands.iter().map(move |operand| operand.0.bits()[bit]);
        let mut fails = Wire::FALSE;
        let bits = match function {
            Function::Equal => vec![self.terms_equal(first, last)],
            Function::Less => vec![self.integer_less(&first.number(*ty), &last.number(*ty))],
            Function::IsNonzero => {
                vec![!self.integers_equal(&first.number(*ty), &Integer::constant(0.into()))]
            }
            Function::Count => {
                let numbers: Vec<Integer> =
                    operands.iter().map(|(term, ty)| term.number(*ty)).collect();
                return (Term::of_integer(self.integer_sum(&numbers)), fails);
            }
            _ if *ty == Type::Integer => {
                return self.apply_to_integers(function, first.number(*ty), last.number(*ty));
            }
            Function::Not => inverted(a),
            Function::And => (0..a.len()).map(|bit| self.all(column(bit))).collect(),
            Function::Or => (0..a.len()).map(|bit| self.any(column(bit))).collect(),
            Function::Xor => a.iter().zip(b).map(|(&a, &b)| self.xor(a, b)).collect(),
            Function::Negate => self.negative_if(Wire::TRUE, a),
            Function::Add => self.sum(a, b),
            Function::Subtract => self.difference(a, b),
            Function::Multiply => self.product(a, b),
            Function::Divide | Function::Remainder => {
                fails = !self.any(b.iter().copied());
                let [quotient, remainder] = self.divide(a, b, is_signed);
                if function == Function::Divide { quotient } else { remainder }
            }
            Function::ShiftLeft | Function::ShiftRight => {
                let amount = last.number(*last_type);
                fails = !self.integer_within(&amount, &0.into(), &a.len().into());
                let amount = self.above(&amount, &0.into(), a.len().ilog2() as usize + 1);
                let reversed = |bits: &[Wire]| bits.iter().rev().copied().collect::<Vec<_>>();
                if function == Function::ShiftRight {
                    self.shift_down(a, &amount, fill)
                } else {
                    reversed(&self.shift_down(&reversed(a), &amount, Wire::FALSE))
                }
            }
            Function::Concatenate => [b, a].concat(),
            Function::Slice(high, low) => a[low..=high].to_vec(),
            Function::Resize(width) if is_signed => {
                resized(&a[..a.len().min(width) - 1], width, fill)
            }
            Function::Resize(width) => resized(a, width, fill),
            Function::Cast(_) => a.to_vec(),
        };
        (Term::Bits(bits), fails)
    }

    fn apply_to_integers(&mut self, function: Function, a: Integer, b: Integer) -> (Term, Wire) {
        let mut fails = Wire::FALSE;
        let result = match function {
            Function::Negate => a.negated(),
            Function::Add => self.integer_sum(&[a, b]),
            Function::Subtract => self.integer_sum(&[a, b.negated()]),
            Function::Multiply => self.integer_product(&a, &b),
            _ => {
                fails = self.integers_equal(&b, &Integer::constant(0.into()));
                let [quotient, remainder] = self.integer_division(&a, &b);
                if function == Function::Divide { quotient } else { remainder }
            }
        };
        (Term::of_integer(result), fails)
    }
}
