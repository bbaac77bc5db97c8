//! Represents an SMV value of any type as wires, and bit-blasts SMV's operators on such values.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use crate::model::program::{Domain, ExprType};
use crate::model::value::{Primitive, ProgramValue};
use crate::system::bits::{constant, inverted, resized, sign};
use crate::system::integer::Integer;
use crate::system::{Circuit, Wire};

#[derive(Clone, Debug)]
pub enum TermWires {
    /// A word, or a truth value as one bit.
    Bits(Vec<Wire>),
    Scalar(Rc<Scalar>),
}

/// An integer or a symbol. An enumeration such as `{0, 1, idle}` can be either.
#[derive(Debug, Default)]
pub struct Scalar {
    /// The condition that it is an integer, and its value in that case.
    pub integer: Option<(Wire, Integer)>,
    /// For each symbol that it can be, the condition that it is.
    pub symbols: BTreeMap<Arc<str>, Wire>,
    /// For an enumerated variable, its values and the bits that index them. Two variables with the
    /// same values are compared on those bits.
    code: Option<(Arc<[ProgramValue]>, Vec<Wire>)>,
}

impl TermWires {
    /// The width of its integer part, which is zero for a constant.
    pub fn integer_bits(&self) -> usize {
        let TermWires::Scalar(scalar) = self else { return 0 };
        scalar.integer.as_ref().map_or(0, |(_, integer)| integer.bits.len())
    }

    pub fn truth(wire: Wire) -> TermWires {
        TermWires::Bits(vec![wire])
    }

    pub fn of_integer(integer: Integer) -> TermWires {
        TermWires::Scalar(Rc::new(Scalar {
            integer: Some((Wire::TRUE, integer)),
            ..Scalar::default()
        }))
    }

    pub fn constant(value: &ProgramValue) -> TermWires {
        match value {
            ProgramValue::Truth(value) => TermWires::truth(Wire::constant(*value)),
            ProgramValue::Word(word, number) => TermWires::Bits(constant(number, word.width)),
            ProgramValue::Integer(number) => {
                TermWires::of_integer(Integer::constant(number.clone()))
            }
            ProgramValue::Symbol(name) => TermWires::Scalar(Rc::new(Scalar {
                symbols: [(name.clone(), Wire::TRUE)].into(),
                ..Scalar::default()
            })),
        }
    }

    pub fn bits(&self) -> &[Wire] {
        if let TermWires::Bits(bits) = self { bits } else { &[] }
    }

    /// The number that it stands for, given its type.
    fn number(&self, ty: ExprType) -> Integer {
        match (self, ty) {
            (TermWires::Bits(bits), ExprType::Word(word)) if word.is_signed => {
                Integer::signed(bits.clone())
            }
            (TermWires::Bits(bits), _) => Integer::unsigned(bits.clone()),
            (TermWires::Scalar(scalar), _) => scalar
                .integer
                .as_ref()
                .map_or(Integer::constant(0.into()), |(_, integer)| integer.clone()),
        }
    }
}

impl Circuit {
    /// The value of a variable of `domain` that is encoded in `bits`.
    pub(super) fn decode(&mut self, domain: &Domain, bits: Vec<Wire>) -> TermWires {
        let values = match domain {
            Domain::Boolean | Domain::Word(_) => return TermWires::Bits(bits),
            Domain::Range(low, high) => {
                return TermWires::of_integer(Integer {
                    low: low.clone(),
                    bits,
                    high: high.clone(),
                });
            }
            Domain::Listed(values) => values,
        };
        let top_first: Vec<Wire> = bits.iter().rev().copied().collect();
        let (mut scalar, mut numbers) = (Scalar::default(), Vec::new());
        for (code, value) in values.iter().enumerate() {
            match value {
                ProgramValue::Symbol(name) => {
                    _ = scalar
                        .symbols
                        .insert(name.clone(), self.select(&top_first, &[(code, Wire::TRUE)]))
                }
                other => numbers.push((code, other.number())),
            }
        }
        if let (Some(low), Some(high)) = (
            numbers.iter().map(|(_, number)| number).min(),
            numbers.iter().map(|(_, number)| number).max(),
        ) {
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
            let is_integer = if scalar.symbols.is_empty() { Wire::TRUE } else { table(&|_| true) };
            scalar.integer =
                Some((is_integer, Integer { low: low.clone(), bits, high: high.clone() }));
        }
        TermWires::Scalar(Rc::new(Scalar { code: Some((values.clone(), bits)), ..scalar }))
    }

