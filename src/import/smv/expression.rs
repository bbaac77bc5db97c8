//! Builds terms from the grammar's flat lists of operators, by SMV's precedence.

use std::collections::VecDeque;

use num_bigint::BigInt;

use super::ast::{SmvForm, SmvTerm, TermId};
use super::parse::{Rule, SmvReader, Token, parts, spelled, take};
use crate::base::Span;
use crate::base::limits::deeper;
use crate::model::Bounds;
use crate::model::value::{ProgramValue, WordType};

pub const MOST_WORD_BITS: usize = 4096;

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
    fn add(&mut self, form: SmvForm, operands: Vec<TermId>, token_span: Span) -> TermId {
        let terms = &mut self.ast.terms;
        let is_temporal = matches!(form, SmvForm::Temporal(..))
            || operands.iter().any(|&operand| terms[operand].is_temporal);
        let spans = operands.iter().map(|&operand| terms[operand].span);
        let span = spans.fold(token_span, |all, span| Span {
            start: all.start.min(span.start),
            end: all.end.max(span.end),
            ..all
        });
        terms.push(SmvTerm { form, operands, span, is_temporal });
        TermId::from_index(terms.len() - 1)
    }

    pub fn term(&mut self, token: Token<'_>) -> TermId {
        let (rule, span, text) = (token.as_rule(), self.span(&token), token.as_str());
        let form = match rule {
            Rule::expression | Rule::reference => {
                return self.chain(&mut token.into_inner().collect(), 0);
            }
            Rule::bracketed => return self.bracketed(token),
            Rule::identifier => return self.add(SmvForm::Name(text.to_owned()), Vec::new(), span),
            Rule::truth => SmvForm::Constant(ProgramValue::Truth(text == "TRUE")),
            Rule::number => SmvForm::Constant(ProgramValue::Integer(self.digits(text, 10, span))),
            Rule::word_constant => SmvForm::Constant(self.word_constant(text, span)),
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
        self.add(form, operands, span)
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
                    (self.ast.terms[right].span.end, self.ast.terms[right].is_temporal);
                let list = &mut self.ast.terms[left];
                list.operands.push(right);
                (list.span.end, list.is_temporal) = (end, list.is_temporal || is_temporal);
                continue;
            }
            growing = matches!(word, "&" | "|" | "union").then_some(word);
            left = match word {
                "?" => {
                    let (then, otherwise) = (
                        self.term(take(&mut parts(token))),
                        self.add(SmvForm::Constant(ProgramValue::Truth(true)), Vec::new(), span),
                    );
                    self.add(SmvForm::Case, vec![left, then, otherwise, right], span)
                }
                "U" => {
                    let form = self.temporal(token);
                    self.add(form, vec![left, right], span)
                }
                _ => self.add(SmvForm::Operator(word), vec![left, right], span),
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
                    sign => self.add(
                        SmvForm::Operator(if sign == "!" { "!" } else { "neg" }),
                        vec![operand],
                        span,
                    ),
                }
            }
            Rule::unary_temporal => {
                let (form, operand) =
                    (self.temporal(token), deeper(|| self.chain(tokens, COMPARISON)));
                self.add(form, vec![operand], span)
            }
            _ => {
                let mut term = self.term(token);
                while let Some(suffix) = tokens
                    .pop_front_if(|token| matches!(token.as_rule(), Rule::member | Rule::subscript))
                {
                    let span = self.span(&suffix);
                    term = if suffix.as_rule() == Rule::member {
                        self.add(
                            SmvForm::Member(take(&mut parts(suffix)).as_str().to_owned()),
                            vec![term],
                            span,
                        )
                    } else {
                        let operands = [term]
                            .into_iter()
                            .chain(parts(suffix).map(|index| self.term(index)))
                            .collect();
                        self.add(SmvForm::Subscript, operands, span)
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
        self.add(SmvForm::Temporal(word, bounds), operands, span)
    }

    fn digits(&mut self, digits: &str, radix: u32, span: Span) -> BigInt {
        let number = (digits.len() <= MOST_WORD_BITS)
            .then(|| BigInt::parse_bytes(digits.as_bytes(), radix))
            .flatten();
        number.unwrap_or_else(|| {
            self.diagnostics.error(
                span,
                format!("this is not a number in base {radix} of at most {MOST_WORD_BITS} digits"),
            );
            BigInt::ZERO
        })
    }

    /// Such as `0ub4_1010`, `0sd8_5` or `0h_ff`.
    fn word_constant(&mut self, text: &str, span: Span) -> ProgramValue {
        let (head, digits) = text.split_once('_').unwrap_or_default();
        let (is_signed, head, digits) = (
            head.starts_with("0s"),
            head[1..].trim_start_matches(['u', 's']),
            digits.replace('_', ""),
        );
        let radix: u32 = match head.as_bytes()[0].to_ascii_lowercase() {
            b'b' => 2,
            b'o' => 8,
            b'd' => 10,
            _ => 16,
        };
        let number = self.digits(&digits, radix, span);
        let implied = (radix != 10).then(|| digits.len() * radix.ilog2() as usize);
        let width = if head.len() > 1 { head[1..].parse().ok() } else { implied };
        let Some(width) = width.filter(|width| (1..=MOST_WORD_BITS).contains(width)) else {
            self.diagnostics
                .error(span, format!("a word constant needs a width from 1 to {MOST_WORD_BITS}"));
            return ProgramValue::Truth(false);
        };
        // A signed decimal is a magnitude, and the most negative one is written with a minus.
        let fits = if is_signed && radix == 10 {
            number <= BigInt::from(1) << (width - 1)
        } else {
            number.bits() <= width as u64
        };
        if !fits {
            self.diagnostics.error(span, format!("this does not fit in {width} bits"));
        }
        WordType { is_signed, width }.wrap(&number)
    }
}
