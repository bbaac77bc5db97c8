//! Reads PSL's sequences, and translates the properties that are made of them to LTL.

use indexmap::IndexMap;

use super::sere::{Link, Sere};
use super::{Built, MOST_TERMS, PslBuilder, Rule, Token, Tokens, too_large};
use crate::base::limits::deeper;
use crate::import::smv::ast::{SmvForm, TermId};
use crate::model::value::ProgramValue;

/// Loosest first.
const PRECEDENCE: [&[&str]; 4] = [&[";"], &[":"], &["|"], &["&", "&&"]];

fn parts_of<'a>(token: &Token<'a>) -> Vec<Token<'a>> {
    token.clone().into_inner().collect()
}

/// Whether `braced` is a suffix implication with braces on both sides.
pub fn implies_a_sequence(braced: &Token<'_>) -> bool {
    parts_of(braced).get(2).is_some_and(|consequent| consequent.as_rule() == Rule::braces)
}

/// Whether `item` is like `a & {b}[*2]`, which the grammar takes for one repeated condition.
fn repeats_a_junction(item: &Token<'_>) -> bool {
    let [first, _, ..] = &parts_of(item)[..] else { return false };
    let joins_braces = |pair: &[Token<'_>]| {
        matches!(pair[0].as_str(), "&" | "&&" | "|") && pair[1].as_rule() == Rule::braced
    };
    first.as_rule() == Rule::expression && parts_of(first).windows(2).any(joins_braces)
}

