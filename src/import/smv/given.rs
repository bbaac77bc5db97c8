//! Formulas from the command line. One that SMV's syntax cannot express is written in csmv's, with
//! each expression of the model in braces.

use super::ast::{Ast, Query, Question, TermId};
use super::parse::Reader;
use super::specs::GIVEN;
use crate::base::{Diagnostics, Sources, Span};
use crate::lang::cxl::properties_for;
use crate::lang::syntax::parse_formula;
use crate::model::{Atom, Formula, Network, Signal};

fn expression(
    text: &str,
    ast: &mut Ast,
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> (Option<TermId>, Span) {
    let file = sources.add(GIVEN, text);
    (Reader { file, ast, diagnostics }.read_expression(text), Span::new(file, 0, text.len()))
}

/// The text with its outermost braces as quotes, which makes each expression a name.
fn quoted(text: &str) -> String {
    let mut depth = 0usize;
    let letter = |c: char| {
        let before = depth;
        depth = (depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
        if before + depth == 1 && before != depth { '\'' } else { c }
    };
    text.chars().map(letter).collect()
}

pub fn query(
    text: &str,
    ast: &mut Ast,
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> Option<Query> {
    let (as_names, mut trial) = (quoted(text), Diagnostics::default());
    let (body, span) = expression(text, ast, sources, &mut trial);
    let has_braces = text.contains('{') && parse_formula(&as_names).is_ok();
    let is_a_set =
        as_names.split('\'').step_by(2).any(|outside| outside.contains(" in ")) && body.is_some();
    if !has_braces || is_a_set {
        let (body, span) = expression(text, ast, sources, diagnostics);
        if body.is_none() {
            diagnostics.warning(span, "for fixpoints, state quantifiers and CTL*, write csmv's syntax, with SMV expressions in braces: `mu Z: {x = 1} + diamond(Z)`");
        }
        return Some(Query {
            name: None,
            question: Question::Formula(GIVEN, body?),
            context: None,
            span,
        });
    }
    let names: std::collections::BTreeSet<&str> = as_names.split('\'').skip(1).step_by(2).collect();
    let terms: Vec<Option<TermId>> =
        names.iter().map(|name| expression(name, ast, sources, diagnostics).0).collect();
    let signals =
        names.iter().map(|&name| Signal { name: name.to_owned(), is_input: false, span }).collect();
    let (mut properties, found) = properties_for(
        &Network { signals, ..Network::default() },
        std::slice::from_ref(&as_names),
        sources,
        std::mem::take(diagnostics),
    );
    *diagnostics = found;
    let formula = properties.pop()?.formula;
    let term = |atom: &Atom| if let Atom::Signal(id) = atom { terms[id.index()] } else { None };
    if formula.atoms().any(|atom| !matches!(atom, Atom::Signal(_))) {
        diagnostics.error(span, "`initial`, `deadlock` and `terminated` speak of machines");
    }
    let is_whole = formula.atoms().all(|atom| term(atom).is_some());
    let formula =
        formula.map(&mut |atom| term(atom).map_or(Formula::constant(true), Formula::Atom));
    is_whole.then_some(Query {
        name: None,
        question: Question::Mixed(formula),
        context: None,
        span,
    })
}
