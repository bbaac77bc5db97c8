//! Reads a `PSLSPEC`, by `grammar/psl.pest`, into the terms of LTL or CTL. Its precedence is that
//! of NuSMV's PSL, which differs from SMV's. On endless runs `next` and `next!` are the same.

mod sequences;
mod sere;

use pest::Parser;
use pest::iterators::Pair;
use rustc_hash::FxHashMap;

use super::ast::{Ast, PslProperty, SmvForm, TermId};
use super::literal::{digits, word_constant};
use crate::base::Span;
use crate::base::limits::deeper;
use crate::lang::syntax::{dead_end, first_token};
use crate::model::Bounds;
use crate::model::value::ProgramValue;

/// Replication and the derived operators copy their operands.
const MOST_TERMS: usize = 200_000;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/psl.pest"]
struct PslGrammar;

type Token<'a> = Pair<'a, Rule>;
type Tokens<'a, 't> = &'t [Token<'a>];
/// The error says why the property cannot be checked.
type Built = Result<TermId, String>;

/// Loosest first. A prefix takes all that binds more tightly than it does.
const PRECEDENCE: [&str; 19] = [
    "always never G",
    "-> <->",
    "eventually! next next!",
    "before before! before_ before!_",
    "until until! until_ until!_",
    "X X! F AX AF AG EX EF EG",
    "in union",
    "?",
    "||",
    "&&",
    "|",
    "^ xor xnor",
    "&",
    "= == !=",
    "< <= > >=",
    "<< >>",
    "+ -",
    "* / mod ::",
    "bool word1 signed unsigned extend resize sizeof toint uwconst swconst select",
];

fn level_of(text: &str) -> (usize, &'static str) {
    let mut entries = (0..)
        .zip(PRECEDENCE)
        .flat_map(|(level, words)| words.split(' ').map(move |word| (level, word)));
    entries.find(|entry| entry.1 == text).expect("the grammar has no other operator")
}

fn infix(token: &Token<'_>) -> (usize, &'static str) {
    level_of(if token.as_rule() == Rule::condition { "?" } else { token.as_str() })
}

fn too_large() -> String {
    format!("it expands to more than {MOST_TERMS} terms")
}

fn syntax_error(text: &str, at: usize) -> String {
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let is_over_an_array = |rest: &str| {
        rest.trim_start()
            .trim_start_matches(|c: char| c.is_alphanumeric() || c == '_')
            .trim_start()
            .starts_with('[')
    };
    if let Some(word) =
        words.find(|word| matches!(word.trim_end_matches('_'), "within" | "whilenot" | "abort"))
    {
        format!("csmv reads PSL without `{word}`")
    } else if text.split("forall").skip(1).any(is_over_an_array) {
        "csmv reads PSL without arrays in `forall`".to_owned()
    } else {
        format!(
            "its syntax breaks off at {}; braces or parentheses may be missing",
            first_token(&text[at..]).2
        )
    }
}

/// `text` is what stands at `span`. The error says why it cannot be checked.
pub fn read(text: &str, span: Span, ast: &mut Ast) -> Result<PslProperty, String> {
    let tokens: Vec<Token<'_>> = PslGrammar::parse(Rule::property, text)
        .map_err(|error| syntax_error(text, dead_end(&error).0))?
        .collect();
    let first = ast.terms.len();
    let end = span.start + tokens[0].as_span().end() as u32;
    let span = Span { end, ..span };
    let mut builder = PslBuilder {
        ast,
        span,
        first,
        sizes: Vec::new(),
        bindings: Vec::new(),
        copies: 0,
        conjunctions: FxHashMap::default(),
    };
    let formula = builder.term(&tokens[0])?;
    let context = tokens.iter().find(|token| token.as_rule() == Rule::reference);
    let context = context.map(|instance| builder.term(instance)).transpose()?;
    let has = |branching: bool| {
        ast.terms.iter().skip(first).any(|term| {
            matches!(term.form, SmvForm::Temporal(word, _) if word.starts_with(['A', 'E']) == branching)
        })
    };
    if has(true) && has(false) {
        return Err("it mixes the operators of CTL with those of LTL".to_owned());
    }
    Ok(PslProperty { formula, is_branching: has(true), context, span })
}

struct PslBuilder<'a> {
    ast: &'a mut Ast,
    /// Of the whole property, which all its terms share.
    span: Span,
    /// The position of its first term, and from there on the size of each as a tree.
    first: usize,
    sizes: Vec<usize>,
    /// The value of each enclosing `forall` or `forany`.
    bindings: Vec<(String, TermId)>,
    /// How many bodies those have read, and how many repetitions sequences have made.
    copies: usize,
    /// Of two conditions of sequences, so that equal steps are the same term.
    conjunctions: FxHashMap<[TermId; 2], TermId>,
}

