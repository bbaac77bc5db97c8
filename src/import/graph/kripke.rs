//! Reads a Kripke structure and its formulas in the format of MCheck, by `grammar/kripke.pest`.

use std::collections::VecDeque;

use pest::Parser;
use pest::iterators::Pair;

use super::GraphBuilder;
use crate::base::{FileId, Span, nearest};
use crate::lang::syntax::MOST_NESTING;
use crate::model::{Atom, Fairness, Formula, NodeId, Operator, Property, Verdict};

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/kripke.pest"]
struct KripkeGrammar;

type Token<'a> = Pair<'a, Rule>;

/// Loosest first, each with whether it groups to the left.
const INFIX: [(&[&str], bool); 3] =
    [(&["->"], false), (&["&", "|"], true), (&["U", "R", "W"], false)];

struct KripkeReader<'b> {
    file: FileId,
    builder: &'b mut GraphBuilder,
    /// In `? f : g` each variable becomes a free input, so that the two are compared on all sequences.
    is_comparing: bool,
}

fn operator(word: &str) -> Operator {
    match word {
        "->" => Operator::Implies,
        "&" => Operator::And,
        "|" => Operator::Or,
        "U" => Operator::Until(None),
        "R" => Operator::Release,
        "W" => Operator::WeakUntil,
        "A" => Operator::AllPaths,
        "E" => Operator::SomePath,
        "X" => Operator::Next,
        "F" => Operator::Finally(None),
        "G" => Operator::Globally(None),
        _ => Operator::Not,
    }
}

fn uncommented(line: &str) -> &str {
    &line[..["--", "//", "%"].iter().filter_map(|mark| line.find(mark)).min().unwrap_or(line.len())]
}

/// The line in which brackets first nest too deep for the grammar's recursion.
fn too_deep(text: &str) -> Option<usize> {
    let (mut depth, mut start) = (0usize, 0);
    for line in text.split_inclusive('\n') {
        for byte in uncommented(line).bytes() {
            depth = (depth + usize::from(b"([".contains(&byte)))
                .saturating_sub(usize::from(b")]".contains(&byte)));
            if depth > MOST_NESTING {
                return Some(start);
            }
        }
        start += line.len();
    }
    None
}

pub fn parse(file: FileId, text: &str, builder: &mut GraphBuilder) {
    if let Some(at) = too_deep(text) {
        return builder.diagnostics.error(
            Span::new(file, at, at),
            format!("this is nested more than {MOST_NESTING} deep"),
        );
    }
    let tokens = match KripkeGrammar::parse(Rule::file, text) {
        Ok(tokens) => tokens.filter(|token| token.as_rule() != Rule::EOI),
        Err(error) => {
            let (at, expects) = crate::lang::syntax::dead_end(&error);
            let message = match () {
                _ if expects(Rule::end) => {
                    "expected a state's number, a variable in lower case, or `}`"
                }
                _ if expects(Rule::nothing) => {
                    "expected a successor, a variable in lower case, or `_` for none"
                }
                _ if expects(Rule::infix) => {
                    "expected an operator, a closing bracket or the next formula"
                }
                _ => "expected a formula; a variable starts with a lower-case letter",
            };
            return builder.diagnostics.error(Span::new(file, at, at + 1), message);
        }
    };
    let (models, questions): (Vec<Token<'_>>, Vec<Token<'_>>) =
        tokens.partition(|token| token.as_rule() == Rule::model);
    let mut reader = KripkeReader { file, builder, is_comparing: false };
    if let Some(second) = models.get(1) {
        reader.fail::<()>(second, "a file holds one model");
    }
    let states = models.iter().take(1).flat_map(|model| model.clone().into_inner());
    states.filter(|token| token.as_rule() == Rule::state).for_each(|state| reader.state(state));
    if reader.builder.nodes.is_empty() {
        let start = Span::new(file, 0, 0);
        if questions.is_empty() || questions.iter().any(|token| token.as_rule() == Rule::formula) {
            return reader
                .builder
                .diagnostics
                .error(start, "the file has no state; a model is `{ >0 1 p  1 0 _ }`");
        }
        reader.builder.state("0", start);
    }
    if reader.builder.initial.is_empty() {
        reader.builder.initial = (0..reader.builder.nodes.len()).map(NodeId::from_index).collect();
    }
    questions.into_iter().for_each(|question| _ = reader.question(question));
}

