//! The terms of a symmetric net, and their values under a binding.

use std::cmp::Ordering;
use std::rc::Rc;

use super::budget::{Budget, MOST_ARCS};
use super::document::Result;
use super::labels::MOST_TOKENS;
use crate::model::code::Word;

/// The value of each component of each variable, as far as it has one.
pub type Binding = [Option<u32>];

/// A product of sums has very many tuples. A few are enough to guide the search for bindings.
const MOST_PATTERNS_OF_A_PRODUCT: usize = 8;

/// One component of a colour.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Component {
    Constant(u32),
    /// The value at this position of the binding plus `shift`, modulo `size`.
    Variable {
        position: usize,
        shift: u32,
        size: u32,
    },
    /// The part of a partition in which a value lies, by a table.
    PartOf(Rc<[u32]>, Box<Component>),
}

pub fn shifted(value: u32, shift: u32, size: u32) -> u32 {
    let sum = u64::from(value) + u64::from(shift);
    sum.checked_sub(size.into()).unwrap_or(sum) as u32
}

impl Component {
    pub fn value(&self, binding: &Binding) -> Option<u32> {
        match self {
            Component::Constant(value) => Some(*value),
            Component::Variable { position, shift, size } => {
                Some(shifted(binding[*position]?, *shift, *size))
            }
            Component::PartOf(table, member) => Some(table[member.value(binding)? as usize]),
        }
    }

    /// The position in a binding that it reads.
    pub fn position(&self) -> Option<usize> {
        match self {
            Component::Constant(_) => None,
            Component::Variable { position, .. } => Some(*position),
            Component::PartOf(_, member) => member.position(),
        }
    }

    /// Binds its variable, if that has no value yet, so that it has `value`. Says whether it can
    /// have that value.
    pub fn unify(&self, value: u32, binding: &mut Binding) -> bool {
        if let Component::Variable { position, shift, size } = *self {
            binding[position].get_or_insert(shifted(value, size - shift, size));
        }
        self.value(binding).is_none_or(|own| own == value)
    }
}

/// The components of a colour, each with the size of its class.
pub type Tuple = Vec<(Component, u32)>;

pub enum Condition {
    /// The two components are in this order.
    Compare(Ordering, Component, Component),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub fn negated(self) -> Condition {
        Condition::Not(Box::new(self))
    }

    /// In Kleene's three-valued logic: `None` if the variables that are bound do not decide it.
    pub fn value(&self, binding: &Binding, steps: &mut u64) -> Option<bool> {
        *steps += 1;
        match self {
            Condition::Compare(order, a, b) => {
                Some(a.value(binding)?.cmp(&b.value(binding)?) == *order)
            }
            Condition::Not(operand) => operand.value(binding, steps).map(|value| !value),
            Condition::All(operands) | Condition::Any(operands) => {
                let deciding = matches!(self, Condition::Any(_));
                let mut result = Some(!deciding);
                for operand in operands {
                    match operand.value(binding, steps) {
                        Some(value) if value == deciding => return Some(deciding),
                        Some(_) => {}
                        None => result = None,
                    }
                }
                result
            }
        }
    }

    pub fn add_positions(&self, positions: &mut Vec<usize>) {
        match self {
            Condition::Compare(_, a, b) => {
                positions.extend(a.position().into_iter().chain(b.position()))
            }
            Condition::Not(operand) => operand.add_positions(positions),
            Condition::All(operands) | Condition::Any(operands) => {
                operands.iter().for_each(|operand| operand.add_positions(positions));
            }
        }
    }

    pub fn into_conjuncts(self) -> Vec<Condition> {
        match self {
            Condition::All(operands) => {
                operands.into_iter().flat_map(Self::into_conjuncts).collect()
            }
            other => vec![other],
        }
    }
}

pub enum Multiset {
    One(Tuple),
    /// One of each of so many colours.
    All(u64),
    Scaled(Word, Box<Multiset>),
    Sum(Vec<Multiset>),
    /// No colour gets fewer than 0 tokens.
    Difference(Box<[Multiset; 2]>),
    /// Each factor with the sizes of its classes.
    Product(Vec<(Multiset, Vec<u32>)>),
}

/// Colours with their numbers of tokens.
pub type Tokens = Vec<(u64, Word)>;

