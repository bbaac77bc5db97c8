//! From SMV text to modules, by `grammar/smv.pest`.

use pest::Parser;
use pest::iterators::{Pair, Pairs};

use super::ast::{AssignmentTime, Ast, Module, ModuleItem, Query, QueryKind, TermId, TypeSpec};
use super::psl;
use crate::base::cancellation::checkpoint;
use crate::base::limits::with_stack;
use crate::base::{Diagnostics, FileId, Span};
use crate::lang::syntax::first_token;
use crate::model::program::Lifetime;

/// How deep brackets, `case` and `?:` may nest. Generated models nest far deeper than written ones.
const MOST_NESTING: usize = 10_000;
/// The least that the parser's tokens take for a byte of text that is no space.
const TOKEN_BYTES_PER_BYTE: usize = 20;
const STACK_BYTES_PER_LEVEL: usize = 24 << 10;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/smv.pest"]
struct SmvGrammar;

pub type Token<'a> = Pair<'a, Rule>;

pub struct SmvReader<'a> {
    pub file: FileId,
    /// Where the text that is parsed starts in the file.
    pub offset: usize,
    pub ast: &'a mut Ast,
    pub diagnostics: &'a mut Diagnostics,
}

/// The parts of a token that carry meaning.
pub fn parts<'a>(token: Token<'a>) -> impl Iterator<Item = Token<'a>> {
    use Rule::*;
    token.into_inner().filter(|part| {
        !matches!(
            part.as_rule(),
            colon
                | becomes
                | semicolon
                | module_word
                | array_word
                | of_word
                | process_word
                | defines_word
                | assign_word
                | name_word
                | context_word
                | case_word
                | esac_word
        )
    })
}

pub fn take<'a>(tokens: &mut impl Iterator<Item = Token<'a>>) -> Token<'a> {
    tokens.next().expect("the grammar provides this part")
}

