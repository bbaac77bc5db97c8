//! Builds terms from the grammar's flat lists of operators, by SMV's precedence.

use std::collections::VecDeque;

use super::ast::{SmvForm, TermId};
use super::literal::{digits, word_constant};
use super::parse::{Rule, SmvReader, Token, parts, spelled, take};
use crate::base::Span;
use crate::base::limits::deeper;
use crate::model::Bounds;
use crate::model::value::ProgramValue;

const FUNCTIONS: &str = "next count abs min max toint bool word1 signed unsigned extend resize sizeof uwconst swconst floor READ WRITE CONSTARRAY";
const TEMPORAL: &str = "EBF ABF EBG ABG EX AX EF AF EG AG X F G Y Z H O BU U V S T";

/// Loosest first.
const PRECEDENCE: [&[&str]; 14] = [
    &["->"],
    &["<->"],
    &["?"],
    &["|", "xor", "xnor"],
    &["&"],
    &["U"],
    &["=", "!=", "<", ">", "<=", ">="],
    &["in"],
    &["union"],
    &[".."],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "mod"],
    &["::"],
];
/// A temporal prefix takes a comparison: `AG x = 1 & y` is `(AG (x = 1)) & y`.
const COMPARISON: usize = 6;

type Tokens<'a> = VecDeque<Token<'a>>;

fn infix(token: &Token<'_>) -> (usize, &'static str) {
    let text = match token.as_rule() {
        Rule::condition => "?",
        Rule::binary_temporal => "U",
        _ => token.as_str(),
    };
    let mut entries = PRECEDENCE
        .iter()
        .enumerate()
        .flat_map(|(level, words)| words.iter().map(move |&word| (level, word)));
    entries.find(|entry| entry.1 == text).expect("the grammar has no other operator")
}

