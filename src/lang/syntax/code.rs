//! C-like expressions and statements as they were written, by `grammar/code.pest`.

use std::collections::VecDeque;

use pest::Parser;
use pest::iterators::Pair;
use serde::{Deserialize, Serialize};

use super::grammar::{MOST_NESTING, count_words, dead_end, too_deep, too_deep_at};
use super::parse::first_token;
use super::tree::{Mistake, Range};
use crate::model::code::Type;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/code.pest"]
struct Grammar;

type Token<'a> = Pair<'a, Rule>;
type Parsed<T> = Result<T, Mistake>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Number {
    Int(i64),
    Real(f64),
}

#[derive(Clone, Debug)]
pub struct Term {
    pub range: Range,
    pub form: Form,
}

#[derive(Clone, Debug)]
pub enum Form {
    Number(Number),
    Name(String, Vec<Selector>),
    Call(String, Vec<Term>),
    /// With one, two or, for `?`, three operands.
    Operator(String, Vec<Term>),
}

#[derive(Clone, Debug)]
pub enum Selector {
    Member(String),
    Index(Term),
}

#[derive(Clone, Debug)]
pub enum Statement {
    Local {
        range: Range,
        ty: Option<Type>,
        name: String,
        value: Option<Term>,
    },
    /// With the operator of a compound assignment.
    Assign {
        target: Term,
        operator: Option<String>,
        value: Term,
    },
    Call(Term),
    /// What it declares ends with it.
    Block(Vec<Statement>),
    If(Term, Vec<Statement>, Vec<Statement>),
    Loop {
        range: Range,
        test: Option<Term>,
        body: Vec<Statement>,
        step: Vec<Statement>,
    },
    Break(Range),
    Continue(Range),
    Return(Range, Option<Term>),
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub range: Range,
    pub name: String,
    /// `None` is `void`.
    pub returns: Option<Type>,
    pub parameters: Vec<(String, Type)>,
    pub body: Vec<Statement>,
}

/// Loosest first.
const INFIX: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

impl Type {
    pub const NAMES: [(&str, Type); 4] =
        [("bool", Type::Bool), ("int", Type::Int), ("real", Type::Real), ("double", Type::Real)];

    fn named(word: &str) -> Option<Type> {
        Type::NAMES.iter().find(|name| name.0 == word).map(|name| name.1)
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Number::Int(value) => value.fmt(f),
            Number::Real(value) => value.fmt(f),
        }
    }
}

/// A text that starts `offset` bytes into the one that ranges refer to.
#[derive(Clone, Copy)]
struct Reader {
    offset: usize,
}

pub fn parse_term(text: &str) -> Parsed<Term> {
    parse_term_at(text, 0)
}

pub fn parse_term_at(text: &str, offset: usize) -> Parsed<Term> {
    let reader = Reader { offset };
    reader.term(reader.run(Rule::whole_expression, text)?.remove(0), 0)
}

/// One expression, or the two of `a..b`.
pub fn parse_span(text: &str, offset: usize) -> Parsed<Vec<Term>> {
    let reader = Reader { offset };
    reader.run(Rule::whole_span, text)?.into_iter().map(|token| reader.term(token, 0)).collect()
}

pub fn parse_action(text: &str) -> Parsed<Vec<Statement>> {
    let reader = Reader { offset: 0 };
    reader.statements(reader.run(Rule::whole_action, text)?)
}

pub fn parse_parameters(text: &str) -> Parsed<Vec<(String, Type)>> {
    let reader = Reader { offset: 0 };
    reader
        .run(Rule::whole_parameters, text)?
        .into_iter()
        .map(|token| reader.parameter(token))
        .collect()
}

pub fn parse_definitions(text: &str) -> Parsed<Vec<Definition>> {
    let reader = Reader { offset: 0 };
    let definition = |token: Token<'_>| {
        let mut parts: Vec<Token<'_>> = token.into_inner().collect();
        let body = reader.statements(parts.split_off(parts.len() - 1))?;
        let parameters =
            parts.drain(2..).map(|own| reader.parameter(own)).collect::<Parsed<_>>()?;
        let (returns, name) = (Type::named(parts[0].as_str()), parts[1].as_str().to_owned());
        Ok(Definition { range: reader.range(&parts[1]), name, returns, parameters, body })
    };
    reader.run(Rule::whole_functions, text)?.into_iter().map(definition).collect()
}

fn word(token: &Token<'_>) -> String {
    token.as_str().trim_matches('\'').to_owned()
}

impl Reader {
    fn range(self, token: &Token<'_>) -> Range {
        let start = self.offset + token.as_span().start();
        start..start + token.as_str().trim_end().len()
    }

