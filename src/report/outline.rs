//! Chooses the states of a run that a reader is shown. Long waits and repeated rounds are folded.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::semantics::{Trace, Value};

/// Rounds are folded if that saves so many rows.
const FEWEST_ROWS_SAVED: usize = 30;
/// The parts of one round, of which each is a row or some rounds that are folded already.
const LONGEST_ROUND: usize = 256;
const MOST_COUNTERS_NAMED: usize = 6;

/// After the entries from `first` up to `second` come `further` rounds like them, up to `end`. Each
/// round has the same nodes, inputs and edges, and adds the same to each integer.
#[derive(Clone, Copy)]
struct Rounds {
    first: usize,
    second: usize,
    end: usize,
    further: usize,
}

pub struct Row {
    pub entry: usize,
    /// The rounds whose first ends with this row, innermost first.
    rounds: Vec<Rounds>,
}

pub struct Outline<'a> {
    /// The run with its waits folded. Entries are positions in it.
    pub trace: Cow<'a, Trace>,
    /// By entry, the number of its step.
    pub steps: Vec<u64>,
    /// Among them are the first state, the last, and the start of the loop.
    pub rows: Vec<Row>,
}

impl<'a> Outline<'a> {
    pub fn of(trace: &'a Trace) -> Self {
        let trace = trace.with_waits_folded();
        let (by_second, mut rows, mut next) = (repeated_rounds(&trace), Vec::new(), 0);
        while next < trace.states.len() {
            let mut row = Row { entry: next, rounds: Vec::new() };
            next += 1;
            while let Some(&rounds) = by_second.get(&next) {
                row.rounds.push(rounds);
                next = rounds.end;
            }
            rows.push(row);
        }
        Outline { steps: trace.step_numbers(), trace, rows }
    }

    pub fn has_row_for(&self, step: u64) -> bool {
        self.rows.binary_search_by_key(&step, |row| self.steps[row.entry]).is_ok()
    }

    /// In words, what is folded between a row and the next.
    pub fn folds_after(&self, row: &Row) -> Vec<String> {
        let repeats = self.trace.repeats_of(row.entry);
        let wait = (repeats > 1).then(|| {
            format!("{repeats} equal steps{}", self.counters(row.entry, row.entry + 1, repeats))
        });
        let rounds = row.rounds.iter().map(|&Rounds { first, second, further, .. }| {
            let (from, to) = (self.steps[first], self.steps[second] - 1);
            let counters = self.counters(first, second, 1);
            format!("{further} more rounds like steps {from} to {to}{counters}")
        });
        wait.into_iter().chain(rounds).collect()
    }