impl SmvReader<'_> {
    pub fn term(&mut self, token: Token<'_>) -> TermId {
        let (rule, span, text) = (token.as_rule(), self.span(&token), token.as_str());
        let form = match rule {
            Rule::expression | Rule::reference => {
                return self.chain(&mut token.into_inner().collect(), 0);
            }
            Rule::group => {
                let inner = self.chain(&mut take(&mut parts(token)).into_inner().collect(), 0);
                self.ast.terms[inner].outer_span = span;
                return inner;
            }
            Rule::bracketed => return self.bracketed(token),
            Rule::identifier => {
                return self.ast.add(SmvForm::Name(text.to_owned()), Vec::new(), span);
            }
            Rule::truth => SmvForm::Constant(ProgramValue::Truth(text == "TRUE")),
            Rule::number => self.constant(digits(text, 10).map(ProgramValue::Integer), span),
            Rule::word_constant => self.constant(word_constant(text), span),
            Rule::call => {
                SmvForm::Operator(spelled(FUNCTIONS, take(&mut parts(token.clone())).as_str()))
            }
            Rule::cases => SmvForm::Case,
            Rule::set => SmvForm::Set,
            _ => SmvForm::Array,
        };
        let operands = parts(token)
            .skip(usize::from(rule == Rule::call))
            .map(|operand| self.term(operand))
            .collect();
        self.ast.add(form, operands, span)
    }

    /// An expression of operators that bind at least as tightly as `least`.
    fn chain(&mut self, tokens: &mut Tokens<'_>, least: usize) -> TermId {
        let mut left = self.operand(tokens);
        let mut growing = None;
        while let Some(token) = tokens.pop_front_if(|token| infix(token).0 >= least) {
            let ((level, word), span) = (infix(&token), self.span(&token));
            let groups_right = matches!(word, "->" | "?");
            let right = deeper(|| self.chain(tokens, if groups_right { level } else { level + 1 }));
            if growing == Some(word) {
                let (end, is_temporal) =
                    (self.ast.terms[right].outer_span.end, self.ast.terms[right].is_temporal);
                let list = &mut self.ast.terms[left];
                list.operands.push(right);
                (list.span.end, list.is_temporal) = (end, list.is_temporal || is_temporal);
                list.outer_span = list.span;
                continue;
            }
            growing = matches!(word, "&" | "|" | "union").then_some(word);
            left = match word {
                "?" => {
                    let (then, otherwise) = (
                        self.term(take(&mut parts(token))),
                        self.ast.add(
                            SmvForm::Constant(ProgramValue::Truth(true)),
                            Vec::new(),
                            span,
                        ),
                    );
                    self.ast.add(SmvForm::Case, vec![left, then, otherwise, right], span)
                }
                "U" => {
                    let form = self.temporal(token);
                    self.ast.add(form, vec![left, right], span)
                }
                _ => self.ast.add(SmvForm::Operator(word), vec![left, right], span),
            };
        }
        left
    }

    fn operand(&mut self, tokens: &mut Tokens<'_>) -> TermId {
        let token = take(&mut std::iter::from_fn(|| tokens.pop_front()));
        let span = self.span(&token);
        match token.as_rule() {
            Rule::sign => {
                let operand = deeper(|| self.operand(tokens));
                match token.as_str() {
                    "+" => operand,
                    sign => self.ast.add(
                        SmvForm::Operator(if sign == "!" { "!" } else { "neg" }),
                        vec![operand],
                        span,
                    ),
                }
            }
            Rule::unary_temporal => {
                let (form, operand) =
                    (self.temporal(token), deeper(|| self.chain(tokens, COMPARISON)));
                self.ast.add(form, vec![operand], span)
            }
            _ => {
                let mut term = self.term(token);
                while let Some(suffix) = tokens
                    .pop_front_if(|token| matches!(token.as_rule(), Rule::member | Rule::subscript))
                {
                    let span = self.span(&suffix);
                    term = if suffix.as_rule() == Rule::member {
                        self.ast.add(
                            SmvForm::Member(take(&mut parts(suffix)).as_str().to_owned()),
                            vec![term],
                            span,
                        )
                    } else {
                        let operands = [term]
                            .into_iter()
                            .chain(parts(suffix).map(|index| self.term(index)))
                            .collect();
                        self.ast.add(SmvForm::Subscript, operands, span)
                    };
                }
                term
            }
        }
    }

    fn temporal(&mut self, token: Token<'_>) -> SmvForm {
        let span = self.span(&token);
        let mut inner = parts(token);
        let word = spelled(TEMPORAL, take(&mut inner).as_str());
        let bounds = inner.next().map(|window| {
            let mut ends = parts(window).map(|end| end.as_str().parse().unwrap_or(u64::MAX));
            Bounds { from: ends.next().unwrap_or_default(), to: ends.next().unwrap_or_default() }
        });
        if bounds.is_some_and(|bounds| bounds.from > bounds.to || bounds.to == u64::MAX) {
            self.diagnostics.error(span, "this is not a range of steps");
        } else if word.contains('B') && bounds.is_none() {
            self.diagnostics.error(span, format!("`{word}` needs bounds, as in `{word} 0..5`"));
        } else if bounds.is_some()
            && !word.contains('B')
            && !matches!(word, "F" | "G" | "H" | "O" | "U" | "S")
        {
            self.diagnostics.error(span, format!("`{word}` takes no bounds"));
        }
        SmvForm::Temporal(word, bounds)
    }

    /// `A [p U q]` or `E [p BU 1..2 q]`.
    fn bracketed(&mut self, token: Token<'_>) -> TermId {
        let span = self.span(&token);
        let mut inner = parts(token);
        let word = if take(&mut inner).as_str() == "A" { "AU" } else { "EU" };
        let mut left: Tokens<'_> = take(&mut inner).into_inner().collect();
        let split = left.iter().position(|token| token.as_rule() == Rule::binary_temporal);
        let Some((at, SmvForm::Temporal("U" | "BU", bounds))) =
            split.map(|at| (at, self.temporal(left[at].clone())))
        else {
            self.diagnostics.error(span, "expected `U` or `BU` inside these brackets");
            return self.chain(&mut left, 0);
        };
        let mut right = left.split_off(at + 1);
        left.pop_back();
        let operands = vec![self.chain(&mut left, 0), self.chain(&mut right, 0)];
        self.ast.add(SmvForm::Temporal(word, bounds), operands, span)
    }

    fn constant(&mut self, value: Result<ProgramValue, String>, span: Span) -> SmvForm {
        SmvForm::Constant(value.unwrap_or_else(|message| {
            self.diagnostics.error(span, message);
            ProgramValue::Truth(false)
        }))
    }
}
