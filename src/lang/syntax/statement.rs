//! Parses statements and functions by `grammar/code.pest`.

use super::code::{
    Case, CodeForm, CodeReader, CodeTerm, Definition, Identifier, Number, Rule, Statement, Token,
    TypeAst, take,
};
use super::error::ParseResult;
use super::memo::Memo;
use crate::base::limits::deeper;

pub fn parse_action(text: &str) -> ParseResult<Vec<Statement>> {
    static TREES: Memo<Vec<Statement>> = Memo::new();
    let reader = CodeReader::default();
    TREES.tree(text, || reader.statements(reader.run(Rule::whole_action, text)?))
}

pub fn parse_parameters(text: &str) -> ParseResult<Vec<(Identifier, Option<TypeAst>)>> {
    let reader = CodeReader::default();
    let tokens = reader.run(Rule::whole_parameters, text)?;
    tokens.into_iter().map(|token| reader.parameter(token)).collect()
}

pub fn parse_definitions(text: &str) -> ParseResult<Vec<Definition>> {
    static TREES: Memo<Vec<Definition>> = Memo::new();
    let reader = CodeReader::default();
    let definition = |token: Token<'_>| {
        let mut parts: Vec<Token<'_>> = token.into_inner().collect();
        let is_external = parts[0].as_rule() == Rule::extern_word;
        parts.drain(..usize::from(is_external));
        let body = reader
            .statements(Vec::from_iter(parts.pop_if(|last| last.as_rule() == Rule::block)))?;
        let parameters =
            parts.drain(2..).map(|token| reader.parameter(token)).collect::<ParseResult<_>>()?;
        let returns =
            Some(reader.data_type(parts.remove(0))?).filter(|ty| ty.word() != Some("void"));
        Ok(Definition {
            is_external,
            name: reader.identifier(&parts[0]),
            returns,
            parameters,
            body,
        })
    };
    TREES.tree(text, || {
        reader.run(Rule::whole_functions, text)?.into_iter().map(definition).collect()
    })
}

/// The dimensions among the parts of `token`, and its other parts.
fn split_dimensions(token: Token<'_>) -> (Vec<Token<'_>>, Vec<Token<'_>>) {
    token.into_inner().partition(|part| part.as_rule() == Rule::dimension)
}

impl CodeReader {
    fn parameter(self, token: Token<'_>) -> ParseResult<(Identifier, Option<TypeAst>)> {
        let (dimensions, parts) = split_dimensions(token);
        Ok(match &parts[..] {
            [ty, name] => {
                let element = self.data_type(ty.clone())?;
                (self.identifier(name), Some(self.array_of(element, dimensions)?))
            }
            untyped => (self.identifier(&untyped[0]), None),
        })
    }

    fn statements<'a>(
        self,
        tokens: impl IntoIterator<Item = Token<'a>>,
    ) -> ParseResult<Vec<Statement>> {
        let mut statements = Vec::new();
        for token in tokens {
            statements.extend(deeper(|| self.statement(token))?);
        }
        Ok(statements)
    }

    fn local(self, ty: &TypeAst, declarator: Token<'_>) -> ParseResult<Statement> {
        let (dimensions, parts) = split_dimensions(declarator);
        Ok(Statement::Local {
            ty: self.array_of(ty.clone(), dimensions)?,
            name: self.identifier(&parts[0]),
            value: parts.get(1).map(|value| self.term(value.clone(), 0)).transpose()?,
        })
    }

    fn case(self, token: Token<'_>) -> ParseResult<Case> {
        let (written, body): (Vec<Token<'_>>, Vec<Token<'_>>) =
            token.into_inner().partition(|part| part.as_rule() == Rule::label);
        let (mut labels, mut default) = (Vec::new(), None);
        for label in written {
            match label.clone().into_inner().nth(1) {
                Some(value) => labels.push(self.term(value, 0)?),
                None => default = Some(self.range(&label)),
            }
        }
        Ok(Case { labels, default, body: self.statements(body)? })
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
            Rule::switch => {
                let mut parts = parts.into_iter();
                let selector = self.term(take(&mut parts), 0)?;
                Statement::Switch(
                    selector,
                    parts.map(|case| self.case(case)).collect::<ParseResult<_>>()?,
                )
            }
            Rule::while_loop => Statement::Loop {
                range: self.range(&parts[0]),
                test: term(1)?,
                body: body(2)?,
                step: Vec::new(),
            },
            Rule::for_loop => {
                let (last, test) =
                    (parts.len() - 1, if parts.len() == 5 { term(2)? } else { None });
                let mut statements = body(1)?;
                statements.push(Statement::Loop {
                    range: self.range(&parts[0]),
                    test,
                    body: body(last)?,
                    step: body(last - 1)?,
                });
                Statement::Block(statements)
            }
            Rule::locals => {
                let ty = self.data_type(parts[0].clone())?;
                return parts[1..].iter().map(|local| self.local(&ty, local.clone())).collect();
            }
            Rule::var_local => Statement::Local {
                ty: self.data_type(parts[2].clone())?,
                name: self.identifier(&parts[1]),
                value: term(3)?,
            },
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