    /// What each of `parts` equal parts of the way from one entry to another adds to the integers.
    fn counters(&self, from: usize, to: usize, parts: u64) -> String {
        let mut counters = changes(&self.trace.states[from], &self.trace.states[to]).filter_map(
            |(column, change)| match change {
                Change::Adds(sum) => {
                    Some(format!("{} {:+}", self.trace.names[column], sum / i128::from(parts)))
                }
                Change::Replaces(_) => None,
            },
        );
        let named: Vec<String> = counters.by_ref().take(MOST_COUNTERS_NAMED).collect();
        match counters.count() {
            _ if named.is_empty() => String::new(),
            0 => format!(", each with {}", named.join(", ")),
            rest => format!(", each with {} and {rest} more", named.join(", ")),
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Literal<'a> {
    Bits(u64),
    Name(&'a str),
}

/// What an entry does to one column.
#[derive(PartialEq, Eq, Hash)]
enum Change<'a> {
    Adds(i128),
    Replaces([Literal<'a>; 2]),
}

/// Two parts of a run look the same if they have the same pattern.
#[derive(PartialEq, Eq, Hash)]
enum Pattern<'a> {
    Entry(Vec<(usize, Change<'a>)>, [&'a [Arc<str>]; 2], u64),
    /// The numbers of the patterns of one round, and how many rounds follow it.
    Rounds(Vec<usize>, usize),
    /// An entry that must be shown.
    Unique(usize),
}

/// An entry, or some rounds that are folded.
#[derive(Clone, Copy)]
struct Part {
    pattern: usize,
    first_entry: usize,
    rows: usize,
}

/// Each column that differs, with its change.
fn changes<'a>(from: &'a [Value], to: &'a [Value]) -> impl Iterator<Item = (usize, Change<'a>)> {
    let literal = |value: &'a Value| match value {
        Value::Truth(truth) => Literal::Bits((*truth).into()),
        Value::Number(number) => Literal::Bits(*number as u64),
        Value::Real(real) => Literal::Bits(real.to_bits()),
        Value::Name(name) => Literal::Name(name),
        // The stored columns of a replayed run have none.
        Value::Compound(compound) => Literal::Bits(Arc::as_ptr(compound).addr() as u64),
    };
    let changed = from.iter().zip(to).enumerate().filter(|(_, (from, to))| from != to);
    changed.map(move |(column, pair)| match pair {
        (&Value::Number(from), &Value::Number(to)) => {
            (column, Change::Adds(i128::from(to) - i128::from(from)))
        }
        (from, to) => (column, Change::Replaces([from, to].map(literal))),
    })
}

fn pattern_of(trace: &Trace, entry: usize) -> Pattern<'_> {
    if entry + 1 == trace.states.len() || trace.loop_to == Some(entry) {
        return Pattern::Unique(entry);
    }
    let changes = changes(&trace.states[entry], trace.state_after(entry)).collect();
    Pattern::Entry(changes, [&trace.inputs[entry], trace.edges_of(entry)], trace.repeats_of(entry))
}

/// By their `second`. Short rounds are looked for first. Each pass takes the rounds of the passes
/// before as single parts, and so finds the rounds around them.
fn repeated_rounds(trace: &Trace) -> FxHashMap<usize, Rounds> {
    let mut found = FxHashMap::default();
    // In continuous time each step has its own time to show.
    if !trace.times.is_empty() {
        return found;
    }
    let mut numbers = FxHashMap::default();
    let mut number = |pattern| {
        let next = numbers.len();
        *numbers.entry(pattern).or_insert(next)
    };
    let mut parts: Vec<Part> = (0..trace.states.len())
        .map(|entry| Part {
            pattern: number(pattern_of(trace, entry)),
            first_entry: entry,
            rows: 1,
        })
        .collect();
    let mut longest = 2;
    while longest <= LONGEST_ROUND {
        let (mut fewer, mut rest) = (Vec::new(), &parts[..]);
        while let Some(&part) = rest.first() {
            let Some((length, further)) = leading_rounds(rest, longest) else {
                fewer.push(part);
                rest = &rest[1..];
                continue;
            };
            let (round, covered) = (&rest[..length], length * (further + 1));
            let [first, second, end] = [0, length, covered].map(|at| rest[at].first_entry);
            found.insert(second, Rounds { first, second, end, further });
            let patterns = round.iter().map(|part| part.pattern).collect();
            let rows = round.iter().map(|part| part.rows).sum();
            fewer.push(Part { pattern: number(Pattern::Rounds(patterns, further)), rows, ..part });
            rest = &rest[covered..];
        }
        longest = if fewer.len() == parts.len() { 2 * longest } else { 2 };
        parts = fewer;
    }
    found
}

/// The length of the shortest round at the start of `parts` that is worth folding, and how many
/// more of it follow.
fn leading_rounds(parts: &[Part], longest: usize) -> Option<(usize, usize)> {
    let mut rows = 0;
    (1..=longest.min(parts.len() / 3)).find_map(|length| {
        rows += parts[length - 1].rows;
        let repeated =
            parts.iter().zip(&parts[length..]).take_while(|(a, b)| a.pattern == b.pattern);
        let further = repeated.count() / length;
        (further >= 2 && further * rows >= FEWEST_ROWS_SAVED).then_some((length, further))
    })
}