    pub(super) fn terms_equal(&mut self, a: &TermWires, b: &TermWires) -> Wire {
        let (TermWires::Scalar(a), TermWires::Scalar(b)) = (a, b) else {
            return self.are_equal(a.bits(), b.bits());
        };
        if let (Some((a_values, a_bits)), Some((b_values, b_bits))) = (&a.code, &b.code)
            && (Arc::ptr_eq(a_values, b_values) || a_values == b_values)
        {
            return self.are_equal(a_bits, b_bits);
        }
        let (few, many) = if a.symbols.len() <= b.symbols.len() { (a, b) } else { (b, a) };
        let mut matches: Vec<Wire> = few
            .symbols
            .iter()
            .filter_map(|(name, &is_symbol)| Some(self.and(is_symbol, *many.symbols.get(name)?)))
            .collect();
        if let (Some((a_is, a)), Some((b_is, b))) = (&a.integer, &b.integer) {
            let equal = self.integers_equal(a, b);
            matches.push(self.all([*a_is, *b_is, equal]));
        }
        self.any(matches)
    }

    pub(super) fn term_within(
        &mut self,
        term: &TermWires,
        low: &num_bigint::BigInt,
        high: &num_bigint::BigInt,
    ) -> Wire {
        let TermWires::Scalar(scalar) = term else { return Wire::FALSE };
        scalar.integer.as_ref().map_or(Wire::FALSE, |(is_integer, integer)| {
            let within = self.integer_within(integer, low, high);
            self.and(*is_integer, within)
        })
    }

    pub(super) fn term_in_domain(&mut self, term: &TermWires, domain: &Domain) -> Wire {
        match (term, domain) {
            (_, Domain::Range(low, high)) => self.term_within(term, low, high),
            (TermWires::Scalar(scalar), Domain::Listed(values)) => {
                let known = std::cell::LazyCell::new(|| {
                    values.iter().collect::<rustc_hash::FxHashSet<_>>()
                });
                let is_outside =
                    |name: &Arc<str>| !known.contains(&ProgramValue::Symbol(name.clone()));
                let is_same = scalar.code.as_ref().is_some_and(|(declared, _)| declared == values);
                let mut violations: Vec<Wire> = scalar
                    .symbols
                    .iter()
                    .filter(|(name, _)| !is_same && is_outside(name))
                    .map(|(_, &is_symbol)| is_symbol)
                    .collect();
                if let Some((is_integer, integer)) = scalar.integer.as_ref().filter(|_| !is_same) {
                    let numbers =
                        values.iter().filter(|value| matches!(value, ProgramValue::Integer(_)));
                    let misses: Vec<Wire> = numbers
                        .map(|value| {
                            !self.integers_equal(integer, &Integer::constant(value.number()))
                        })
                        .collect();
                    violations.push(self.all(misses.into_iter().chain([*is_integer])));
                }
                !self.any(violations)
            }
            _ => Wire::TRUE,
        }
    }

    /// The term of the first arm whose condition holds, else that of the last.
    pub(super) fn choose_term(&mut self, arms: &[(Wire, TermWires)]) -> TermWires {
        if let [(_, only)] = arms {
            return only.clone();
        }
        // A balanced tree needs O(n log n) gates for n arms with different symbols; a chain needs O(n²).
        let (first, second) = arms.split_at(arms.len() / 2);
        let test = self.any(first.iter().map(|&(condition, _)| condition));
        let (then, otherwise) = match (self.choose_term(first), self.choose_term(second)) {
            (TermWires::Scalar(then), TermWires::Scalar(otherwise)) => (then, otherwise),
            (then, otherwise) => {
                return TermWires::Bits(self.choose_bits(test, then.bits(), otherwise.bits()));
            }
        };
        let mut chosen = Scalar::default();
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
        TermWires::Scalar(Rc::new(chosen))
    }