    fn run(self, rule: Rule, text: &str) -> Parsed<Vec<Token<'_>>> {
        // The grammar recurses at brackets, at `?` and at each statement that holds another.
        let depth = (text.matches('?').count() + count_words(text, &["if", "for", "while"])) / 4;
        if let Some(at) = too_deep_at(text, depth, &[["/*", "*/"], ["//", "\n"], ["'", "'"]]) {
            return Err(too_deep(&(self.offset + at..self.offset + at)));
        }
        let tokens = Grammar::parse(rule, text).map_err(|error| {
            let mistake = self.explain(text, &error);
            Mistake { help: unsupported(text).or(mistake.help), ..mistake }
        })?;
        Ok(tokens.filter(|token| token.as_rule() != Rule::EOI).collect())
    }

    fn explain(self, text: &str, error: &pest::error::Error<Rule>) -> Mistake {
        let (at, expects) = dead_end(error);
        let expected = match () {
            _ if expects(Rule::assigns) => "an assignment or a call",
            _ if expects(Rule::semicolon) && expects(Rule::infix) => "an operator or `;`",
            _ if expects(Rule::infix) => "an operator or a closing bracket",
            _ if expects(Rule::semicolon) => "`;`",
            _ if expects(Rule::statement) => "a statement",
            _ if expects(Rule::function) || expects(Rule::type_name) => {
                "a definition such as `int twice(int x) { return 2 * x; }`"
            }
            _ => "a number or a name",
        };
        let rest = &text[at..];
        let (_, length, found) = first_token(rest);
        let range = self.offset + at..self.offset + at + length;
        let help =
            (rest.starts_with('=') && expects(Rule::infix)).then(|| "equality is `==`".to_owned());
        Mistake { range, message: format!("expected {expected}, found {found}"), help }
    }

    fn parameter(self, token: Token<'_>) -> Parsed<(String, Type)> {
        match &token.into_inner().collect::<Vec<_>>()[..] {
            [ty, name] => Ok((
                word(name),
                Type::named(ty.as_str())
                    .ok_or_else(|| Mistake::new(&self.range(ty), "a parameter cannot be `void`"))?,
            )),
            untyped => Ok((word(&untyped[0]), Type::Int)),
        }
    }

    fn term(self, token: Token<'_>, depth: usize) -> Parsed<Term> {
        let (range, rule, text) = (self.range(&token), token.as_rule(), token.as_str());
        let mut parts: VecDeque<Token<'_>> = token.into_inner().collect();
        let inner = |token: Token<'_>| crate::base::limits::deeper(|| self.term(token, depth + 1));
        let too_large = || Mistake::new(&range, "this does not fit in 64 bits");
        let form = match rule {
            _ if depth > MOST_NESTING => return Err(too_deep(&range)),
            Rule::real => Form::Number(Number::Real(
                text.parse().ok().filter(|own: &f64| own.is_finite()).ok_or_else(too_large)?,
            )),
            Rule::whole if text.len() > 1 && text.starts_with('0') && !text.starts_with("0x") => {
                return Err(Mistake::new(
                    &range,
                    "C would read this as octal; leave out the leading 0",
                ));
            }
            Rule::whole => {
                let (digits, radix) =
                    text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
                Form::Number(Number::Int(
                    i64::from_str_radix(digits, radix).map_err(|_| too_large())?,
                ))
            }
            Rule::call => Form::Call(
                word(&parts[0]),
                parts.into_iter().skip(1).map(inner).collect::<Parsed<_>>()?,
            ),
            Rule::name => {
                let selector = |own: Token<'_>| match own.as_rule() {
                    Rule::expression => inner(own).map(Selector::Index),
                    _ => Ok(Selector::Member(word(&own))),
                };
                Form::Name(
                    word(&parts[0]),
                    parts
                        .into_iter()
                        .skip(1)
                        .flat_map(Token::into_inner)
                        .map(selector)
                        .collect::<Parsed<_>>()?,
                )
            }
            _ => {
                let choice = parts.pop_back_if(|last| last.as_rule() == Rule::choice);
                let test = self.chain(&mut parts, 0, depth)?;
                let Some(choice) = choice else { return Ok(test) };
                let operands = [Ok(test)].into_iter().chain(choice.into_inner().map(inner));
                Form::Operator("?".to_owned(), operands.collect::<Parsed<_>>()?)
            }
        };
        Ok(Term { range, form })
    }

    fn chain(
        self,
        tokens: &mut VecDeque<Token<'_>>,
        level: usize,
        mut depth: usize,
    ) -> Parsed<Term> {
        let Some(operators) = INFIX.get(level) else {
            let token = tokens.pop_front().expect("the grammar provides an operand");
            if token.as_rule() != Rule::sign || depth > MOST_NESTING {
                return self.term(token, depth);
            }
            let operand = self.chain(tokens, level, depth + 1)?;
            return Ok(Term {
                range: self.range(&token).start..operand.range.end,
                form: Form::Operator(word(&token), vec![operand]),
            });
        };
        let mut left = self.chain(tokens, level + 1, depth)?;
        while let Some(operator) = tokens.pop_front_if(|token| operators.contains(&token.as_str()))
        {
            depth += 1;
            let right = self.chain(tokens, level + 1, depth)?;
            left = Term {
                range: left.range.start..right.range.end,
                form: Form::Operator(word(&operator), vec![left, right]),
            };
        }
        Ok(left)
    }

    fn statements<'a>(self, tokens: impl IntoIterator<Item = Token<'a>>) -> Parsed<Vec<Statement>> {
        let each =
            tokens.into_iter().map(|token| crate::base::limits::deeper(|| self.statement(token)));
        Ok(each.collect::<Parsed<Vec<_>>>()?.concat())
    }

    fn statement(self, token: Token<'_>) -> Parsed<Vec<Statement>> {
        let (range, rule) = (self.range(&token), token.as_rule());
        let is_noise = |own: &Token<'_>| {
            matches!(own.as_rule(), Rule::semicolon | Rule::else_word | Rule::EOI)
        };
        let parts: Vec<Token<'_>> =
            token.clone().into_inner().filter(|own| !is_noise(own)).collect();
        let term = |at: usize| parts.get(at).map(|own| self.term(own.clone(), 0)).transpose();
        let body = |at: usize| self.statements(parts.get(at).cloned());
        let own = match rule {
            Rule::statement | Rule::simple | Rule::simples => return self.statements(parts),
            Rule::block => Statement::Block(self.statements(parts)?),
            Rule::call => Statement::Call(self.term(token, 0)?),
            Rule::jump if token.as_str() == "break" => Statement::Break(range),
            Rule::jump => Statement::Continue(range),
            Rule::leave => Statement::Return(self.range(&parts[0]), term(1)?),
            Rule::branch => Statement::If(self.term(parts[1].clone(), 0)?, body(2)?, body(3)?),
            Rule::while_loop => Statement::Loop {
                range: self.range(&parts[0]),
                test: term(1)?,
                body: body(2)?,
                step: Vec::new(),
            },
            Rule::for_loop => {
                let (last, test) =
                    (parts.len() - 1, if parts.len() == 5 { term(2)? } else { None });
                let own = Statement::Loop {
                    range: self.range(&parts[0]),
                    test,
                    body: body(last)?,
                    step: body(last - 1)?,
                };
                Statement::Block([body(1)?, vec![own]].concat())
            }
            Rule::locals => {
                let local = |own: &Token<'_>| {
                    let own: Vec<Token<'_>> = own.clone().into_inner().collect();
                    let value = own.get(1).map(|value| self.term(value.clone(), 0)).transpose()?;
                    Ok(Statement::Local {
                        range: self.range(&own[0]),
                        ty: Type::named(parts[0].as_str()),
                        name: word(&own[0]),
                        value,
                    })
                };
                return parts[1..].iter().map(local).collect();
            }
            _ => {
                let [target, operator] =
                    if parts[0].as_rule() == Rule::steps { [1, 0] } else { [0, 1] }
                        .map(|at| &parts[at]);
                let operator = operator.as_str();
                Statement::Assign {
                    target: self.term(target.clone(), 0)?,
                    operator: (operator != "=").then(|| operator[..operator.len() - 1].to_owned()),
                    value: term(2)?.unwrap_or(Term { range, form: Form::Number(Number::Int(1)) }),
                }
            }
        };
        Ok(vec![own])
    }
}

/// Names the part of C that a text which does not parse seems to use.
fn unsupported(text: &str) -> Option<String> {
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let word =
        words.find(|word| ["do", "switch", "goto", "const", "struct", "static"].contains(word));
    let packed: String = text.split_whitespace().collect();
    let forms = [
        ("(int)", "casts; use `floor`"),
        ("(double)", "casts; multiply by 1.0"),
        ("(real)", "casts; multiply by 1.0"),
        ("++]", "`++` inside an expression"),
        ("--]", "`--` inside an expression"),
        ("]={", "local arrays"),
    ];
    let form = || forms.iter().find(|form| packed.contains(form.0)).map(|form| form.1.to_owned());
    Some(format!("this code has no {}", word.map(|word| format!("`{word}`")).or_else(form)?))
}

/// Values of parameters.
pub type Setting = Vec<(String, Number)>;

pub fn setting_text(setting: &Setting) -> String {
    setting.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}
