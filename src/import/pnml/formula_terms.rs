//! What a formula can say of a net: how many tokens places have, and which transitions are enabled.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::firing::FlatPlace;
use super::network::{applied, number, tests, tokens_on};
use super::objects::Object;
use super::sorts::{Class, Sort, cardinality};
use crate::base::limits::deeper;
use crate::base::{Span, nearest};
use crate::lang::cxl::folding;
use crate::lang::syntax::code::{CodeForm, CodeTerm, Number, Selector};
use crate::lang::syntax::{Constant, ConstantError, TextError, binary_op};
use crate::lang::{BoundVariables, ForeignTerms};
use crate::model::Net;
use crate::model::code::{Code, Op, Site};

type Result<T> = std::result::Result<T, TextError>;

/// The declared places or transitions.
pub struct Directory {
    /// By their names, and else by their ids.
    positions: FxHashMap<String, usize>,
    /// The names that several have, each with what those are called instead.
    shared: FxHashMap<String, Vec<String>>,
}

impl Directory {
    pub fn of(objects: &[Object<'_>]) -> Directory {
        let ids = objects.iter().map(|object| object.id.to_owned()).zip(0..);
        let names = objects.iter().map(|object| object.name.clone()).zip(0..);
        let mut directory =
            Directory { positions: ids.chain(names).collect(), shared: FxHashMap::default() };
        for object in objects {
            if let Some(name) = object.shared_name {
                directory.positions.remove(name);
                directory.shared.entry(name.to_owned()).or_default().push(object.name.clone());
            }
        }
        directory
    }
}

pub struct NetTerms {
    pub net: Arc<Net>,
    pub place_names: Directory,
    pub transition_names: Directory,
    /// By declared place.
    pub sorts: Vec<Sort>,
    /// By slot.
    pub places: Vec<FlatPlace>,
    /// By rule, its declared transition.
    pub transitions: Vec<usize>,
}

impl ForeignTerms for NetTerms {
    fn compile(&self, term: &CodeTerm, bound: BoundVariables<'_>, span: Span) -> Result<Code> {
        TermCompiler { terms: self, bound, span }.value(term)
    }
}

struct TermCompiler<'a> {
    terms: &'a NetTerms,
    bound: BoundVariables<'a>,
    span: Span,
}