/// The entry of the space-separated `words` that equals `text`, as a `'static` string.
pub fn spelled(words: &'static str, text: &str) -> &'static str {
    words.split(' ').find(|word| *word == text).expect("the grammar has no other word here")
}

/// The length of the name or number that `text` starts with. Inside a name, `--` starts no comment.
pub fn name_length(text: &[u8]) -> usize {
    if let [b'"', rest @ ..] = text {
        let end = rest.iter().position(|byte| matches!(byte, b'"' | b'\n'));
        return end.filter(|&end| rest[end] == b'"').map_or(0, |end| end + 2);
    }
    let is_a_name = text.first().is_some_and(|first| first.is_ascii_alphabetic() || *first == b'_');
    let goes_on = |at: &usize| match text[*at] {
        b'-' => is_a_name && text.get(at + 1) != Some(&b'>'),
        b'$' | b'#' => is_a_name,
        byte => byte.is_ascii_alphanumeric() || byte == b'_',
    };
    (0..text.len()).take_while(goes_on).count()
}

/// The length of the comment or line marker that `text` starts with, if any.
pub fn comment_length(text: &str) -> Option<usize> {
    if let [b'\n', b'#', b' ', b'0'..=b'9', ..] = text.as_bytes() {
        return Some(text[1..].find('\n').map_or(text.len(), |end| end + 1));
    }
    match text.strip_prefix("/--") {
        Some(rest) => Some(rest.find("--/").map_or(text.len(), |end| end + 6)),
        None => text.starts_with("--").then(|| text.find('\n').unwrap_or(text.len())),
    }
}

/// The deepest nesting, or where it passes the limit.
fn nesting(text: &str) -> Result<usize, usize> {
    let (mut depth, mut deepest, mut open_conditions, mut at) = (0usize, 0, 0, 0);
    let bytes = text.as_bytes();
    while let Some(&byte) = bytes.get(at) {
        let word = name_length(&bytes[at..]);
        let mut length = word.max(1);
        match (byte, &bytes[at..at + word]) {
            (b'-' | b'/' | b'\n', _) if let Some(comment) = comment_length(&text[at..]) => {
                length = comment
            }
            (b'(' | b'[' | b'{', _) | (_, b"case") => depth += 1,
            (b')' | b']' | b'}', _) | (_, b"esac") => depth = depth.saturating_sub(1),
            (b'?', _) | (_, b"array") => open_conditions += 1,
            (b':' | b';', _) => open_conditions -= usize::from(open_conditions > 0),
            _ => {}
        }
        deepest = deepest.max(depth + open_conditions);
        if deepest > MOST_NESTING {
            return Err(at);
        }
        at += length;
    }
    Ok(deepest)
}

impl SmvReader<'_> {
    pub fn span(&self, token: &Token<'_>) -> Span {
        let start = self.offset + token.as_span().start();
        Span::new(self.file, start, start + token.as_str().trim_end().len())
    }

    pub fn read_file(&mut self, text: &str) -> Option<()> {
        checkpoint(text.split_whitespace().map(str::len).sum::<usize>() * TOKEN_BYTES_PER_BYTE);
        self.run(Rule::file, text, |reader, tokens| {
            for token in tokens.filter(|token| token.as_rule() == Rule::module) {
                let module = reader.module(token);
                reader.ast.modules.push(module);
            }
        })
    }

    pub fn read_expression(&mut self, text: &str) -> Option<TermId> {
        self.run(Rule::whole_expression, text, |reader, mut tokens| reader.term(take(&mut tokens)))
    }

    fn run<T>(
        &mut self,
        rule: Rule,
        text: &str,
        build: impl FnOnce(&mut Self, Pairs<'_, Rule>) -> T,
    ) -> Option<T> {
        let too_deep = |at: usize| {
            self.diagnostics.error(
                Span::new(self.file, self.offset + at, self.offset + at + 1),
                format!("this is nested more than {MOST_NESTING} deep"),
            )
        };
        let depth = nesting(text).map_err(too_deep).ok()?;
        with_stack((depth + 20) * STACK_BYTES_PER_LEVEL, || match SmvGrammar::parse(rule, text) {
            Ok(tokens) => Some(build(self, tokens)),
            Err(error) => {
                self.explain(text, &error);
                None
            }
        })
    }

    fn explain(&mut self, text: &str, error: &pest::error::Error<Rule>) {
        let (at, expects) = crate::lang::syntax::dead_end(error);
        let phrases = [
            (Rule::becomes, "`:=`"),
            (Rule::semicolon, "`;` or an operator"),
            (Rule::colon, "`:`"),
            (Rule::of_word, "`of`"),
            (Rule::esac_word, "another condition or `esac`"),
            (Rule::boolean_type, "a type"),
            (Rule::operator, "an operator, a closing bracket or a new section"),
            (Rule::variables_word, "a declaration or a section such as `VAR`, `ASSIGN` or `SPEC`"),
            (Rule::module_word, "`MODULE`"),
            (Rule::expression, "an expression"),
            (Rule::sign, "an expression"),
        ];
        let expected = phrases
            .into_iter()
            .find(|phrase| expects(phrase.0))
            .map_or("a name", |phrase| phrase.1);
        let rest = &text[at..];
        let (word, length, found) = first_token(rest);
        let place = Span::new(self.file, self.offset + at, self.offset + at + length);
        if rest.starts_with("@TIME_DOMAIN") {
            let message = "`@TIME_DOMAIN` starts a timed nuXmv model, and those are not supported";
            return self.diagnostics.error(place, message);
        }
        let help = if rest.starts_with('"') && name_length(rest.as_bytes()) == 0 {
            Some("a name in quotes must end on the same line".to_owned())
        } else if rest.starts_with('#') {
            Some("csmv runs no preprocessor; expand the file with `cpp -P` first".to_owned())
        } else if !word.is_empty()
            && word.is_ascii()
            && SmvGrammar::parse(Rule::identifier, word).is_err()
            && !word.starts_with(char::is_numeric)
        {
            Some(format!("`{word}` is a reserved word"))
        } else {
            None
        };
        self.diagnostics.error_with_help(
            place,
            format!("expected {expected}, found {found}"),
            || help,
        );
    }

    fn module(&mut self, token: Token<'_>) -> Module {
        let mut parts = parts(token);
        let name = take(&mut parts);
        let parameters = take(&mut parts)
            .into_inner()
            .map(|name| (name.as_str().to_owned(), self.span(&name)))
            .collect();
        let mut items = Vec::new();
        parts.for_each(|section| self.section(section, &mut items));
        Module { name: name.as_str().to_owned(), span: self.span(&name), parameters, items }
    }

    fn section(&mut self, token: Token<'_>, items: &mut Vec<ModuleItem>) {
        let (rule, span) = (token.as_rule(), self.span(&token));
        let mut inner = parts(token);
        match rule {
            Rule::variables => {
                let lifetime = match take(&mut inner).as_str() {
                    "VAR" => Lifetime::State,
                    "IVAR" => Lifetime::Input,
                    _ => Lifetime::Frozen,
                };
                for mut declaration in inner.map(parts) {
                    let name = self.term(take(&mut declaration));
                    items.push(ModuleItem::Variable(
                        name,
                        lifetime,
                        self.type_spec(take(&mut declaration)),
                    ));
                }
            }
            Rule::defines => items.extend(inner.map(parts).map(|mut define| {
                ModuleItem::Define(self.term(take(&mut define)), self.term(take(&mut define)))
            })),
            Rule::assignments => {
                for mut assignment in inner.map(|assignment| parts(assignment).peekable()) {
                    let time = match assignment
                        .next_if(|part| part.as_rule() == Rule::moment)
                        .map(|word| word.as_str())
                    {
                        None => AssignmentTime::Always,
                        Some("init") => AssignmentTime::Init,
                        Some(_) => AssignmentTime::Next,
                    };
                    items.push(ModuleItem::Assign(
                        time,
                        self.term(take(&mut assignment)),
                        self.term(take(&mut assignment)),
                    ));
                }
            }
            Rule::constraint => {
                let keyword =
                    spelled("INIT INVAR TRANS FAIRNESS JUSTICE", take(&mut inner).as_str());
                items.push(ModuleItem::Constraint(keyword, self.term(take(&mut inner))));
            }
            Rule::compassion => {
                items.push(ModuleItem::Compassion([(); 2].map(|()| self.term(take(&mut inner)))))
            }
            Rule::constants => {
                items.extend(inner.map(|name| ModuleItem::Constant(self.term(name))))
            }
            Rule::isa => items.push(ModuleItem::Isa(take(&mut inner).as_str().to_owned(), span)),
            Rule::functions => self
                .diagnostics
                .error(span, "`FUN` declares uninterpreted functions, which csmv does not support"),
            _ => items.push(ModuleItem::Query(self.query(rule, inner))),
        }
    }

    fn query<'t>(&mut self, rule: Rule, mut inner: impl Iterator<Item = Token<'t>>) -> Query {
        let keyword = (rule == Rule::specification)
            .then(|| spelled("SPEC CTLSPEC LTLSPEC INVARSPEC", take(&mut inner).as_str()));
        let name = parts(take(&mut inner))
            .next()
            .map(|name| self.term(name))
            .map(|name| self.ast.terms[name].span);
        let body = take(&mut inner);
        let span = self.span(&body);
        let kind = match (keyword, rule) {
            (Some(keyword), _) => QueryKind::Formula(keyword, self.term(body)),
            (_, Rule::psl) => {
                let property = psl::read(body.as_str(), span, self.ast);
                let (context, span) =
                    property.as_ref().map_or((None, span), |read| (read.context, read.span));
                return Query { name, kind: QueryKind::Psl(property), context, span };
            }
            _ => {
                let mut distance = parts(body);
                let is_longest = take(&mut distance).as_str() == "MAX";
                QueryKind::Distance {
                    is_longest,
                    ends: [(); 2].map(|()| self.term(take(&mut distance))),
                }
            }
        };
        let context = inner
            .next()
            .and_then(|context| parts(context).next())
            .map(|instance| self.term(instance));
        Query { name, kind, context, span }
    }

    fn type_spec(&mut self, token: Token<'_>) -> TypeSpec {
        let (rule, span) = (token.as_rule(), self.span(&token));
        let mut inner = parts(token.clone()).peekable();
        match rule {
            Rule::boolean_type => TypeSpec::Boolean,
            Rule::word_type => {
                let is_signed = inner
                    .next_if(|part| part.as_rule() == Rule::signedness)
                    .is_some_and(|word| word.as_str() == "signed");
                TypeSpec::Word { is_signed, width: self.term(take(&mut inner)) }
            }
            Rule::word_array => {
                self.diagnostics.error(
                    span,
                    "csmv does not support arrays that are indexed by a word or without bounds",
                );
                TypeSpec::Boolean
            }
            Rule::array_type => TypeSpec::Array(
                self.term(take(&mut inner)),
                Box::new(self.type_spec(take(&mut inner))),
            ),
            Rule::enumeration => TypeSpec::Listed(inner.map(|value| self.term(value)).collect()),
            Rule::process | Rule::instance => {
                let mut instance =
                    parts(if rule == Rule::process { take(&mut inner) } else { token });
                let module = take(&mut instance);
                let arguments = instance.map(|argument| self.term(argument)).collect();
                TypeSpec::Instance {
                    module: module.as_str().to_owned(),
                    arguments,
                    is_process: rule == Rule::process,
                    span: self.span(&module),
                }
            }
            _ => TypeSpec::Range(self.term(token)),
        }
    }
}
