//! The markings of a net's run as text. Only the places that have tokens are listed.

use crate::model::semantics::{Trace, Value};

/// With more marked places at once, a row lists only the places that have changed.
const MOST_PLACES_LISTED: usize = 8;

pub struct Markings<'a> {
    trace: &'a Trace,
    /// Every row shows its whole marking.
    pub are_whole: bool,
}

fn is_marked(tokens: &Value) -> bool {
    matches!(tokens, Value::Number(1..))
}

impl<'a> Markings<'a> {
    pub fn of(trace: &'a Trace) -> Markings<'a> {
        let marked = |state: &Vec<Value>| state.iter().filter(|tokens| is_marked(tokens)).count();
        Markings {
            trace,
            are_whole: trace.states.iter().all(|state| marked(state) <= MOST_PLACES_LISTED),
        }
    }

    pub fn title(&self) -> &'static str {
        if self.are_whole { "marking" } else { "marking, then what changed" }
    }

    fn places_where(&self, entry: usize, is_shown: impl Fn(usize, &Value) -> bool) -> Vec<String> {
        let columns = self.trace.names.iter().zip(&self.trace.states[entry]).enumerate();
        let shown = columns.filter(|(column, (_, tokens))| is_shown(*column, tokens));
        shown.map(|(_, (name, tokens))| format!("{name}={tokens}")).collect()
    }

    pub fn whole(&self, entry: usize) -> Vec<String> {
        let marked = self.places_where(entry, |_, tokens| is_marked(tokens));
        if marked.is_empty() { vec!["no tokens".to_owned()] } else { marked }
    }

    /// `above` is the entry in the row above.
    pub fn row(&self, entry: usize, above: Option<usize>) -> Vec<String> {
        match above.filter(|_| !self.are_whole) {
            Some(above) => self
                .places_where(entry, |column, tokens| *tokens != self.trace.states[above][column]),
            None => self.whole(entry),
        }
    }
}
