//! Reads the terms of a symmetric net, and checks their sorts.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::budget::Budget;
use super::document::{Element, Refusal, Result};
use super::labels;
use super::sorts::{Class, Declarations, MOST_NESTING, Operator, Sort, cardinality};
use super::terms::{Component, Condition, Multiset, shifted};
use crate::base::Diagnostics;
use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;

/// What reading a term counts for, so that operators that use each other cannot expand without limit.
const STEPS_PER_TERM: u64 = 40;

/// The components of a colour, each with its class.
type Colour = Vec<(Component, Rc<Class>)>;

pub struct TermReader<'a, 'r> {
    pub declarations: &'r mut Declarations<'a>,
    pub budget: &'r mut Budget,
    pub diagnostics: &'r mut Diagnostics,
    /// The variables in the terms that have been read.
    pub variables: BTreeSet<usize>,
    pub depth: usize,
}

fn operands(term: Element<'_>) -> Result<Vec<Element<'_>>> {
    let operand = |child| match Element::name(child) {
        "subterm" => child.only_child(),
        _ => Ok(child),
    };
    term.children().map(operand).collect()
}

fn exactly<const N: usize>(term: Element<'_>) -> Result<[Element<'_>; N]> {
    let message =
        || format!("`<{}>` takes {}", term.name(), ["one subterm", "two subterms"][N - 1]);
    operands(term)?.try_into().map_err(|_| term.refusal(message()))
}

/// The operands of an associative operator, with those of the same operator inside it.
fn chained(term: Element<'_>) -> Result<Vec<Element<'_>>> {
    let (mut found, mut pending) = (Vec::new(), vec![term]);
    while let Some(next) = pending.pop() {
        match next.name() == term.name() {
            true => pending.extend(operands(next)?.into_iter().rev()),
            false => found.push(next),
        }
    }
    Ok(found)
}

fn wrong_sort(term: Element<'_>) -> Refusal {
    term.refusal("this term is not of the sort that is needed here")
}

impl<'a> TermReader<'a, '_> {
    /// Calls `read` with `term`, or with its definition if it names an operator.
    fn enter<T>(
        &mut self,
        term: Element<'a>,
        read: &dyn Fn(&mut Self, Element<'a>) -> Result<T>,
    ) -> Result<T> {
        checkpoint(size_of::<Multiset>());
        self.budget.spend(STEPS_PER_TERM)?;
        if self.depth > MOST_NESTING {
            return Err(term.refusal("this term is nested too deeply, or is defined by itself"));
        }
        self.depth += 1;
        let result = deeper(|| match self.definition(term)? {
            Some(definition) => self.enter(definition, read),
            None => read(self, term),
        });
        self.depth -= 1;
        result
    }

    fn definition(&self, term: Element<'a>) -> Result<Option<Element<'a>>> {
        if term.name() != "useroperator" {
            return Ok(None);
        } else if term.children().next().is_some() {
            return Err(term.unsupported("with arguments"));
        }
        let Operator::Defined(operator) = self.declarations.operator(term)? else {
            return Ok(None);
        };
        if operator.child("parameter").is_some_and(|list| list.children().next().is_some()) {
            return Err(operator.unsupported("with parameters"));
        }
        let body = operator.child("def").ok_or_else(|| operator.refusal("this needs a `<def>`"))?;
        body.only_child().map(Some)
    }

    pub fn multiset(&mut self, term: Element<'a>, sort: &[Rc<Class>]) -> Result<Multiset> {
        let (multiset, width) = self.leading_multiset(term, sort)?;
        if width == sort.len() { Ok(multiset) } else { Err(wrong_sort(term)) }
    }

    /// A multiset over the first classes of `sort`, and the number of those.
    fn leading_multiset(
        &mut self,
        term: Element<'a>,
        sort: &[Rc<Class>],
    ) -> Result<(Multiset, usize)> {
        self.enter(term, &|reader, term| match term.name() {
            "add" => reader.sum(term, &chained(term)?, sort),
            "subtract" => {
                let operands = operands(term)?;
                let (first, others) = operands.split_at(operands.len().min(1));
                let (whole, width) = reader.sum(term, first, sort)?;
                let (taken, taken_width) = reader.sum(term, others, sort)?;
                let difference = Multiset::Difference(Box::new([whole, taken]));
                if width == taken_width { Ok((difference, width)) } else { Err(wrong_sort(term)) }
            }
            "numberof" | "scalarproduct" => reader.multiple(term, sort),
            "all" | "empty" => {
                let own = reader.declarations.sort(term.only_child()?)?;
                let multiset = match term.name() {
                    "all" => Multiset::All(cardinality(&own)),
                    _ => Multiset::Sum(Vec::new()),
                };
                if sort.starts_with(&own) {
                    Ok((multiset, own.len()))
                } else {
                    Err(wrong_sort(term))
                }
            }
            "tuple" => reader.product(term, sort),
            // Where a colour of the divided sort is needed, a part stands for all its members.
            "useroperator"
                if let Operator::Part(partition, part) = reader.declarations.operator(term)?
                    && sort.first() == Some(&partition.whole) =>
            {
                let size = partition.whole.size;
                reader.budget.spend(STEPS_PER_TERM * u64::from(size))?;
                let members = (0..size).filter(|&value| partition.part_of[value as usize] == part);
                let one = |value| Multiset::One(vec![(Component::Constant(value), size)]);
                Ok((Multiset::Sum(members.map(one).collect()), 1))
            }
            _ => {
                let (components, own): (Vec<_>, Sort) = reader.colour(term)?.into_iter().unzip();
                let tuple = components.into_iter().zip(own.iter().map(|class| class.size));
                let one = (Multiset::One(tuple.collect()), own.len());
                if sort.starts_with(&own) { Ok(one) } else { Err(wrong_sort(term)) }
            }
        })
    }

    fn sum(
        &mut self,
        term: Element<'a>,
        operands: &[Element<'a>],
        sort: &[Rc<Class>],
    ) -> Result<(Multiset, usize)> {
        let too_few = || term.refusal(format!("`<{}>` has too few subterms", term.name()));
        let (&first, others) = operands.split_first().ok_or_else(too_few)?;
        let (first, width) = self.leading_multiset(first, sort)?;
        if others.is_empty() {
            return Ok((first, width));
        }
        let others = others.iter().map(|&other| self.multiset(other, &sort[..width]));
        Ok((Multiset::Sum([Ok(first)].into_iter().chain(others).collect::<Result<_>>()?), width))
    }

    /// Some editors leave out a factor of 1, and some list several colours after the factor.
    fn multiple(&mut self, term: Element<'a>, sort: &[Rc<Class>]) -> Result<(Multiset, usize)> {
        let (mut factor, mut counted) = (None, Vec::new());
        for operand in operands(term)? {
            let number = self.enter(operand, &|_, operand| match operand.name() {
                "numberconstant" => labels::tokens(operand, operand.required("value")?).map(Some),
                _ => Ok(None),
            })?;
            match number {
                Some(number) if factor.is_none() => factor = Some(number),
                _ => counted.push(operand),
            }
        }
        if factor.is_none() && counted.len() > 1 {
            return Err(counted[0].unsupported("as a number of tokens"));
        }
        let (multiset, width) = self.sum(term, &counted, sort)?;
        Ok((Multiset::Scaled(factor.unwrap_or(1), Box::new(multiset)), width))
    }

    /// A tuple of multisets is their Cartesian product.
    fn product(&mut self, term: Element<'a>, sort: &[Rc<Class>]) -> Result<(Multiset, usize)> {
        let (mut factors, mut width) = (Vec::new(), 0);
        for operand in operands(term)? {
            let (factor, more) = self.leading_multiset(operand, &sort[width..])?;
            factors.push((factor, sort[width..][..more].iter().map(|class| class.size).collect()));
            width += more;
        }
        let tuples = factors.iter().map(|(factor, _)| match factor {
            Multiset::One(tuple) => Some(&tuple[..]),
            _ => None,
        });
        let single =
            tuples.collect::<Option<Vec<_>>>().map(|tuples| Multiset::One(tuples.concat()));
        Ok((single.unwrap_or(Multiset::Product(factors)), width))
    }

    fn colour(&mut self, term: Element<'a>) -> Result<Colour> {
        self.enter(term, &|reader, term| match term.name() {
            "dotconstant" => Ok(Colour::new()),
            "variable" => {
                let id = term.required("refvariable")?;
                let unknown = || term.refusal(format!("no variable has the id `{id}`"));
                let number = *reader.declarations.variable_ids.get(id).ok_or_else(unknown)?;
                reader.variables.insert(number);
                let variable = &reader.declarations.variables[number];
                let component = |(position, class): (usize, &Rc<Class>)| {
                    (Component::Variable { position, shift: 0, size: class.size }, class.clone())
                };
                Ok(variable.positions.clone().zip(&variable.sort).map(component).collect())
            }
            "tuple" => {
                let parts = operands(term)?.into_iter().map(|operand| reader.colour(operand));
                Ok(parts.collect::<Result<Vec<Colour>>>()?.concat())
            }
            "successor" | "predecessor" => reader.neighbour(term),
            "partitionelementof" => {
                let id = term.required("refpartition")?;
                let unknown = || term.refusal(format!("no partition has the id `{id}`"));
                let partition = reader.declarations.partitions.get(id).ok_or_else(unknown)?.clone();
                let [operand] = exactly(term)?;
                let (member, class) = reader.component(operand)?;
                let part = Component::PartOf(partition.part_of.clone(), Box::new(member));
                let colour = vec![(part, partition.parts.clone())];
                if class == partition.whole { Ok(colour) } else { Err(wrong_sort(operand)) }
            }
            _ => match reader.declarations.constant(term)? {
                Some((class, value)) => Ok(vec![(Component::Constant(value), class)]),
                None => Err(term.unsupported("as a colour")),
            },
        })
    }

    fn component(&mut self, term: Element<'a>) -> Result<(Component, Rc<Class>)> {
        let [only] = self.colour(term)?.try_into().map_err(|_| wrong_sort(term))?;
        Ok(only)
    }

    fn neighbour(&mut self, term: Element<'a>) -> Result<Colour> {
        let [operand] = exactly(term)?;
        let (component, class) = self.component(operand)?;
        let step = if term.name() == "successor" { 1 } else { class.size - 1 };
        if !class.is_cyclic {
            let message = "this sort is not a cyclic enumeration; its first value is taken to follow its last";
            self.diagnostics.note(term.span(), message.to_owned());
        }
        let moved = match component {
            Component::Constant(value) => Component::Constant(shifted(value, step, class.size)),
            Component::Variable { position, shift, size } => {
                Component::Variable { position, shift: shifted(shift, step, size), size }
            }
            Component::PartOf(table, member) => {
                let table = table.iter().map(|&part| shifted(part, step, class.size));
                Component::PartOf(table.collect(), member)
            }
        };
        Ok(vec![(moved, class)])
    }

    pub fn condition(&mut self, term: Element<'a>) -> Result<Condition> {
        self.enter(term, &|reader, term| match term.name() {
            "and" | "or" => {
                let operands = chained(term)?.into_iter().map(|operand| reader.condition(operand));
                let junction = if term.name() == "and" { Condition::All } else { Condition::Any };
                operands.collect::<Result<_>>().map(junction)
            }
            "not" => reader.condition(exactly::<1>(term)?[0]).map(Condition::negated),
            "imply" => {
                let [premise, conclusion] = exactly(term)?;
                let premise = reader.condition(premise)?.negated();
                Ok(Condition::Any(vec![premise, reader.condition(conclusion)?]))
            }
            "equality" => reader.comparison(term, Ordering::Equal),
            "inequality" => reader.comparison(term, Ordering::Equal).map(Condition::negated),
            "lessthan" | "ltp" => reader.comparison(term, Ordering::Less),
            "greaterthan" | "gtp" => reader.comparison(term, Ordering::Greater),
            "lessthanorequal" => reader.comparison(term, Ordering::Greater).map(Condition::negated),
            "greaterthanorequal" => reader.comparison(term, Ordering::Less).map(Condition::negated),
            "booleanconstant" | "variable" => match reader.component(term)? {
                (truth, class) if class == reader.declarations.booleans => {
                    Ok(Condition::Compare(Ordering::Equal, truth, Component::Constant(1)))
                }
                _ => Err(wrong_sort(term)),
            },
            _ => Err(term.unsupported("as a condition")),
        })
    }

    fn comparison(&mut self, term: Element<'a>, order: Ordering) -> Result<Condition> {
        let [left, right] = exactly(term)?;
        let (left, right) = (self.colour(left)?, self.colour(right)?);
        if !left.iter().map(|part| &part.1).eq(right.iter().map(|part| &part.1)) {
            return Err(term.refusal("this compares colours of different sorts"));
        } else if order != Ordering::Equal && left.len() != 1 {
            return Err(term.unsupported("on tuples and dots, which have no order"));
        }
        let pairs = left.into_iter().zip(right);
        Ok(Condition::All(pairs.map(|(a, b)| Condition::Compare(order, a.0, b.0)).collect()))
    }
}