impl PslBuilder<'_> {
    fn add(&mut self, form: SmvForm, operands: Vec<TermId>) -> Built {
        let size = 1 + operands.iter().map(|id| self.sizes[id.index() - self.first]).sum::<usize>();
        if size.max(self.sizes.len()) > MOST_TERMS {
            return Err(too_large());
        }
        self.sizes.push(size);
        Ok(self.ast.add(form, operands, self.span))
    }

    fn operator(&mut self, word: &'static str, operands: &[TermId]) -> Built {
        match (word, operands) {
            ("&" | "|", &[only]) => Ok(only),
            _ => self.add(SmvForm::Operator(word), operands.to_vec()),
        }
    }

    fn temporal(&mut self, word: &'static str, operands: &[TermId]) -> Built {
        self.add(SmvForm::Temporal(word, None), operands.to_vec())
    }

    fn constant(&mut self, value: ProgramValue) -> Built {
        self.add(SmvForm::Constant(value), Vec::new())
    }

    fn until(&mut self, hold: TermId, goal: TermId, is_strong: bool) -> Built {
        let until = self.temporal("U", &[hold, goal])?;
        if is_strong {
            return Ok(until);
        }
        let for_ever = self.temporal("G", &[hold])?;
        self.operator("|", &[until, for_ever])
    }

    /// An expression of operators that bind at least as tightly as `least`.
    fn chain(&mut self, tokens: &mut Tokens<'_, '_>, least: usize) -> Built {
        let mut left = deeper(|| self.operand(tokens))?;
        while let Some((token, rest)) = tokens.split_first().filter(|next| infix(next.0).0 >= least)
        {
            let (level, word) = infix(token);
            *tokens = rest;
            let right = deeper(|| self.chain(tokens, level + usize::from(word != "?")))?;
            left = match word {
                "?" => {
                    let then = self.terms(token)?[0];
                    let otherwise = self.constant(ProgramValue::Truth(true))?;
                    self.add(SmvForm::Case, vec![left, then, otherwise, right])?
                }
                "&" | "&&" | "|" | "||" => {
                    let mut operands = vec![left, right];
                    while tokens.first().is_some_and(|next| next.as_str() == word) {
                        *tokens = &tokens[1..];
                        operands.push(self.chain(tokens, level + 1)?);
                    }
                    self.operator(&word[..1], &operands)?
                }
                _ => self.binary(word, left, right)?,
            };
        }
        Ok(left)
    }

    fn binary(&mut self, word: &'static str, left: TermId, right: TermId) -> Built {
        let (is_strong, overlaps) = (word.contains('!'), word.ends_with('_'));
        match word {
            "==" => self.operator("=", &[left, right]),
            "^" => self.operator("xor", &[left, right]),
            _ if word.starts_with("until") => {
                let goal = if overlaps { self.operator("&", &[left, right])? } else { right };
                self.until(left, goal, is_strong)
            }
            _ if word.starts_with("before") => {
                let not_yet = self.operator("!", &[right])?;
                let goal = if overlaps { left } else { self.operator("&", &[left, not_yet])? };
                self.until(not_yet, goal, is_strong)
            }
            _ => self.operator(word, &[left, right]),
        }
    }

    fn operand(&mut self, tokens: &mut Tokens<'_, '_>) -> Built {
        let (token, rest) = tokens.split_first().expect("the grammar provides an operand");
        *tokens = rest;
        match token.as_rule() {
            Rule::sign => {
                let operand = deeper(|| self.operand(tokens))?;
                match token.as_str() {
                    "+" => Ok(operand),
                    "-" => self.operator("neg", &[operand]),
                    _ => self.operator("!", &[operand]),
                }
            }
            Rule::temporal => {
                let (level, word) = level_of(token.as_str());
                let operand = self.chain(tokens, level + 1)?;
                match word {
                    "always" => self.temporal("G", &[operand]),
                    "never" => {
                        let negated = self.operator("!", &[operand])?;
                        self.temporal("G", &[negated])
                    }
                    "eventually!" => self.temporal("F", &[operand]),
                    "next" | "next!" | "X!" => self.temporal("X", &[operand]),
                    _ => self.temporal(word, &[operand]),
                }
            }
            Rule::replicator => self.replicated(token, tokens),
            // NuSMV applies the operator to the whole implication, and the standard to its right side.
            Rule::braced if !rest.is_empty() && sequences::implies_a_sequence(token) => {
                Err(format!(
                    "parentheses must show whether `{}` applies to all of `{}`",
                    infix(&rest[0]).1,
                    token.as_str().trim_end()
                ))
            }
            _ => self.term(token),
        }
    }

    /// Reads the body once for each value.
    fn replicated(&mut self, replicator: &Token<'_>, tokens: &mut Tokens<'_, '_>) -> Built {
        let parts: Vec<Token<'_>> = replicator.clone().into_inner().collect();
        let mut values = Vec::new();
        if parts[3].as_rule() == Rule::boolean_word {
            for truth in [false, true] {
                values.push(self.constant(ProgramValue::Truth(truth))?);
            }
        }
        for listed in parts[3].clone().into_inner() {
            if listed.as_rule() != Rule::range {
                values.push(self.term(&listed)?);
                continue;
            }
            let [low, high] = self.ends::<i64>(&listed)?;
            for value in low..=high {
                values.push(self.constant(ProgramValue::Integer(value.into()))?);
            }
        }
        let (body, mut copies) = (*tokens, Vec::new());
        for value in values {
            self.copies += 1;
            if self.copies > MOST_TERMS {
                return Err(too_large());
            }
            *tokens = body;
            self.bindings.push((parts[1].as_str().to_owned(), value));
            copies.push(self.chain(tokens, level_of("?").0)?);
            self.bindings.pop();
        }
        self.operator(if parts[0].as_str() == "forall" { "&" } else { "|" }, &copies)
    }

    /// The expressions directly inside `token`.
    fn terms(&mut self, token: &Token<'_>) -> Result<Vec<TermId>, String> {
        let expressions =
            token.clone().into_inner().filter(|part| part.as_rule() == Rule::expression);
        expressions.map(|expression| self.term(&expression)).collect()
    }

    fn term(&mut self, token: &Token<'_>) -> Built {
        let (text, parts) = (token.as_str(), Vec::from_iter(token.clone().into_inner()));
        let operands = match token.as_rule() {
            Rule::expression => return self.chain(&mut &parts[..], 0),
            Rule::reference => return self.reference(&parts),
            Rule::braced => return self.braced(&parts),
            _ => self.terms(token)?,
        };
        match token.as_rule() {
            Rule::truth => self.constant(ProgramValue::Truth(text == "TRUE")),
            Rule::number => self.constant(ProgramValue::Integer(digits(text, 10)?)),
            Rule::word_constant => self.constant(word_constant(text)?),
            Rule::cases => self.add(SmvForm::Case, operands),
            Rule::call => match level_of(parts[0].as_str()).1 {
                "select" if operands.len() == 3 => self.add(SmvForm::Subscript, operands),
                word => self.operator(word, &operands),
            },
            Rule::counted => {
                let [from, to] = self.ends::<u32>(&parts[1])?.map(u64::from);
                let word = if parts[0].as_str().starts_with("next_a") { "G" } else { "F" };
                self.add(SmvForm::Temporal(word, Some(Bounds { from, to })), operands)
            }
            Rule::next_event => {
                let is_counted = parts[2].as_rule() != Rule::expression;
                let occurrences = if is_counted { self.ends(&parts[2])? } else { [1, 1] };
                self.next_event(parts[0].as_str(), occurrences, operands[0], operands[1])
            }
            _ => {
                let is_strong = parts[parts.len() - 2].as_str() == "U";
                match (parts[0].as_rule() == Rule::path_word).then(|| parts[0].as_str()) {
                    None => self.until(operands[0], operands[1], is_strong),
                    Some(_) if !is_strong => Err("`A` and `E` take `U`, and not `W`".to_owned()),
                    Some(path) => self.temporal(if path == "A" { "AU" } else { "EU" }, &operands),
                }
            }
        }
    }

    /// `goal` holds at all, or for `next_event_e` at some, of these occurrences of `event`.
    fn next_event(
        &mut self,
        word: &str,
        [from, to]: [u32; 2],
        event: TermId,
        mut goal: TermId,
    ) -> Built {
        if from == 0 {
            return Err("`next_event` counts occurrences from 1".to_owned());
        }
        let (waiting, mut wanted) = (self.operator("!", &[event])?, Vec::new());
        for occurrence in 1..=to {
            let met = self.operator("&", &[event, goal])?;
            let at_next = self.until(waiting, met, word.ends_with('!'))?;
            wanted.extend((occurrence >= from).then_some(at_next));
            goal = self.temporal("X", &[at_next])?;
        }
        self.operator(if word.starts_with("next_event_e") { "|" } else { "&" }, &wanted)
    }

    fn reference(&mut self, parts: &[Token<'_>]) -> Built {
        let name = parts[0].as_str();
        let mut term = match self.bound(name) {
            Some(value) => value,
            None => self.add(SmvForm::Name(name.to_owned()), Vec::new())?,
        };
        for part in &parts[1..] {
            term = if part.as_rule() == Rule::field {
                self.add(SmvForm::Member(part.as_str().to_owned()), vec![term])?
            } else {
                let index = self.term(part)?;
                self.add(SmvForm::Subscript, vec![term, index])?
            };
        }
        Ok(term)
    }

    fn bound(&self, name: &str) -> Option<TermId> {
        self.bindings.iter().rfind(|binding| binding.0 == name).map(|binding| binding.1)
    }

    /// The first and the last number of a range, or twice the one number of a count.
    fn ends<N: std::str::FromStr + PartialOrd + Copy>(
        &self,
        token: &Token<'_>,
    ) -> Result<[N; 2], String> {
        let number = |end: Token<'_>| match self.bound(end.as_str()) {
            Some(value) => self.ast.text(value).parse().ok(),
            None => end.as_str().parse().ok(),
        };
        let numbers: Option<Vec<N>> = token.clone().into_inner().map(number).collect();
        let ends = numbers.map(|numbers| [numbers[0], numbers[numbers.len() - 1]]);
        ends.filter(|[low, high]| low <= high).ok_or_else(|| {
            format!("the range `{}` is empty, too large, or not made of numbers", token.as_str())
        })
    }
}