impl Multiset {
    /// Sorted by colour, with each colour once. All its variables must be bound.
    pub fn tokens(&self, binding: &Binding, budget: &mut Budget) -> Result<Tokens> {
        let mut tokens = Tokens::new();
        self.add_tokens(1, binding, budget, &mut tokens)?;
        tokens.sort_unstable();
        tokens.dedup_by(|next, kept| {
            kept.1 = kept.1.saturating_add(if next.0 == kept.0 { next.1 } else { 0 });
            next.0 == kept.0
        });
        tokens.retain(|token| token.1 > 0);
        let most = tokens.iter().map(|token| token.1).max().unwrap_or(0);
        budget.admit(most as usize, MOST_TOKENS as usize, "tokens of one colour")?;
        Ok(tokens)
    }

    fn add_tokens(
        &self,
        times: Word,
        binding: &Binding,
        budget: &mut Budget,
        tokens: &mut Tokens,
    ) -> Result<()> {
        let make_room = |budget: &mut Budget, more: u64| {
            budget.admit(
                tokens.len().saturating_add(more as usize),
                MOST_ARCS,
                "tokens in one term",
            )?;
            budget.spend(more)
        };
        match self {
            Multiset::One(tuple) => {
                make_room(budget, 1)?;
                let colour = tuple.iter().fold(0, |colour, (component, size)| {
                    let value = component.value(binding).expect("its variables are bound");
                    colour * u64::from(*size) + u64::from(value)
                });
                tokens.push((colour, times));
            }
            Multiset::All(colours) => {
                make_room(budget, *colours)?;
                tokens.extend((0..*colours).map(|colour| (colour, times)));
            }
            Multiset::Scaled(factor, operand) => {
                operand.add_tokens(times.saturating_mul(*factor), binding, budget, tokens)?;
            }
            Multiset::Sum(operands) => {
                budget.spend(1)?;
                for operand in operands {
                    operand.add_tokens(times, binding, budget, tokens)?;
                }
            }
            Multiset::Difference(sides) => {
                let (whole, taken) =
                    (sides[0].tokens(binding, budget)?, sides[1].tokens(binding, budget)?);
                make_room(budget, whole.len() as u64)?;
                tokens.extend(whole.into_iter().map(|(colour, count)| {
                    let found = taken.binary_search_by_key(&colour, |token| token.0);
                    let left = count - found.map_or(0, |at| taken[at].1.min(count));
                    (colour, left.saturating_mul(times))
                }));
            }
            Multiset::Product(factors) => {
                let mut product = vec![(0, times)];
                for (factor, sizes) in factors {
                    let (next, radix) = (factor.tokens(binding, budget)?, colours(sizes));
                    make_room(budget, product.len() as u64 * next.len() as u64)?;
                    let extended = |&(colour, count): &(u64, Word)| {
                        next.iter().map(move |last| {
                            (colour * radix + last.0, count.saturating_mul(last.1))
                        })
                    };
                    product = product.iter().flat_map(extended).collect();
                }
                tokens.extend(product);
            }
        }
        Ok(())
    }

    /// Tuples of which it has a token under every binding. `sizes` are those of its classes.
    pub fn patterns(&self, sizes: &[u32]) -> Vec<Tuple> {
        match self {
            Multiset::One(tuple) => vec![tuple.clone()],
            Multiset::All(_) => {
                vec![sizes.iter().map(|&size| (Component::Constant(0), size)).collect()]
            }
            Multiset::Scaled(0, _) | Multiset::Difference(_) => Vec::new(),
            Multiset::Scaled(_, operand) => operand.patterns(sizes),
            Multiset::Sum(operands) => {
                operands.iter().flat_map(|operand| operand.patterns(sizes)).collect()
            }
            Multiset::Product(factors) => {
                factors.iter().fold(vec![Tuple::new()], |heads, (factor, sizes)| {
                    let tails = factor.patterns(sizes);
                    let joined = heads
                        .iter()
                        .flat_map(|head| tails.iter().map(|tail| [&head[..], tail].concat()));
                    joined.take(MOST_PATTERNS_OF_A_PRODUCT).collect()
                })
            }
        }
    }
}

fn colours(sizes: &[u32]) -> u64 {
    sizes.iter().map(|&size| u64::from(size)).product()
}