impl PslBuilder<'_> {
    /// What starts with a brace: a set, a sequence, or a suffix implication.
    pub(super) fn braced(&mut self, parts: &[Token<'_>]) -> Built {
        if let [only] = parts
            && let Some(set) = self.set(only)?
        {
            return Ok(set);
        }
        let mut premise = self.sequence(&parts[0])?;
        let Some(consequent) =
            parts[1..].iter().find(|part| !matches!(part.as_rule(), Rule::arrow | Rule::strong))
        else {
            // NuSMV takes a sequence by itself as strong, with or without `!`.
            return self.some_match(&premise, None, true);
        };
        if parts[1].as_str() == "|=>" {
            premise = premise.then(&Sere::of(&[Link::Once(self.always()?)]))?;
        }
        let consequent = if consequent.as_rule() == Rule::braces {
            let sequence = self.sequence(consequent)?;
            self.some_match(&sequence, None, parts[parts.len() - 1].as_rule() == Rule::strong)?
        } else {
            self.chain(&mut &parts_of(consequent)[..], 0)?
        };
        let broken = self.operator("!", &[consequent])?;
        let counterexample = self.some_match(&premise, Some(broken), true)?;
        self.operator("!", &[counterexample])
    }

    /// `None` if the braces hold no list of expressions. `{a}` is just `a`, as a set or as a sequence.
    fn set(&mut self, braces: &Token<'_>) -> Result<Option<TermId>, String> {
        let mut members = Vec::new();
        for member in parts_of(braces) {
            let [item] = &parts_of(&member)[..] else { return Ok(None) };
            match &parts_of(item)[..] {
                [value] if value.as_rule() == Rule::expression => members.push(self.term(value)?),
                [inner]
                    if inner.as_rule() == Rule::braces
                        && let Some(set) = deeper(|| self.set(inner))? =>
                {
                    members.push(set)
                }
                _ => return Ok(None),
            }
        }
        if let [only] = members[..] {
            Ok(Some(only))
        } else {
            self.add(SmvForm::Set, members).map(Some)
        }
    }

    fn always(&mut self) -> Built {
        self.constant(ProgramValue::Truth(true))
    }

    /// A match starts now, and `at_end` holds in its last step. A weak match may be put off for ever.
    fn some_match(&mut self, sere: &Sere, at_end: Option<TermId>, is_strong: bool) -> Built {
        self.some_ending(sere.by_last_step(), at_end, is_strong)
    }

    /// Chains that start alike share their temporal operators, each of which costs the tableau a bit.
    fn some_ending(
        &mut self,
        endings: Vec<(&[Link], TermId)>,
        at_end: Option<TermId>,
        is_strong: bool,
    ) -> Built {
        let (mut matches, mut by_first_link) = (Vec::new(), IndexMap::<Link, Vec<_>>::new());
        for (before, last) in endings {
            match before.split_first() {
                Some((&first, rest)) => by_first_link.entry(first).or_default().push((rest, last)),
                None => matches
                    .push(self.operator("&", &Vec::from_iter([last].into_iter().chain(at_end)))?),
            }
        }
        for (link, endings) in by_first_link {
            let rest = deeper(|| self.some_ending(endings, at_end, is_strong))?;
            matches.push(match link {
                Link::Starred(condition) => self.until(condition, rest, is_strong)?,
                Link::Once(condition) => {
                    let next = self.temporal("X", &[rest])?;
                    self.operator("&", &[condition, next])?
                }
            });
        }
        if matches.is_empty() {
            self.constant(ProgramValue::Truth(false))
        } else {
            self.operator("|", &matches)
        }
    }

    fn sequence(&mut self, braces: &Token<'_>) -> Result<Sere, String> {
        let [sere] = &parts_of(braces)[..] else {
            return Err(format!("`{}` is a set, and a sequence must stand there", braces.as_str()));
        };
        let tokens = parts_of(sere);
        // NuSMV repeats the whole junction, and the standard only its right side.
        let after_an_operator = tokens.windows(2).filter(|pair| {
            pair[0].as_rule() == Rule::sere_operator
                && pair[0].as_str() != ";"
                && pair[1].as_str().starts_with('{')
                && parts_of(&pair[1]).len() > 1
        });
        let within_an_item = tokens.iter().filter(|item| repeats_a_junction(item));
        if let Some(item) = after_an_operator.map(|pair| &pair[1]).chain(within_an_item).next() {
            return Err(format!("braces must show what `{}` repeats", item.as_str().trim_end()));
        }
        deeper(|| self.junction(&mut &tokens[..], 0))
    }

    fn junction(&mut self, tokens: &mut Tokens<'_, '_>, level: usize) -> Result<Sere, String> {
        let Some(operators) = PRECEDENCE.get(level) else {
            let item = tokens.split_off_first().expect("the grammar provides an operand");
            return self.repetition(&parts_of(item));
        };
        let mut left = self.junction(tokens, level + 1)?;
        while let Some(operator) =
            tokens.first().map(Token::as_str).filter(|word| operators.contains(word))
        {
            *tokens = &tokens[1..];
            let (right, always) = (self.junction(tokens, level + 1)?, self.always()?);
            let conjoin = &mut |first, second| self.conjunction(first, second);
            left = match operator {
                ";" => left.then(&right)?,
                ":" => left.fused(&right, always, conjoin)?,
                "|" => left.or(&right)?,
                "&&" => left.intersected(&right, conjoin)?,
                _ => {
                    let anything = Sere::of(&[Link::Starred(always)]);
                    let left_is_longer = left.intersected(&right.then(&anything)?, conjoin)?;
                    left_is_longer.or(&left.then(&anything)?.intersected(&right, conjoin)?)?
                }
            };
        }
        Ok(left)
    }

    fn conjunction(&mut self, first: TermId, second: TermId) -> Built {
        let mut pair = [first, second];
        pair.sort_by_key(|term| term.index());
        if let Some(&known) = self.conjunctions.get(&pair) {
            return Ok(known);
        }
        let both = self.operator("&", &pair)?;
        self.conjunctions.insert(pair, both);
        Ok(both)
    }

    /// A condition or a sequence in braces, and the repetitions that follow it.
    fn repetition(&mut self, parts: &[Token<'_>]) -> Result<Sere, String> {
        let mut sere = match parts[0].as_rule() {
            Rule::braces => self.sequence(&parts[0])?,
            Rule::expression => Sere::of(&[Link::Once(self.condition(&parts[0])?)]),
            _ => Sere::of(&[Link::Once(self.always()?)]),
        };
        for repeat in parts.iter().filter(|part| part.as_rule() == Rule::repeat) {
            let parts = parts_of(repeat);
            let (least, most) = match (parts[0].as_str(), parts.get(1)) {
                (_, Some(open)) if open.as_rule() == Rule::at_least => (self.ends(open)?[0], None),
                (_, Some(times)) => self.ends(times).map(|[least, most]| (least, Some(most)))?,
                ("*", None) => (0, None),
                ("+", None) => (1, None),
                _ => (1, Some(1)),
            };
            // A repetition is work even where it leaves no term, and a `forall` may do it again.
            self.copies += most.unwrap_or(least) as usize;
            if self.copies > MOST_TERMS {
                return Err(too_large());
            }
            if matches!(parts[0].as_str(), "*" | "+") {
                sere = sere.repeated(least, most)?;
                continue;
            }
            let event = sere.condition().ok_or("`[=` and `[->` count the steps of a condition")?;
            let waiting = Link::Starred(self.operator("!", &[event])?);
            sere = Sere::of(&[waiting, Link::Once(event)]).repeated(least, most)?;
            if parts[0].as_str() == "=" {
                sere = sere.then(&Sere::of(&[waiting]))?;
            }
        }
        Ok(sere)
    }

    fn condition(&mut self, expression: &Token<'_>) -> Built {
        let term = self.term(expression)?;
        let mut inside = expression.clone().into_inner().flatten();
        if self.ast.terms[term].is_temporal || inside.any(|part| part.as_rule() == Rule::repeat) {
            let text = expression.as_str().trim_end();
            return Err(format!("`{text}` stands for one step of a sequence, and speaks of more"));
        }
        Ok(term)
    }
}
