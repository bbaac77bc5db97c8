//! Writes expressions, statements, declarations, strings and comments as C text.

use std::fmt::{self, Display, Formatter};

use super::syntax::{CExpr, CExprKind, CStatement, Callee, Precedence, Record};
use crate::base::limits::deeper;
use crate::model::code::Type;

const INDENT: &str = "    ";

pub fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::Int => "int64_t",
        Type::Real => "double",
    }
}

/// A string literal. `?` is escaped so that no trigraph can form.
pub fn string(text: &str) -> String {
    let escaped = |byte: u8| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escaped).collect::<String>())
}

pub fn comment(text: &str) -> String {
    let is_invisible = |c: char| {
        c.is_control()
            || matches!(c, '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    format!(
        "/* {} */",
        text.replace(is_invisible, " ")
            .replace("*/", "* /")
            .replace("/*", "/ *")
            .replace("??", "? ? ")
    )
}

pub fn indented(lines: &[String]) -> Vec<String> {
    lines.iter().map(|line| format!("{INDENT}{line}")).collect()
}

/// A member of a struct. `remark` becomes a comment unless it only repeats the name.
pub fn field(ty: &str, name: &str, size: Option<usize>, remark: &str) -> String {
    let size = size.map(|size| format!("[{size}]")).unwrap_or_default();
    let remark = if remark == name { String::new() } else { format!(" {}", comment(remark)) };
    format!("{ty} {name}{size};{remark}")
}

pub fn enumeration(name: &str, constants: &[String]) -> String {
    format!("typedef enum {{\n{}\n}} {name};\n", indented(constants).join(",\n"))
}

pub fn structure(name: &str, fields: &[String]) -> String {
    let filler = ["char none; /* C has no empty struct. */".to_owned()];
    let fields = indented(if fields.is_empty() { &filler } else { fields }).join("\n");
    format!("typedef struct {{\n{fields}\n}} {name};\n")
}

/// The lines of a member that is a struct. There are none if it would be empty.
pub fn inner_struct(names: &str, members: &[String]) -> Vec<String> {
    if members.is_empty() {
        return Vec::new();
    }
    [vec!["struct {".to_owned()], indented(members), vec![format!("}} {names};")]].concat()
}

impl Record {
    fn path(self) -> &'static str {
        match self {
            Record::Work => "s->",
            Record::Now => "s->now->",
            Record::Next => "s->next.",
            Record::Signals => "s->signals.",
            Record::Wrote => "s->wrote.",
            Record::Held => "s->held.",
            Record::IsHeld => "s->is_held.",
            Record::Named => "",
        }
    }
}

impl Callee {
    pub fn name(&self) -> &str {
        match self {
            Callee::Runtime(helper) => helper.name(),
            Callee::Maths(name) => name,
            Callee::Model(_, name) | Callee::Generated(name) => name,
        }
    }
}

/// An operand, in brackets unless it binds more tightly than the given precedence.
struct Bracketed<'a>(&'a CExpr, Precedence);

impl Display for Bracketed<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Bracketed(operand, outer) = *self;
        match operand.precedence() {
            inner if inner < outer || inner == Precedence::Atom => operand.fmt(out),
            _ => write!(out, "({operand})"),
        }
    }
}

impl Display for CExpr {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let operand = |position: usize, outer| Bracketed(&self.operands[position], outer);
        let join = |out: &mut Formatter<'_>, separator: &str, outer| {
            (0..self.operands.len()).try_for_each(|position| {
                let separator = if position == 0 { "" } else { separator };
                write!(out, "{separator}{}", operand(position, outer))
            })
        };
        deeper(|| match &self.kind {
            CExprKind::Leaf(text) => out.write_str(text),
            CExprKind::Work => out.write_str("s"),
            CExprKind::Field(record, name) => {
                let mut pieces = name.split("[]");
                write!(out, "{}{}", record.path(), pieces.next().unwrap_or_default())?;
                let mut indices = self.operands.iter();
                indices.try_for_each(|index| {
                    write!(out, "[{index}]{}", pieces.next().unwrap_or_default())
                })
            }
            CExprKind::Call(callee) => {
                write!(out, "{}(", callee.name())?;
                join(out, ", ", Precedence::Assignment)?;
                out.write_str(")")
            }
            CExprKind::Prefix(sign) => write!(out, "{sign}{}", operand(0, Precedence::Atom)),
            CExprKind::Cast(ty) => write!(out, "({ty}){}", operand(0, Precedence::Atom)),
            CExprKind::Postfix(sign) => write!(out, "{}{sign}", operand(0, Precedence::Atom)),
            CExprKind::Infix(sign, Precedence::Loose) => {
                join(out, &format!(" {sign} "), Precedence::Atom)
            }
            CExprKind::Infix(sign, precedence) => join(out, &format!(" {sign} "), *precedence),
            CExprKind::Conditional => {
                let [test, then, otherwise] =
                    [0, 1, 2].map(|position| operand(position, Precedence::Logic));
                write!(out, "{test} ? {then} : {otherwise}")
            }
        })
    }
}

