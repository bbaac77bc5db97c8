//! Parses C-like expressions, statements and functions by `grammar/code.pest`. Names stay unresolved.

use std::collections::VecDeque;

use pest::Parser;
use pest::iterators::Pair;
use serde::{Deserialize, Serialize};

use super::error::{ParseResult, Range, TextError};
use super::grammar::{MOST_NESTING, count_words, dead_end, first_token, too_deep, too_deep_at};
use super::operators::PRECEDENCE;
use crate::model::code::Type;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/code.pest"]
struct CodeGrammar;

type Token<'a> = Pair<'a, Rule>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Number {
    Int(i64),
    Real(f64),
}

#[derive(Clone, Debug)]
pub struct CodeTerm {
    pub range: Range,
    pub form: CodeForm,
}

#[derive(Clone, Debug)]
pub enum CodeForm {
    Number(Number),
    Name(String, Vec<Selector>),
    Call(String, Vec<CodeTerm>),
    /// With one, two or, for `?`, three operands.
    Operator(String, Vec<CodeTerm>),
}

#[derive(Clone, Debug)]
pub enum Selector {
    Member(String),
    Index(CodeTerm),
}

#[derive(Clone, Debug)]
pub enum Statement {
    Local {
        range: Range,
        ty: Option<Type>,
        name: String,
        value: Option<CodeTerm>,
    },
    /// With the operator of a compound assignment.
    Assign {
        target: CodeTerm,
        operator: Option<String>,
        value: CodeTerm,
    },
    Call(CodeTerm),
    /// The scope of the locals that it declares.
    Block(Vec<Statement>),
    If(CodeTerm, Vec<Statement>, Vec<Statement>),
    Loop {
        range: Range,
        test: Option<CodeTerm>,
        body: Vec<Statement>,
        step: Vec<Statement>,
    },
    Break(Range),
    Continue(Range),
    Return(Range, Option<CodeTerm>),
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

/// Parses a part of a longer text. The part starts at `offset`, which is added to every range.
#[derive(Clone, Copy)]
struct CodeReader {
    offset: usize,
}

pub fn parse_term(text: &str) -> ParseResult<CodeTerm> {
    parse_term_at(text, 0)
}

pub fn parse_term_at(text: &str, offset: usize) -> ParseResult<CodeTerm> {
    let reader = CodeReader { offset };
    reader.term(reader.run(Rule::whole_expression, text)?.remove(0), 0)
}

/// One expression, or the two of `a..b`.
pub fn parse_span(text: &str, offset: usize) -> ParseResult<Vec<CodeTerm>> {
    let reader = CodeReader { offset };
    reader.run(Rule::whole_span, text)?.into_iter().map(|token| reader.term(token, 0)).collect()
}

pub fn parse_action(text: &str) -> ParseResult<Vec<Statement>> {
    let reader = CodeReader { offset: 0 };
    reader.statements(reader.run(Rule::whole_action, text)?)
}

pub fn parse_parameters(text: &str) -> ParseResult<Vec<(String, Type)>> {
    let reader = CodeReader { offset: 0 };
    reader
        .run(Rule::whole_parameters, text)?
        .into_iter()
        .map(|token| reader.parameter(token))
        .collect()
}

pub fn parse_definitions(text: &str) -> ParseResult<Vec<Definition>> {
    let reader = CodeReader { offset: 0 };
    let definition = |token: Token<'_>| {
        let mut parts: Vec<Token<'_>> = token.into_inner().collect();
        let body = reader.statements(parts.split_off(parts.len() - 1))?;
        let parameters =
            parts.drain(2..).map(|token| reader.parameter(token)).collect::<ParseResult<_>>()?;
        let (returns, name) = (Type::named(parts[0].as_str()), parts[1].as_str().to_owned());
        Ok(Definition { range: reader.range(&parts[1]), name, returns, parameters, body })
    };
    reader.run(Rule::whole_functions, text)?.into_iter().map(definition).collect()
}

fn word(token: &Token<'_>) -> String {
    token.as_str().trim_matches('\'').to_owned()
}

impl CodeReader {
    fn range(self, token: &Token<'_>) -> Range {
        let start = self.offset + token.as_span().start();
        start..start + token.as_str().trim_end().len()
    }

