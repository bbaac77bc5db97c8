//! A symmetric net with its terms read, ready to be unfolded.

use std::collections::BTreeSet;

use super::budget::Budget;
use super::document::{Element, Result};
use super::labels::{self, ArcKind, structure};
use super::objects::{Arc, Objects};
use super::sorts::{Declarations, Sort};
use super::term_reader::TermReader;
use super::terms::{Condition, Multiset};
use crate::base::Diagnostics;
use crate::model::code::Word;

pub struct ColouredNet<'a> {
    pub declarations: Declarations<'a>,
    /// By place.
    pub sorts: Vec<Sort>,
    /// By place. They have no variables.
    pub markings: Vec<Multiset>,
    pub transitions: Vec<ColouredTransition<'a>>,
}

pub struct ColouredTransition<'a> {
    pub element: Element<'a>,
    /// Those in its guard and on its arcs.
    pub variables: BTreeSet<usize>,
    pub conjuncts: Vec<Condition>,
    pub arcs: Vec<(&'a Arc<'a>, Multiset)>,
}

impl<'a> ColouredNet<'a> {
    pub fn of(
        objects: &'a Objects<'a>,
        budget: &mut Budget,
        diagnostics: &mut Diagnostics,
    ) -> Result<ColouredNet<'a>> {
        let mut declarations = Declarations::of(&objects.declarations)?;
        let (mut sorts, mut markings, mut transitions) = (Vec::new(), Vec::new(), Vec::new());
        for place in objects.places.iter().map(|place| place.element) {
            if labels::count(place, "capacity", "capacity")?.is_some_and(|most| most > 0) {
                return Err(place.refusal("a capacity is not supported in a coloured net"));
            }
            let sort = structure(place, "type")?.map(|sort| declarations.sort(sort));
            sorts.push(sort.transpose()?.unwrap_or_default());
        }
        let variables = BTreeSet::new();
        let mut reader = TermReader {
            declarations: &mut declarations,
            budget,
            diagnostics,
            variables,
            depth: 0,
        };
        for (place, sort) in objects.places.iter().map(|place| place.element).zip(&sorts) {
            reader.budget.blamed = place.span();
            let plain = labels::count(place, "initialMarking", "initialMarking")?;
            let plain = plain.filter(|&tokens| tokens > 0);
            let marking = inscription(&mut reader, place, "hlinitialMarking", plain, sort)?;
            markings.push(marking.unwrap_or(Multiset::Sum(Vec::new())));
            if !reader.variables.is_empty() {
                return Err(place.refusal("an initial marking cannot have a variable"));
            }
        }
        for (transition, arcs) in objects.transitions.iter().zip(&objects.arcs) {
            let element = transition.element;
            reader.budget.blamed = element.span();
            let guard = structure(element, "condition")?.map(|guard| reader.condition(guard));
            let conjuncts = guard.transpose()?.map(Condition::into_conjuncts).unwrap_or_default();
            let arcs =
                arcs.iter().map(|arc| Ok((arc, arc_term(&mut reader, arc, &sorts[arc.place])?)));
            let arcs = arcs.collect::<Result<_>>()?;
            let variables = std::mem::take(&mut reader.variables);
            transitions.push(ColouredTransition { element, variables, conjuncts, arcs });
        }
        Ok(ColouredNet { declarations, sorts, markings, transitions })
    }
}

fn arc_term<'a>(reader: &mut TermReader<'a, '_>, arc: &Arc<'a>, sort: &Sort) -> Result<Multiset> {
    // Editors disagree on whether these speak of each colour or of the whole place.
    if matches!(arc.kind, ArcKind::Inhibitor | ArcKind::Reset) {
        let message = "inhibitor arcs and reset arcs are not supported in a coloured net";
        return Err(arc.element.refusal(message));
    }
    let plain = labels::count(arc.element, "inscription", "weight")?;
    match inscription(reader, arc.element, "hlinscription", plain, sort)? {
        Some(term) => Ok(term),
        None if sort.is_empty() => Ok(Multiset::One(Vec::new())),
        None => Err(arc.element.refusal("an arc of a coloured place needs an `<hlinscription>`")),
    }
}

/// The term in the `label` of `owner`, or else a `plain` number of tokens without colour.
fn inscription<'a>(
    reader: &mut TermReader<'a, '_>,
    owner: Element<'a>,
    label: &str,
    plain: Option<Word>,
    sort: &Sort,
) -> Result<Option<Multiset>> {
    match (structure(owner, label)?, plain) {
        (Some(term), _) => reader.multiset(term, sort).map(Some),
        (None, Some(_)) if !sort.is_empty() => {
            Err(owner.refusal(format!("tokens of a coloured place need an `<{label}>`")))
        }
        (None, plain) => {
            Ok(plain.map(|tokens| Multiset::Scaled(tokens, Box::new(Multiset::One(Vec::new())))))
        }
    }
}