impl TermCompiler<'_> {
    fn junction(&self, is_conjunction: bool, conditions: Vec<Code>) -> Code {
        let join = if is_conjunction { folding::all } else { folding::any };
        join(conditions, Site(self.span))
    }

    fn total(&self, slots: impl Iterator<Item = usize>) -> Code {
        folding::sum(slots.map(|slot| tokens_on(slot, self.span)).collect(), Site(self.span))
    }

    fn value(&self, term: &CodeTerm) -> Result<Code> {
        let unsupported = || TextError {
            help: Some(
                "it can have places, whole numbers, `tokens(…)`, `enabled(…)` and operators"
                    .to_owned(),
            ),
            ..TextError::new(&term.range, "this has no meaning in a formula on a net")
        };
        match &term.form {
            CodeForm::Number(Number::Int(value)) => Ok(number(*value, self.span)),
            CodeForm::Name(..) => match self.bound_variable(term) {
                Some(value) => Ok(number(value, self.span)),
                None => Ok(self.total(self.slots(term)?)),
            },
            CodeForm::Call(function, places) if function.text == "tokens" && !places.is_empty() => {
                let slots =
                    places.iter().map(|place| self.slots(place)).collect::<Result<Vec<_>>>()?;
                Ok(self.total(slots.into_iter().flatten()))
            }
            CodeForm::Call(function, named) if function.text == "enabled" && !named.is_empty() => {
                let rules =
                    named.iter().map(|name| self.rules(name)).collect::<Result<Vec<_>>>()?;
                let is_enabled = |rule: usize| {
                    let tests = tests(&self.terms.net.rules[rule]).map(|test| test.code(self.span));
                    self.junction(true, tests.collect())
                };
                Ok(self.junction(false, rules.into_iter().flatten().map(is_enabled).collect()))
            }
            CodeForm::Operator(sign, operands) => {
                let values = operands.iter().map(|operand| deeper(|| self.value(operand)));
                self.operation(sign, values.collect::<Result<_>>()?).ok_or_else(unsupported)
            }
            _ => Err(unsupported()),
        }
    }

    fn operation(&self, sign: &str, mut values: Vec<Code>) -> Option<Code> {
        let zero = || number(0, self.span);
        Some(match (sign, values.len()) {
            ("&&" | "||", _) => {
                let truths = values.into_iter().map(|value| applied(Op::Unequal, value, zero()));
                self.junction(sign == "&&", truths.collect())
            }
            ("!", 1) => applied(Op::Equal, values.pop()?, zero()),
            (_, 1) => applied(binary_op(sign)?, zero(), values.pop()?),
            _ => {
                let op = binary_op(sign)?;
                values.into_iter().reduce(|left, right| applied(op, left, right))?
            }
        })
    }

    fn bound_variable(&self, term: &CodeTerm) -> Option<i64> {
        let CodeForm::Name(word, selectors) = &term.form else { return None };
        (self.bound)(&word.text).filter(|_| selectors.is_empty() && !word.is_quoted())
    }

    /// The object that the longest prefix of `term` names, and the selectors that remain. So a place
    /// without colours that is called `p[1]` or `a.b` needs no quotes.
    fn find<'t>(&self, term: &'t CodeTerm, among: &Directory) -> Option<(usize, &'t [Selector])> {
        let CodeForm::Name(head, selectors) = &term.form else { return None };
        let (mut name, mut found) = (head.text.clone(), None);
        for used in 0..=selectors.len() {
            found =
                among.positions.get(&name).map(|&object| (object, &selectors[used..])).or(found);
            match selectors.get(used) {
                Some(Selector::Member(member)) => name.extend([".", &member.text]),
                Some(Selector::Index(index)) if let Ok(index) = self.index_text(index) => {
                    name.extend(["[", &index, "]"]);
                }
                _ => break,
            }
        }
        found
    }

    fn unknown(&self, term: &CodeTerm, kind: &str, among: &Directory) -> TextError {
        let CodeForm::Name(head, _) = &term.form else {
            return TextError::new(&term.range, format!("expected the name of a {kind}"));
        };
        let (name, NetTerms { place_names, transition_names, .. }) = (&head.text, self.terms);
        if let Some([first, second, ..]) = among.shared.get(name).map(Vec::as_slice) {
            let help = Some(format!("each is called by its id, such as `{first}` or `{second}`"));
            let message = format!("the net has more than one {kind} `{name}`");
            return TextError { help, ..TextError::new(&term.range, message) };
        }
        let is_the_start = |known: &&String| {
            known.strip_prefix(name).is_some_and(|rest| rest.starts_with(['-', ' ']))
        };
        let help = if let Some(whole) = among.positions.keys().filter(is_the_start).min() {
            Some(format!("a name that is no identifier goes in quotes, as in `'{whole}'`"))
        } else if transition_names.positions.contains_key(name) {
            Some(format!("it is a transition, which `enabled({name})` tests"))
        } else if place_names.positions.contains_key(name) {
            Some("it is a place".to_owned())
        } else {
            nearest(name, among.positions.keys())
        };
        TextError { help, ..TextError::new(&term.range, format!("the net has no {kind} `{name}`")) }
    }

    /// The name of a colour, or the value of an integer expression.
    fn index_text(&self, index: &CodeTerm) -> Result<String> {
        if let CodeForm::Name(word, selectors) = &index.form
            && selectors.is_empty()
            && self.bound_variable(index).is_none()
        {
            return Ok(word.text.clone());
        }
        let mut lookup = |word: &str, _: &_| (self.bound)(word).ok_or(ConstantError::NoValue);
        match Constant::of(index)?.evaluate(&mut lookup) {
            Ok(value) => Ok(value.to_string()),
            Err(ConstantError::Invalid(mistake)) => Err(mistake),
            Err(ConstantError::NoValue) => Err(TextError::new(
                &index.range,
                "only numbers and the variables of quantifiers can be computed with here",
            )),
        }
    }

    fn colour(&self, index: &CodeTerm, class: &Class) -> Result<u32> {
        let text = self.index_text(index)?;
        class.value_of(&text).ok_or_else(|| TextError {
            help: Some(format!(
                "its colours go from `{}` to `{}`",
                class.text(0),
                class.text(class.size - 1)
            )),
            ..TextError::new(&index.range, format!("the place has no colour `{text}` here"))
        })
    }

    /// The slots of the colours that start with the indices of `term`. A colour that is never
    /// marked has none.
    fn slots(&self, term: &CodeTerm) -> Result<Range<usize>> {
        let NetTerms { place_names, sorts, places, .. } = self.terms;
        let (declared, selectors) =
            self.find(term, place_names).ok_or_else(|| self.unknown(term, "place", place_names))?;
        let (mut classes, mut prefix) = (sorts[declared].iter(), 0);
        for selector in selectors {
            let (Selector::Index(index), Some(class)) = (selector, classes.next()) else {
                return Err(TextError::new(
                    &term.range,
                    match sorts[declared].len() {
                        0 => "this place has no colours".to_owned(),
                        1 => "this place takes one index".to_owned(),
                        several => format!("this place takes up to {several} indices"),
                    },
                ));
            };
            prefix = prefix * u64::from(class.size) + u64::from(self.colour(index, class)?);
        }
        let first_slot = |prefix: u64| {
            let first = (declared, prefix * cardinality(classes.as_slice()));
            places.partition_point(|place| (place.declared, place.colour) < first)
        };
        Ok(first_slot(prefix)..first_slot(prefix + 1))
    }

    /// The rules of all bindings of a transition.
    fn rules(&self, term: &CodeTerm) -> Result<Range<usize>> {
        let NetTerms { transition_names, transitions, .. } = self.terms;
        let first_rule = |declared: usize| transitions.partition_point(|&other| other < declared);
        match self.find(term, transition_names) {
            Some((declared, [])) => Ok(first_rule(declared)..first_rule(declared + 1)),
            Some(_) => Err(TextError::new(
                &term.range,
                "`enabled` speaks of all bindings, and takes no index",
            )),
            None => Err(self.unknown(term, "transition", transition_names)),
        }
    }
}