    fn run(self, rule: Rule, text: &str) -> ParseResult<Vec<Token<'_>>> {
        // The grammar recurses at brackets, at `?` and at each statement that holds another.
        let depth = (text.matches('?').count() + count_words(text, &["if", "for", "while"])) / 4;
        if let Some(at) = too_deep_at(text, depth, &[["/*", "*/"], ["//", "\n"], ["'", "'"]]) {
            return Err(too_deep(&(self.offset + at..self.offset + at)));
        }
        let tokens = CodeGrammar::parse(rule, text).map_err(|error| {
            let mistake = self.explain(text, &error);
            TextError { help: unsupported(text).or(mistake.help), ..mistake }
        })?;
        Ok(tokens.filter(|token| token.as_rule() != Rule::EOI).collect())
    }

    fn explain(self, text: &str, error: &pest::error::Error<Rule>) -> TextError {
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
        TextError { range, message: format!("expected {expected}, found {found}"), help }
    }

    fn parameter(self, token: Token<'_>) -> ParseResult<(String, Type)> {
        match &token.into_inner().collect::<Vec<_>>()[..] {
            [ty, name] => Ok((
                word(name),
                Type::named(ty.as_str()).ok_or_else(|| {
                    TextError::new(&self.range(ty), "a parameter cannot be `void`")
                })?,
            )),
            untyped => Ok((word(&untyped[0]), Type::Int)),
        }
    }

    fn term(self, token: Token<'_>, depth: usize) -> ParseResult<CodeTerm> {
        let (range, rule, text) = (self.range(&token), token.as_rule(), token.as_str());
        let mut parts: VecDeque<Token<'_>> = token.into_inner().collect();
        let inner = |token: Token<'_>| crate::base::limits::deeper(|| self.term(token, depth + 1));
        let too_large = || TextError::new(&range, "this does not fit in 64 bits");
        let form = match rule {
            _ if depth > MOST_NESTING => return Err(too_deep(&range)),
            Rule::real => CodeForm::Number(Number::Real(
                text.parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(too_large)?,
            )),
            Rule::whole if text.len() > 1 && text.starts_with('0') && !text.starts_with("0x") => {
                return Err(TextError::new(
                    &range,
                    "C would read this as octal; leave out the leading 0",
                ));
            }
            Rule::whole => {
                let (digits, radix) =
                    text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
                CodeForm::Number(Number::Int(
                    i64::from_str_radix(digits, radix).map_err(|_| too_large())?,
                ))
            }
            Rule::call => CodeForm::Call(
                word(&parts[0]),
                parts.into_iter().skip(1).map(inner).collect::<ParseResult<_>>()?,
            ),
            Rule::name => {
                let selector = |token: Token<'_>| match token.as_rule() {
                    Rule::expression => inner(token).map(Selector::Index),
                    _ => Ok(Selector::Member(word(&token))),
                };
                CodeForm::Name(
                    word(&parts[0]),
                    parts
                        .into_iter()
                        .skip(1)
                        .flat_map(Token::into_inner)
                        .map(selector)
                        .collect::<ParseResult<_>>()?,
                )
            }
            _ => {
                let choice = parts.pop_back_if(|last| last.as_rule() == Rule::choice);
                let test = self.chain(&mut parts, 0, depth)?;
                let Some(choice) = choice else { return Ok(test) };
                let operands = [Ok(test)].into_iter().chain(choice.into_inner().map(inner));
                CodeForm::Operator("?".to_owned(), operands.collect::<ParseResult<_>>()?)
            }
        };
        Ok(CodeTerm { range, form })
    }

    fn chain(
        self,
        tokens: &mut VecDeque<Token<'_>>,
        level: usize,
        mut depth: usize,
    ) -> ParseResult<CodeTerm> {
        let Some(operators) = PRECEDENCE.get(level) else {
            let token = tokens.pop_front().expect("the grammar provides an operand");
            if token.as_rule() != Rule::sign || depth > MOST_NESTING {
                return self.term(token, depth);
            }
            let operand = self.chain(tokens, level, depth + 1)?;
            return Ok(CodeTerm {
                range: self.range(&token).start..operand.range.end,
                form: CodeForm::Operator(word(&token), vec![operand]),
            });
        };
        let mut left = self.chain(tokens, level + 1, depth)?;
        while let Some(operator) = tokens.pop_front_if(|token| operators.contains(&token.as_str()))
        {
            depth += 1;
            let right = self.chain(tokens, level + 1, depth)?;
            left = CodeTerm {
                range: left.range.start..right.range.end,
                form: CodeForm::Operator(word(&operator), vec![left, right]),
            };
        }
        Ok(left)
    }

    fn statements<'a>(
        self,
        tokens: impl IntoIterator<Item = Token<'a>>,
    ) -> ParseResult<Vec<Statement>> {
        let parsed =
            tokens.into_iter().map(|token| crate::base::limits::deeper(|| self.statement(token)));
        Ok(parsed.collect::<ParseResult<Vec<_>>>()?.concat())
    }

    fn statement(self, token: Token<'_>) -> ParseResult<Vec<Statement>> {
        let (range, rule) = (self.range(&token), token.as_rule());
        let is_noise = |part: &Token<'_>| {
            matches!(part.as_rule(), Rule::semicolon | Rule::else_word | Rule::EOI)
        };
        let parts: Vec<Token<'_>> =
            token.clone().into_inner().filter(|part| !is_noise(part)).collect();
        let term = |at: usize| parts.get(at).map(|part| self.term(part.clone(), 0)).transpose();
        let body = |at: usize| self.statements(parts.get(at).cloned());
        let statement = match rule {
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
                let repetition = Statement::Loop {
                    range: self.range(&parts[0]),
                    test,
                    body: body(last)?,
                    step: body(last - 1)?,
                };
                Statement::Block([body(1)?, vec![repetition]].concat())
            }
            Rule::locals => {
                let local = |declarator: &Token<'_>| {
                    let declarator: Vec<Token<'_>> = declarator.clone().into_inner().collect();
                    let value =
                        declarator.get(1).map(|value| self.term(value.clone(), 0)).transpose()?;
                    Ok(Statement::Local {
                        range: self.range(&declarator[0]),
                        ty: Type::named(parts[0].as_str()),
                        name: word(&declarator[0]),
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
                    value: term(2)?
                        .unwrap_or(CodeTerm { range, form: CodeForm::Number(Number::Int(1)) }),
                }
            }
        };
        Ok(vec![statement])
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