/// Where the body of an `if` or a loop has braces.
#[derive(Clone, Copy, PartialEq)]
pub enum Braces {
    Always,
    UnlessItIsShort,
}

/// The lines between the braces of a function.
pub fn body(statements: &[CStatement], braces: Braces) -> String {
    let mut printer = StatementPrinter { text: String::new(), depth: 0, braces };
    printer.indented(statements);
    printer.text
}

struct StatementPrinter {
    text: String,
    depth: usize,
    braces: Braces,
}

/// The text of a statement that may follow `if (...)` on the same line.
fn inline(statement: &CStatement) -> Option<String> {
    Some(match statement {
        CStatement::Evaluate(expression) => format!("{expression};"),
        CStatement::Break => "break;".to_owned(),
        CStatement::Continue => "continue;".to_owned(),
        CStatement::Return(None) => "return;".to_owned(),
        CStatement::Return(Some(value)) => format!("return {value};"),
        _ => return None,
    })
}

impl StatementPrinter {
    fn line(&mut self, line: &str) {
        self.text.extend(std::iter::repeat_n(INDENT, self.depth).chain([line, "\n"]));
    }

    fn indented(&mut self, statements: &[CStatement]) {
        self.depth += 1;
        deeper(|| statements.iter().for_each(|statement| self.statement(statement)));
        self.depth -= 1;
    }

    /// A head such as `if (...)`, and the statements that it controls.
    fn controlled(&mut self, head: &str, body: &[CStatement]) {
        if let ([only], Braces::UnlessItIsShort) = (body, self.braces)
            && let Some(only) = inline(only)
        {
            return self.line(&format!("{head} {only}"));
        }
        self.line(&format!("{head} {{"));
        self.indented(body);
        self.line("}");
    }

    fn case(&mut self, label: &str, body: &[CStatement]) {
        let head =
            if label == "default" { "default:".to_owned() } else { format!("case {label}:") };
        if let [CStatement::Return(_)] = body {
            return self.controlled(&head, body);
        }
        let needs_braces = body.iter().any(|statement| {
            matches!(statement, CStatement::Declare(..) | CStatement::DeclareArray(..))
        });
        self.line(&format!("{head}{}", if needs_braces { " {" } else { "" }));
        self.indented(body);
        self.indented(&[CStatement::Break]);
        if needs_braces {
            self.line("}");
        }
    }

    fn statement(&mut self, statement: &CStatement) {
        match statement {
            CStatement::Declare(variable, None) => self.line(&format!("{variable};")),
            CStatement::Declare(variable, Some(value)) => {
                self.line(&format!("{variable} = {value};"))
            }
            CStatement::DeclareArray(variable, elements) => {
                self.line(&format!("{variable}[] = {{"));
                elements.iter().for_each(|element| self.line(&format!("{INDENT}{element},")));
                self.line("};");
            }
            CStatement::If(test, then, otherwise) if otherwise.is_empty() => {
                self.controlled(&format!("if ({test})"), then)
            }
            CStatement::If(test, then, otherwise) => {
                self.line(&format!("if ({test}) {{"));
                self.indented(then);
                self.line("} else {");
                self.indented(otherwise);
                self.line("}");
            }
            CStatement::For { counter, test, step, body } => {
                let [test, step] = [test, step]
                    .map(|part| part.as_ref().map(|part| format!(" {part}")).unwrap_or_default());
                self.controlled(&format!("for (int32_t {counter} = 0;{test};{step})"), body);
            }
            CStatement::While(test, body) => self.controlled(&format!("while ({test})"), body),
            CStatement::Chain(arms, otherwise) => {
                for (position, (test, body)) in arms.iter().enumerate() {
                    self.line(&format!(
                        "{}if ({test}) {{",
                        if position == 0 { "" } else { "} else " }
                    ));
                    self.indented(body);
                }
                if !otherwise.is_empty() {
                    self.line("} else {");
                    self.indented(otherwise);
                }
                self.line("}");
            }
            CStatement::Comment(text) => self.line(&comment(text)),
            CStatement::Switch(subject, cases) => {
                self.line(&format!("switch ({subject}) {{"));
                cases.iter().for_each(|(label, body)| self.case(label, body));
                self.line("}");
            }
            CStatement::Evaluate(_)
            | CStatement::Break
            | CStatement::Continue
            | CStatement::Return(_) => inline(statement).iter().for_each(|line| self.line(line)),
        }
    }
}