    /// The result, and the condition that it is undefined.
    pub(super) fn apply(
        &mut self,
        function: Primitive,
        operands: &[(TermWires, ExprType)],
    ) -> (TermWires, Wire) {
        let ((first, ty), (last, last_type)) = (&operands[0], &operands[operands.len() - 1]);
        let (a, b) = (first.bits(), last.bits());
        let is_signed = matches!(ty, ExprType::Word(word) if word.is_signed);
        let fill = if is_signed { sign(a) } else { Wire::FALSE };
        let column = |bit: usize| operands.iter().map(move |operand| operand.0.bits()[bit]);
        let mut fails = Wire::FALSE;
        let bits = match function {
            Primitive::Equal => vec![self.terms_equal(first, last)],
            Primitive::Less => vec![self.integer_less(&first.number(*ty), &last.number(*ty))],
            Primitive::IsNonzero => {
                vec![!self.integers_equal(&first.number(*ty), &Integer::constant(0.into()))]
            }
            Primitive::Count => {
                let numbers: Vec<Integer> =
                    operands.iter().map(|(term, ty)| term.number(*ty)).collect();
                return (TermWires::of_integer(self.integer_sum(&numbers)), fails);
            }
            _ if *ty == ExprType::Integer => {
                return self.apply_to_integers(function, first.number(*ty), last.number(*ty));
            }
            Primitive::Not => inverted(a),
            Primitive::And => (0..a.len()).map(|bit| self.all(column(bit))).collect(),
            Primitive::Or => (0..a.len()).map(|bit| self.any(column(bit))).collect(),
            Primitive::Xor => a.iter().zip(b).map(|(&a, &b)| self.xor(a, b)).collect(),
            Primitive::Negate => self.negative_if(Wire::TRUE, a),
            Primitive::Add => self.sum(a, b),
            Primitive::Subtract => self.difference(a, b),
            Primitive::Multiply => self.product(a, b),
            Primitive::Divide | Primitive::Remainder => {
                fails = !self.any(b.iter().copied());
                let [quotient, remainder] = self.divide(a, b, is_signed);
                if function == Primitive::Divide { quotient } else { remainder }
            }
            Primitive::ShiftLeft | Primitive::ShiftRight => {
                let amount = last.number(*last_type);
                fails = !self.integer_within(&amount, &0.into(), &a.len().into());
                let amount = self.offset_from(&amount, &0.into(), a.len().ilog2() as usize + 1);
                let reversed = |bits: &[Wire]| bits.iter().rev().copied().collect::<Vec<_>>();
                if function == Primitive::ShiftRight {
                    self.shift_down(a, &amount, fill)
                } else {
                    reversed(&self.shift_down(&reversed(a), &amount, Wire::FALSE))
                }
            }
            Primitive::Concatenate => [b, a].concat(),
            Primitive::Slice(high, low) => a[low..=high].to_vec(),
            Primitive::Resize(width) if is_signed => {
                resized(&a[..a.len().min(width) - 1], width, fill)
            }
            Primitive::Resize(width) => resized(a, width, fill),
            Primitive::Cast(_) => a.to_vec(),
        };
        (TermWires::Bits(bits), fails)
    }

    fn apply_to_integers(
        &mut self,
        function: Primitive,
        a: Integer,
        b: Integer,
    ) -> (TermWires, Wire) {
        let mut fails = Wire::FALSE;
        let result = match function {
            Primitive::Negate => a.negated(),
            Primitive::Add => self.integer_sum(&[a, b]),
            Primitive::Subtract => self.integer_sum(&[a, b.negated()]),
            Primitive::Multiply => self.integer_product(&a, &b),
            _ => {
                fails = self.integers_equal(&b, &Integer::constant(0.into()));
                let [quotient, remainder] = self.integer_division(&a, &b);
                if function == Primitive::Divide { quotient } else { remainder }
            }
        };
        (TermWires::of_integer(result), fails)
    }
}
