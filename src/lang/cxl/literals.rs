//! Compiles expressions whose values may be of any type: lists, records, casts and comparisons.

use super::code::Compiler;
use super::containers::are_equal;
use super::folding::{any, choose, compare, integer, negated, to_truth, unary};
use super::value::{Value, conforms, scalar_type};
use crate::base::nearest;
use crate::lang::syntax::code::{CodeForm, CodeTerm, Identifier, Number};
use crate::lang::syntax::{Range, binary_op};
use crate::model::Notation;
use crate::model::code::{Code, Op, Type, Word};
use crate::model::data_type::{DataType, Record};

impl Compiler<'_> {
    /// `expected` tells the enum of a bare name, and the type of a list. It is not enforced.
    pub fn value(&mut self, term: &CodeTerm, expected: Option<&DataType>) -> Option<Value> {
        let range = &term.range;
        crate::base::limits::deeper(|| {
            match &term.form {
            CodeForm::Name(..) | CodeForm::Select(..) => {
                let place = self.place(term, expected)?;
                self.read(&place)
            }
            CodeForm::Call(name, arguments) => self.call(term, name, arguments),
            CodeForm::Cast(name, operand) => {
                let alone = CodeTerm { range: name.range.clone(), form: CodeForm::Name(name.clone(), Vec::new()) };
                if matches!(operand.form, CodeForm::Operator(..)) && self.names_data(&alone) {
                    return self.fail(&name.range, "this could be the type or the variable; leave out its parentheses");
                }
                let ty = self.type_named(&name.text, &name.range)?;
                self.cast(operand, ty, range)
            }
            CodeForm::Record(name, fields) => {
                let named = name.as_ref().map(|name| self.type_named(&name.text, &name.range));
                match named.unwrap_or(Some(expected.cloned().unwrap_or(DataType::BOOL)))? {
                    ref ty @ DataType::Record(ref record) => {
                        let known = fields.iter().filter(|(name, _)| record.fields.iter().any(|field| field.0 == name.text));
                        known.for_each(|(name, _)| self.note_member(ty, name));
                        Some(Value { ty: ty.clone(), leaves: self.record(record, fields, range)? })
                    }
                    _ => self.fail(range, "fields in braces make a record, and follow its name: `Point { x: 1, y: 2 }`"),
                }
            }
            CodeForm::List(items) => match expected.filter(|ty| ty.scalar().is_none()) {
                Some(ty) => Some(Value { ty: ty.clone(), leaves: self.list(ty, items, range)? }),
                None => self.fail(range, "a list is only assigned to, or compared with, an array, a queue, a set or a record"),
            },
            CodeForm::Operator(sign, operands) if sign == "?" => self.conditional(operands, expected, range),
            CodeForm::Number(_) | CodeForm::Operator(..) => self.term(term).map(Value::of),
        }
        })
        .or_else(|| self.given_up(term))
    }

    /// `term` as a value of `ty`. Ranges are not checked.
    pub fn typed(&mut self, term: &CodeTerm, ty: &DataType) -> Option<Value> {
        let value = self.value(term, Some(ty))?;
        self.coerced(value, ty, &term.range)
    }

    pub fn coerced(&mut self, mut value: Value, ty: &DataType, range: &Range) -> Option<Value> {
        if !conforms(&value.ty, ty) {
            let help = || match (&value.ty, ty) {
                (DataType::Scalar(..), DataType::Enum(_)) => {
                    Some(format!("a number becomes such a value by a cast: `({ty}) n`"))
                }
                (DataType::Array(..), DataType::Scalar(..))
                | (DataType::Scalar(..), DataType::Array(..)) => {
                    Some("one element of an array needs an index".to_owned())
                }
                _ => None,
            };
            let message =
                format!("expected a value of type `{ty}`, found one of type `{}`", value.ty);
            self.evaluator.diagnostics.error_with_help(self.text.span_of(range), message, help);
            return None;
        }
        for (leaf, codes) in ty.leaves().iter().zip(&mut value.leaves) {
            *codes = codes
                .drain(..)
                .map(|code| self.converted(code, scalar_type(leaf)))
                .collect::<Option<_>>()?;
        }
        Some(Value { ty: ty.clone(), ..value })
    }

    /// A real is rounded towards 0, as in C. A value outside a range or an enum is a fault.
    pub fn cast(&mut self, operand: &CodeTerm, ty: DataType, range: &Range) -> Option<Value> {
        let Some((scalar, _)) = ty.scalar() else { return self.typed(operand, &ty) };
        let given = Code { site: self.site(range), ..self.term(operand)? };
        let code = match given {
            real if real.ty == Type::Real && scalar == Type::Int => {
                unary(Op::Truncate, real, Type::Int)
            }
            code if scalar == Type::Bool => to_truth(code),
            code => self.converted(code, scalar)?,
        };
        Some(Value { leaves: vec![vec![self.in_range(code, &ty)]], ty })
    }

    fn record(
        &mut self,
        record: &Record,
        fields: &[(Identifier, CodeTerm)],
        range: &Range,
    ) -> Option<Vec<Vec<Code>>> {
        let (mut values, mut is_right) = (vec![None; record.fields.len()], true);
        for (name, term) in fields {
            let Some(at) = record.fields.iter().position(|field| field.0 == name.text) else {
                self.evaluator.diagnostics.error_with_help(
                    self.text.span_of(&name.range),
                    format!("`{}` has no field `{}`", record.name, name.text),
                    || nearest(&name.text, record.fields.iter().map(|field| &field.0)),
                );
                is_right = false;
                continue;
            };
            if values[at].replace(self.typed(term, &record.fields[at].1)).is_some() {
                return self.fail(&name.range, format!("`{}` is given twice", name.text));
            }
        }
        if let Some(missing) = values.iter().position(Option::is_none).filter(|_| is_right) {
            return self
                .fail(range, format!("this lacks the field `{}`", record.fields[missing].0));
        }
        let values: Vec<Value> = values.into_iter().map(Option::flatten).collect::<Option<_>>()?;
        is_right.then(|| values.into_iter().flat_map(|value| value.leaves).collect())
    }

    /// The elements that an array is not given have their default value, as in C.
    fn list(&mut self, ty: &DataType, items: &[CodeTerm], range: &Range) -> Option<Vec<Vec<Code>>> {
        let (site, capacity) = (self.site(range), ty.capacity());
        let count = items.len();
        match ty {
            DataType::Record(record) if record.fields.len() == count => {
                let values: Vec<_> = items
                    .iter()
                    .zip(&record.fields)
                    .map(|(item, field)| self.typed(item, &field.1))
                    .collect();
                Some(
                    values
                        .into_iter()
                        .collect::<Option<Vec<Value>>>()?
                        .into_iter()
                        .flat_map(|value| value.leaves)
                        .collect(),
                )
            }
            DataType::Array(_, element) | DataType::Queue(_, element) if count <= capacity => {
                self.afford(super::types::scalars_of(ty), &integer(0, site))?;
                let mut leaves = Value::default_of(ty, site).leaves;
                let first = usize::from(matches!(ty, DataType::Queue(..)));
                leaves[..first].fill(vec![integer(count as Word, site)]);
                let values: Vec<_> = items.iter().map(|item| self.typed(item, element)).collect();
                for (position, value) in values.into_iter().enumerate() {
                    for (leaf, codes) in leaves[first..].iter_mut().zip(value?.leaves) {
                        leaf[position * codes.len()..][..codes.len()].clone_from_slice(&codes);
                    }
                }
                Some(leaves)
            }
            DataType::Set(member) => {
                let mut numbers = Vec::new();
                for item in items {
                    let value = self.pure(|compiler| compiler.typed(item, member), site)?;
                    if self.is_of_type(&value, member).constant() == Some(0) {
                        return self.fail(&item.range, format!("this is no value of `{member}`"));
                    }
                    numbers.push(self.member_number(value, member));
                    self.afford(capacity, &numbers[numbers.len() - 1])?;
                }
                let is_listed = |at: usize| {
                    let is_it = |number: &Code| {
                        compare(Op::Equal, number.clone(), integer(at as Word, site), site)
                    };
                    any(numbers.iter().map(is_it).collect(), site)
                };
                Some(vec![(0..capacity).map(is_listed).collect()])
            }
            DataType::Record(record) => self.fail(
                range,
                format!("`{ty}` has {} fields, and this lists {count}", record.fields.len()),
            ),
            _ => self.fail(
                range,
                format!("`{ty}` has room for {capacity} elements, and this lists {count}"),
            ),
        }
    }

    /// Compiles two operands of one type. One that cannot tell its own type takes the other's.
    fn pair(&mut self, [a, b]: [&CodeTerm; 2], expected: Option<&DataType>) -> Option<[Value; 2]> {
        let needs_type = |term: &CodeTerm| match &term.form {
            CodeForm::Name(name, selectors) => {
                selectors.is_empty() && self.evaluator.enum_values.contains_key(&name.text)
            }
            form => matches!(form, CodeForm::List(_) | CodeForm::Record(None, _)),
        };
        let is_swapped = needs_type(a) && !needs_type(b);
        let [first, second] = if is_swapped { [b, a] } else { [a, b] };
        let first = self.value(first, expected);
        if first.is_none() && matches!(second.form, CodeForm::List(_) | CodeForm::Record(None, _)) {
            return None;
        }
        let second = self.value(second, expected.or(first.as_ref().map(|first| &first.ty)));
        Some(if is_swapped { [second?, first?] } else { [first?, second?] })
    }

    fn mismatch<T>(&mut self, [a, b]: [&Value; 2], range: &Range) -> Option<T> {
        self.fail(range, format!("the types `{}` and `{}` do not go together", a.ty, b.ty))
    }

    /// C reads `0 <= x <= 2` and `!x == 2` otherwise than people mean them.
    fn check_grouping(&mut self, op: Op, operands: &[CodeTerm], range: &Range) -> Option<()> {
        let CodeForm::Operator(sign, inner) = &operands[0].form else { return Some(()) };
        let orders = |op: Op| op.is_comparison() && !matches!(op, Op::Equal | Op::Unequal);
        let start = operands[0].range.start;
        let is_chained =
            orders(op) && binary_op(sign).is_some_and(orders) && inner[0].range.start == start;
        let negates_a_number = sign == "!"
            && self.text.value[start..].starts_with('!')
            && (orders(op) || matches!(operands[1].form, CodeForm::Number(Number::Int(2..))));
        let message = match (is_chained, negates_a_number) {
            (true, _) => {
                "this compares a truth with a number; for a range, join two comparisons by `&&`"
            }
            (_, true) => {
                "`!` applies only to the operand after it; write `!(a < b)` for the comparison"
            }
            _ => return Some(()),
        };
        match self.data.notation {
            Notation::Csm => self.fail(range, message),
            Notation::Cxl => {
                self.evaluator.diagnostics.warning(self.text.span_of(range), message);
                Some(())
            }
        }
    }

    pub fn comparison(&mut self, op: Op, operands: &[CodeTerm], range: &Range) -> Option<Code> {
        self.check_grouping(op, operands, range)?;
        let ([mut a, mut b], site) =
            (self.pair([&operands[0], &operands[1]], None)?, self.site(range));
        if !conforms(&a.ty, &b.ty) && !conforms(&b.ty, &a.ty) {
            return self.mismatch([&a, &b], range);
        }
        match (a.ty.scalar(), op) {
            (Some(_), _) => Some(compare(op, a.leaves[0].pop()?, b.leaves[0].pop()?, site)),
            (None, Op::Equal) => Some(are_equal(a, b, site)),
            (None, Op::Unequal) => Some(negated(are_equal(a, b, site))),
            _ => self.fail(
                range,
                format!("values of type `{}` are compared only by `==` and `!=`", a.ty),
            ),
        }
    }

    fn conditional(
        &mut self,
        operands: &[CodeTerm],
        expected: Option<&DataType>,
        range: &Range,
    ) -> Option<Value> {
        let site = self.site(range);
        let test = self.with_effect(|compiler| compiler.condition(&operands[0]));
        let ([mut then, mut otherwise], (test, has_effect)) =
            (self.pair([&operands[1], &operands[2]], expected)?, test?);
        let is_enum = |value: &Value| matches!(value.ty, DataType::Enum(_));
        if then.ty.scalar().and(otherwise.ty.scalar()).is_some()
            && !(is_enum(&then) && is_enum(&otherwise))
        {
            return Some(Value::of(choose(
                test,
                then.leaves[0].pop()?,
                otherwise.leaves[0].pop()?,
                site,
            )));
        } else if !conforms(&otherwise.ty, &then.ty) {
            return self.mismatch([&then, &otherwise], range);
        }
        self.refuse_effect(has_effect && !is_enum(&then), site)?;
        self.afford(then.scalars().count(), &test)?;
        let otherwise = self.coerced(otherwise, &then.ty, &operands[2].range)?;
        for (chosen, other) in
            then.leaves.iter_mut().flatten().zip(otherwise.leaves.into_iter().flatten())
        {
            *chosen = choose(test.clone(), chosen.clone(), other, site);
        }
        Some(then)
    }
}