impl KripkeReader<'_> {
    fn span(&self, token: &Token<'_>) -> Span {
        let start = token.as_span().start();
        Span::new(self.file, start, start + uncommented(token.as_str()).trim_end().len())
    }

    fn fail<T>(&mut self, token: &Token<'_>, message: impl Into<String>) -> Option<T> {
        let span = self.span(token);
        self.builder.diagnostics.error(span, message);
        None
    }

    fn state(&mut self, token: Token<'_>) {
        let (mut current, mut is_initial) = (None, false);
        for part in token.into_inner() {
            let (span, digits) = (self.span(&part), part.as_str());
            let number = &digits[digits.find(|c: char| c != '0').unwrap_or(digits.len() - 1)..];
            match (part.as_rule(), current) {
                (Rule::initial, _) => is_initial = true,
                (Rule::number, None) => {
                    let (id, is_new) = self.builder.state(number, span);
                    if !is_new {
                        self.fail::<()>(&part, format!("the state {number} is defined twice"));
                    }
                    self.builder.initial.extend(is_initial.then_some(id));
                    current = Some(id);
                }
                (Rule::number, Some(from)) => {
                    self.builder.edges.push((from, number.to_owned(), None, span))
                }
                (Rule::variable, Some(state)) => self.builder.label(state, part.as_str(), span),
                _ => {}
            }
        }
    }

    fn question(&mut self, token: Token<'_>) -> Option<()> {
        self.is_comparing = token.as_rule() == Rule::comparison;
        let formula = if self.is_comparing {
            let sides: Option<Vec<_>> =
                token.clone().into_inner().map(|side| self.formula(side, 0)).collect();
            let sides = Formula::Apply(Operator::Iff, sides?);
            if sides.any(&|part| {
                matches!(part.operator(), Some(Operator::AllPaths | Operator::SomePath))
            }) {
                return self
                    .fail(&token, "only LTL formulas can be compared, and these have `A` or `E`");
            }
            sides
        } else {
            self.formula(token.clone(), 0)?
        };
        let needs_quantifier = self.is_comparing || formula.speaks_of_paths();
        let words: Vec<&str> =
            token.as_str().lines().map(uncommented).flat_map(str::split_whitespace).collect();
        let (span, properties) = (self.span(&token), &mut self.builder.model.properties);
        properties.push(Property {
            name: format!("formula-{}", properties.len() + 1),
            description: None,
            sentence: self
                .is_comparing
                .then(|| "The two must be equivalent, whatever the model.".to_owned()),
            text: words.join(" "),
            formula: if needs_quantifier { formula.under(Operator::AllPaths) } else { formula },
            fairness: Fairness::None,
            expected: Verdict::Holds,
            span: Some(span),
        });
        Some(())
    }

    fn formula(&mut self, token: Token<'_>, depth: usize) -> Option<Formula<Atom>> {
        self.chain(&mut token.into_inner().collect(), 0, depth)
    }

    fn chain(
        &mut self,
        tokens: &mut VecDeque<Token<'_>>,
        level: usize,
        mut depth: usize,
    ) -> Option<Formula<Atom>> {
        let Some(&(words, groups_left)) = INFIX.get(level) else {
            return self.operand(tokens, depth);
        };
        let mut left = self.chain(tokens, level + 1, depth)?;
        while let Some(token) = tokens.pop_front_if(|token| words.contains(&token.as_str())) {
            let infix = operator(token.as_str());
            let continues = groups_left && left.operator() == Some(infix);
            depth += usize::from(!continues);
            let right = self.chain(tokens, level + usize::from(groups_left), depth)?;
            match &mut left {
                Formula::Apply(_, operands) if continues => operands.push(right),
                _ => left = Formula::Apply(infix, vec![left, right]),
            }
        }
        Some(left)
    }

    fn operand(&mut self, tokens: &mut VecDeque<Token<'_>>, depth: usize) -> Option<Formula<Atom>> {
        let token = tokens.pop_front()?;
        match (token.as_rule(), token.as_str()) {
            _ if depth > MOST_NESTING => {
                self.fail(&token, format!("this is nested more than {MOST_NESTING} deep"))
            }
            (Rule::prefix, word) => Some(self.operand(tokens, depth + 1)?.under(operator(word))),
            (Rule::truth, word) => Some(Formula::constant(word == "T")),
            (Rule::variable, name) => self.variable(name, self.span(&token)),
            (Rule::bracketed, _) => {
                let mut parts = token.into_inner();
                let quantifier = operator(parts.next()?.as_str());
                let mut left: VecDeque<Token<'_>> = parts.next()?.into_inner().collect();
                // The first `U` splits the whole bracket.
                let Some(at) = left.iter().position(|token| INFIX[2].0.contains(&token.as_str()))
                else {
                    return Some(self.chain(&mut left, 0, depth + 1)?.under(quantifier));
                };
                let mut right = left.split_off(at + 1);
                let infix = operator(left.pop_back()?.as_str());
                let sides = vec![
                    self.chain(&mut left, 0, depth + 1)?,
                    self.chain(&mut right, 0, depth + 1)?,
                ];
                Some(Formula::Apply(infix, sides).under(quantifier))
            }
            _ => self.formula(token, depth + 1),
        }
    }

    fn variable(&mut self, name: &str, span: Span) -> Option<Formula<Atom>> {
        let builder = &mut *self.builder;
        let signal = match self.is_comparing {
            true => Some(builder.signal(&format!("?{name}"), true, span)),
            false => builder.signals.get(name).copied(),
        };
        if signal.is_none() {
            let help = || nearest(name, builder.signals.keys());
            builder.diagnostics.error_with_help(
                span,
                format!("no state has the variable `{name}`"),
                help,
            );
        }
        signal.map(|id| Formula::Atom(Atom::Signal(id)))
    }
}
