//! Spells a parsed guard or formula in either notation.

use super::known_names::KnownNames;
use crate::base::limits::deeper;
use crate::lang::csm::vocabulary::Form;
use crate::lang::csm::{is_word, without_comments};
use crate::lang::syntax::code::{CodeForm, CodeTerm, Number};
use crate::lang::syntax::{
    FormulaAst, FormulaKind, Name, Piece, SignalSource, formula_parser, parse_timed, time_window,
};
use crate::lang::xml::{Element, Text, one_line};
use crate::model::{Notation, Operator};

/// How tightly the outermost operator of a text binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Binder,
    Iff,
    Implies,
    /// `?` and the bitwise operators of `.csm`.
    Bitwise,
    Or,
    Xor,
    And,
    Until,
    Comparison,
    Prefix,
    Primary,
}

type Spelled = (String, Binding);

struct Speller<'a> {
    source: &'a str,
    names: &'a KnownNames,
    is_csm: bool,
    /// The words at which `.csm` would end the formula, if they followed an operator that is a word.
    keywords: Vec<&'static str>,
    /// The bounds on time of a measure's probability.
    window: &'a str,
    /// A predicate without a value is false. In an edge's guard it is a fault instead, unless another
    /// operand decides the guard, and in C that must be an earlier one.
    is_edge: bool,
    quantified: Vec<String>,
}

/// Replaces the formula in `attribute` by its spelling in `notation`. One that does not parse stays.
pub fn respell(element: &mut Element, attribute: &str, names: &KnownNames, notation: Notation) {
    let written = element.value(attribute).unwrap_or_default().to_owned();
    let source = without_comments(&written, &mut element.trivia);
    let (parser, is_timed) = (formula_parser(element.notation), attribute == "probability");
    let parsed =
        if is_timed { parse_timed(&source, parser).map(|timed| timed.0) } else { parser(&source) };
    let Ok(formula) = parsed else { return };
    let mut speller = Speller {
        source: &source,
        names,
        is_csm: notation == Notation::Csm,
        keywords: Form::of(&element.name).into_iter().flat_map(Form::clause_words).collect(),
        window: time_window(&source).filter(|_| is_timed).map_or("", |window| &source[window]),
        is_edge: element.name == "edge",
        quantified: Vec::new(),
    };
    // A template may put its parameter under any operator.
    let is_bound = element.name == "bind";
    let (text, _) = match &formula.kind {
        FormulaKind::Data(term) if is_bound && !is_truth_valued(term) => {
            speller.in_braces(std::slice::from_ref(term))
        }
        _ => speller.formula(&formula, is_bound),
    };
    element.set(attribute, Text::at(&text, element.span));
}

/// A name as `.csm` declares it, and as a formula of either notation spells it.
pub fn name_text(name: &Name) -> String {
    let quoted = |text: &str, needs_quotes: bool| {
        if needs_quotes || !is_word(text) { format!("'{text}'") } else { text.to_owned() }
    };
    let mut text =
        quoted(&name.head, name.is_quoted || ["and", "or", "not"].contains(&&*name.head));
    for (position, piece) in name.rest.iter().enumerate() {
        text += &match piece {
            Piece::Dot if matches!(name.rest.get(position + 1), Some(Piece::Text(_))) => {
                ".".to_owned()
            }
            Piece::Dot => "'.'".to_owned(),
            Piece::Text(word) => quoted(word, !text.ends_with('.')),
            Piece::Index(index) => format!("[{index}]"),
            Piece::EveryIndex => "[*]".to_owned(),
        };
    }
    text
}

pub fn names_text(names: &[Name]) -> String {
    names.iter().map(name_text).collect::<Vec<_>>().join(", ")
}

fn source_text(source: &SignalSource) -> String {
    let machine = source.machine.as_ref().map(|machine| format!(" from {}", name_text(machine)));
    name_text(&source.signal) + &machine.unwrap_or_default()
}

fn above((text, binding): Spelled, least: Binding) -> String {
    if binding < least { format!("({text})") } else { text }
}

fn quantifier(is_universal: bool) -> &'static str {
    if is_universal { "forall" } else { "exists" }
}

