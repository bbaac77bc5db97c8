//! Formulas from the command line. They are in SMV's syntax, or, for what that cannot express, in
//! csmv's syntax with each SMV expression in braces.

use std::collections::BTreeMap;

use super::ast::{Ast, Query, QueryKind, TermId};
use super::parse::SmvReader;
use super::specs::GIVEN;
use crate::base::{Diagnostics, FileId, Sources, Span};
use crate::lang::cxl::resolve_formula;
use crate::lang::syntax::{FormulaAst, Range, parse_foreign_formula};
use crate::lang::xml::Text;
use crate::model::{Atom, Formula, Network, Signal};

/// `None` means that an error has been reported.
pub fn query(
    text: &str,
    ast: &mut Ast,
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> Option<Query> {
    let file = sources.add(GIVEN, text);
    let span = Span::new(file, 0, text.len());
    // Braces are also SMV's sets, but a formula such as `x in {1, 2}` is not in csmv's syntax.
    let kind = if let Ok((tree, atoms)) = parse_foreign_formula(text)
        && (text.contains('{') || is_closed_without_atoms(file, text, &tree))
    {
        QueryKind::Mixed(mixed_formula(file, text, tree, &atoms, ast, diagnostics)?)
    } else {
        let body = SmvReader { file, offset: 0, ast, diagnostics }.read_expression(text);
        if body.is_none() {
            diagnostics.warning(span, "for fixpoints, state quantifiers and CTL*, write csmv's syntax, with SMV expressions in braces: `mu Z: {x = 1} + diamond(Z)`");
        }
        QueryKind::Formula(GIVEN, body?)
    };
    Some(Query { name: None, kind, context: None, span })
}

/// Whether it is no SMV, and a formula of csmv's that needs no braces, as `nu Z: diamond(Z)` is.
fn is_closed_without_atoms(file: FileId, text: &str, tree: &FormulaAst) -> bool {
    let (ast, mut diagnostics) = (&mut Ast::default(), Diagnostics::default());
    let is_closed = mixed_formula(file, text, tree.clone(), &[], ast, &mut diagnostics).is_some()
        && !diagnostics.has_errors();
    is_closed
        && SmvReader { file, offset: 0, ast, diagnostics: &mut diagnostics }
            .read_expression(text)
            .is_none()
}

/// Resolves `tree` as a CXL formula over one signal for each distinct expression in `atoms`, and
/// then replaces each signal by its SMV term.
fn mixed_formula(
    file: FileId,
    text: &str,
    tree: FormulaAst,
    atoms: &[Range],
    ast: &mut Ast,
    diagnostics: &mut Diagnostics,
) -> Option<Formula<TermId>> {
    let span = Span::new(file, 0, text.len());
    let mut terms = BTreeMap::new();
    for range in atoms {
        let expression = &text[range.clone()];
        terms.entry(expression).or_insert_with(|| {
            SmvReader { file, offset: range.start, ast, diagnostics }.read_expression(expression)
        });
    }
    let signals =
        terms.keys().map(|&name| Signal { name: name.to_owned(), is_input: false, span }).collect();
    let network = Network { signals, ..Network::default() };
    let formula = resolve_formula(&network, Text::verbatim(text, file, 0), tree, diagnostics);
    if formula.atoms().any(|atom| !matches!(atom, Atom::Signal(_))) {
        diagnostics.error(span, "`initial`, `deadlock` and `terminated` speak of machines");
        return None;
    }
    let terms: Vec<TermId> = terms.into_values().collect::<Option<_>>()?;
    Some(formula.map(&mut |atom| match atom {
        Atom::Signal(id) => Formula::Atom(terms[id.index()]),
        _ => unreachable!("the other atoms were refused above"),
    }))
}