fn path_letter(quantifier: Operator) -> &'static str {
    if quantifier == Operator::AllPaths { "A" } else { "E" }
}

fn until_word(operator: Operator) -> Option<&'static str> {
    match operator {
        Operator::Until(_) => Some("U"),
        Operator::WeakUntil => Some("W"),
        Operator::Release => Some("R"),
        Operator::Since => Some("S"),
        _ => None,
    }
}

fn is_truth_valued(term: &CodeTerm) -> bool {
    let signs = ["!", "&&", "||", "==", "!=", "<", "<=", ">", ">="];
    matches!(&term.form, CodeForm::Operator(sign, _) if signs.contains(&sign.as_str()))
}

impl Speller<'_> {
    /// With `isolates_partial`, a predicate that may have no value must not merge with those around it.
    fn formula(&mut self, formula: &FormulaAst, isolates_partial: bool) -> Spelled {
        let (text, binding) = deeper(|| self.bare(formula, isolates_partial));
        let keeps_parentheses = formula.is_parenthesised && binding < Binding::Primary;
        if keeps_parentheses { (format!("({text})"), Binding::Primary) } else { (text, binding) }
    }

    /// What follows an operator that is a word.
    fn operand(&mut self, operand: &FormulaAst, least: Binding) -> String {
        let text = above(self.formula(operand, false), least);
        let first =
            text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        if self.is_csm && self.keywords.contains(&first) { format!("({text})") } else { text }
    }

    fn prefixed(&mut self, word: &str, body: &FormulaAst) -> Spelled {
        (format!("{word} {}", self.operand(body, Binding::Prefix)), Binding::Prefix)
    }

    fn binder(&mut self, head: String, body: &FormulaAst) -> Spelled {
        (format!("{head}: {}", self.formula(body, false).0), Binding::Binder)
    }

    fn quantified(&mut self, head: String, var: &str, body: &FormulaAst) -> Spelled {
        self.quantified.push(var.to_owned());
        let spelled = self.binder(head, body);
        self.quantified.pop();
        spelled
    }

    fn bare(&mut self, formula: &FormulaAst, isolates_partial: bool) -> Spelled {
        let primary = |text: String| (text, Binding::Primary);
        match &formula.kind {
            FormulaKind::Truth(digit) if self.is_csm => {
                primary((digit.to_string() == "1").to_string())
            }
            FormulaKind::Truth(digit) => primary(digit.to_string()),
            FormulaKind::Data(term) if self.is_csm => self.without_braces(term, isolates_partial),
            FormulaKind::Data(term) => self.in_braces(std::slice::from_ref(term)),
            FormulaKind::Expression(term) => self.with_braces(term),
            FormulaKind::Name(name) => primary(name_text(name)),
            FormulaKind::Apply(operator, operands) => {
                self.applied(*operator, operands, isolates_partial)
            }
            FormulaKind::Ctl(quantifier, path) => match &path.kind {
                FormulaKind::Apply(operator, operands)
                    if let Some(word) = until_word(*operator) =>
                {
                    let [left, right] =
                        [0, 1].map(|at| self.operand(&operands[at], Binding::Comparison));
                    primary(format!("{}[{left} {word} {right}]", path_letter(*quantifier)))
                }
                _ => (
                    path_letter(*quantifier).to_owned() + &self.bare(path, false).0,
                    Binding::Prefix,
                ),
            },
            FormulaKind::Bounded { always, bounds: [from, to], body } => {
                self.prefixed(&format!("{}[{from}..{to}]", if *always { "G" } else { "F" }), body)
            }
            FormulaKind::Past { always, body } => {
                self.prefixed(if *always { "H" } else { "O" }, body)
            }
            FormulaKind::NextChange { machine, body } => {
                self.prefixed(&format!("X@{}", name_text(machine)), body)
            }
            FormulaKind::Stuck(machine) => primary(format!("stuck({})", name_text(machine))),
            FormulaKind::Emits(source) => primary(source_text(source)),
            FormulaKind::Exclusive(sources) => {
                let sources: Vec<String> = sources.iter().map(source_text).collect();
                primary(format!("exclusive({})", sources.join(", ")))
            }
            FormulaKind::OverIndices { all, var, bounds: [from, to], body } => {
                self.quantified(format!("{} {var} in {from}..{to}", quantifier(*all)), var, body)
            }
            FormulaKind::OverNodes { all, var, machine, body } => self.quantified(
                format!("{} {var} in {}", quantifier(*all), name_text(machine)),
                var,
                body,
            ),
            FormulaKind::OverStates { all, var, filter, body } => {
                let filter = self.operand(filter, Binding::Iff);
                self.binder(format!("{} {var} where {filter}", quantifier(*all)), body)
            }
            FormulaKind::InState(var) => (format!("in {var}"), Binding::Prefix),
            FormulaKind::AtState(var, body) => self.binder(format!("at {var}"), body),
            FormulaKind::Fixpoint { least, var, body } => {
                self.binder(format!("{} {var}", if *least { "mu" } else { "nu" }), body)
            }
        }
    }

    fn applied(
        &mut self,
        operator: Operator,
        operands: &[FormulaAst],
        isolates_partial: bool,
    ) -> Spelled {
        let (is_csm, inherited) = (self.is_csm, isolates_partial);
        let is_edge = self.is_edge;
        let mut joined = |sign: &str, least: Binding, isolates_partial: bool| {
            let texts = operands.iter().enumerate().map(|(at, operand)| match &operand.kind {
                // On numbers the `^` of C would be bitwise.
                FormulaKind::Data(term) if operator == Operator::Xor && !is_truth_valued(term) => {
                    self.in_braces(std::slice::from_ref(term)).0
                }
                _ if self.is_edge => {
                    let is_followed = at + 1 < operands.len() && least >= Binding::Or;
                    above(self.formula(operand, inherited || is_followed), least)
                }
                _ => above(self.formula(operand, isolates_partial), least),
            });
            texts.collect::<Vec<_>>().join(sign)
        };
        match operator {
            Operator::Not => {
                let operand = self.formula(&operands[0], inherited || !is_edge);
                let binding =
                    if operand.1 == Binding::Prefix { operand.1 } else { Binding::Primary };
                (format!("!{}", above(operand, Binding::Prefix)), binding)
            }
            Operator::And if is_csm => {
                (joined(" && ", Binding::And, isolates_partial), Binding::And)
            }
            Operator::And => (joined(" * ", Binding::And, false), Binding::And),
            Operator::Or if is_csm => (joined(" || ", Binding::Or, true), Binding::Or),
            Operator::Or => (joined(" + ", Binding::Or, false), Binding::Or),
            Operator::Xor if is_csm => (joined(" ^ ", Binding::Primary, true), Binding::Bitwise),
            Operator::Xor => (joined(" ^ ", Binding::And, false), Binding::Xor),
            Operator::Implies => (joined(" -> ", Binding::Bitwise, false), Binding::Implies),
            Operator::Iff => (joined(" <-> ", Binding::Implies, false), Binding::Iff),
            Operator::Diamond | Operator::Box => {
                let word = if operator == Operator::Box { "box" } else { "diamond" };
                (format!("{word}({})", joined(", ", Binding::Binder, false)), Binding::Primary)
            }
            Operator::AllPaths | Operator::SomePath => {
                self.prefixed(path_letter(operator), &operands[0])
            }
            Operator::Next => self.prefixed("X", &operands[0]),
            Operator::Previous => self.prefixed("Y", &operands[0]),
            Operator::Finally(_) => self.prefixed(&format!("F{}", self.window), &operands[0]),
            Operator::Globally(_) => self.prefixed(&format!("G{}", self.window), &operands[0]),
            _ => {
                let word = until_word(operator).expect("the parsers give no other operator");
                let [left, right] =
                    [0, 1].map(|at| self.operand(&operands[at], Binding::Comparison));
                (format!("{left} {word}{} {right}", self.window), Binding::Until)
            }
        }
    }

    /// The text from the first of `terms` to the last, and whether parentheses enclose all of it.
    fn code(&self, terms: &[CodeTerm]) -> (String, bool) {
        let (first, last) = (&terms[0], &terms[terms.len() - 1]);
        let text = one_line(&self.source[first.range.start..last.range.end]);
        let starts_earlier =
            first.operands().first().is_none_or(|inner| inner.range.start > first.range.start);
        let is_cast = matches!(first.form, CodeForm::Cast(..));
        let is_enclosed = terms.len() == 1 && text.starts_with('(') && starts_earlier && !is_cast;
        (text, is_enclosed)
    }

    fn in_braces(&self, terms: &[CodeTerm]) -> Spelled {
        let (text, is_enclosed) = self.code(terms);
        let inside = if is_enclosed { text[1..text.len() - 1].trim() } else { &text };
        (format!("{{{inside}}}"), Binding::Primary)
    }

    /// A predicate of CXL in `.csm`. It keeps its braces where they change its meaning.
    fn without_braces(&self, term: &CodeTerm, isolates_partial: bool) -> Spelled {
        let is_like_an_operator = |part: &CodeTerm| match &part.form {
            CodeForm::Call(function, _) => {
                function.text.len() <= 2 && function.text.starts_with(char::is_uppercase)
                    || ["stuck", "exclusive", "box", "diamond", "in"].contains(&&*function.text)
            }
            _ => false,
        };
        if self.has_operand(term, &|name| self.names.is_ambiguous(name))
            || isolates_partial && self.names.is_partial(term)
            || term.parts().any(is_like_an_operator)
        {
            return self.in_braces(std::slice::from_ref(term));
        }
        let (text, is_enclosed) = self.code(std::slice::from_ref(term));
        let binding = match &term.form {
            _ if is_enclosed => Binding::Primary,
            CodeForm::Operator(sign, _) => match sign.as_str() {
                "!" => Binding::Primary,
                "&&" => Binding::And,
                "||" => Binding::Or,
                "?" | "&" | "|" | "^" => Binding::Bitwise,
                _ => Binding::Comparison,
            },
            CodeForm::Cast(..) => Binding::Comparison,
            _ => Binding::Primary,
        };
        (text, binding)
    }

    /// Whether `term`, or an operand of its connectives, is a name that passes `test`.
    fn has_operand(&self, term: &CodeTerm, test: &dyn Fn(&Name) -> bool) -> bool {
        match term.as_connective() {
            Some((_, operands)) => {
                operands.iter().any(|operand| deeper(|| self.has_operand(operand, test)))
            }
            None => Name::of(term).is_some_and(|name| test(&name)),
        }
    }

    /// Whether `term` is a `^` whose operands are numbers in some instances of its template.
    fn may_be_bitwise(&self, term: &CodeTerm) -> bool {
        let is_own_signal = |name: &Name| {
            self.names.is_signal(name, &self.quantified) && !self.names.is_template_parameter(name)
        };
        matches!(term.as_connective(), Some(("^", _))) && !self.has_operand(term, &is_own_signal)
    }

    /// An expression of `.csm` in CXL, divided into predicates as the reader of `.csm` divides it.
    fn with_braces(&self, term: &CodeTerm) -> Spelled {
        let has_signal = |term: &CodeTerm| {
            self.has_operand(term, &|name| self.names.is_signal(name, &self.quantified))
        };
        if let CodeForm::Number(Number::Int(digit @ (0 | 1))) = term.form {
            return (digit.to_string(), Binding::Primary);
        } else if !has_signal(term) || self.may_be_bitwise(term) {
            return self.in_braces(std::slice::from_ref(term));
        }
        let Some((sign, operands)) = term.as_connective() else {
            return (Name::of(term).as_ref().map(name_text).unwrap_or_default(), Binding::Primary);
        };
        let (sign, binding, least) = match sign {
            "!" => ("", Binding::Primary, Binding::Primary),
            "&&" => (" * ", Binding::And, Binding::And),
            "||" => (" + ", Binding::Or, Binding::Or),
            _ => (" ^ ", Binding::Xor, Binding::And),
        };
        let spell = |run: &[CodeTerm]| match run {
            [only] => above(deeper(|| self.with_braces(only)), least),
            _ => self.in_braces(run).0,
        };
        let runs = operands.chunk_by(|left, right| !has_signal(left) && !has_signal(right));
        let text = runs.map(spell).collect::<Vec<_>>().join(sign);
        (if sign.is_empty() { format!("!{text}") } else { text }, binding)
    }
}
