//! Critical trees, strategies and lists of subformulas as text.

use std::fmt::Write;

use super::outline::Outline;
use super::style::{BAD, FAINT, GOOD, clipped, paint, sanitized};
use super::{counted, trace_table};
use crate::check::{Because, Branch, Game, GameTurn, Subformula, rounded};
use crate::model::semantics::NamedState;

const MOST_PLAYED_STEPS: usize = 20;
const MOST_SUBFORMULAS: usize = 200;

pub fn state_text(state: &NamedState) -> String {
    let values: Vec<String> = state.iter().map(|(name, value)| format!("{name}={value}")).collect();
    sanitized(&clipped(&values.join(" "), 300))
}

pub fn tree_text(root: &Branch, indent: usize) -> String {
    let mut out = String::new();
    branch_text(root, String::new(), None, indent, &mut out);
    out
}

/// The end of the sentence that starts by saying that the branch's formula holds or fails.
pub fn reason(branch: &Branch) -> String {
    match &branch.because {
        Because::Itself if branch.children.is_empty() => String::new(),
        Because::Itself => ", because".to_owned(),
        Because::Run => ", by this run:".to_owned(),
        Because::EveryRun => ": no run from here breaks it".to_owned(),
        Because::NoRun => ": no run from here does that".to_owned(),
        Because::State(name, state) => format!(", with {name} as {}, because", state_text(state)),
        Because::EveryState => ": no such state breaks it".to_owned(),
        Because::NoState => ": there is no such state".to_owned(),
        Because::Game(Some(game)) => {
            format!(", by a strategy of {}. One play:", counted(game.positions.len(), "position"))
        }
        Because::Game(None) => "; its game has no strategy to show".to_owned(),
    }
}

/// `known` is the state that was printed last, which need not be printed again.
fn branch_text(
    branch: &Branch,
    when: String,
    known: Option<&NamedState>,
    indent: usize,
    out: &mut String,
) {
    let margin = " ".repeat(indent);
    let value = if branch.holds { paint(GOOD, "holds") } else { paint(BAD, "fails") };
    let place = match known == Some(&branch.state) || branch.run.is_some() {
        true => String::new(),
        false => format!(" in {}", state_text(&branch.state)),
    };
    let why = reason(branch);
    _ = writeln!(
        out,
        "{margin}{when}`{}` {value}{place}{why}",
        sanitized(&clipped(&branch.formula, 200))
    );
    if let Some(run) = &branch.run {
        _ = write!(out, "\n{}\n", trace_table(run, indent + 2));
    }
    if let Because::Game(Some(game)) = &branch.because {
        *out += &play_text(game, indent + 2);
    }
    let mut omitted = branch.omitted;
    let outlined = branch.run.as_ref().map(|run| (run, Outline::of(run)));
    for (position, (entry, child)) in branch.children.iter().enumerate() {
        if branch.children[..position].iter().any(|earlier| earlier.1.formula == child.formula) {
            omitted += 1;
            continue;
        }
        let (when, known) = match &outlined {
            Some((run, outline)) => {
                let step = run.step_number(*entry);
                let printed = outline.has_row_for(step).then(|| run.named_state(*entry));
                (format!("at step {step}, "), printed)
            }
            None => (String::new(), Some(branch.state.clone())),
        };
        branch_text(child, when, known.as_ref(), indent + 2, out);
    }
    if omitted > 0 {
        _ = writeln!(out, "{margin}  {}", paint(FAINT, &format!("… and {omitted} more like that")));
    }
}

/// One play of the strategy. The opponent avoids a move that ends the game if it has another. Only
/// moves that are steps of the model are printed.
pub fn play_text(game: &Game, indent: usize) -> String {
    let (margin, mut out) = (" ".repeat(indent), String::new());
    let (mut at, mut visited, mut printed) = (0, Vec::new(), 0);
    let formula =
        |at: usize| sanitized(&clipped(&game.formulas[game.positions[at].formula].0, 100));
    let end = loop {
        let position = &game.positions[at];
        let onward =
            position.moves.iter().min_by_key(|&&next| game.positions[next].moves.is_empty());
        let Some(&next) = onward else {
            let value = if game.formulas[position.formula].1 { "holds" } else { "fails" };
            break match position.turn {
                GameTurn::Unexplored => "…".to_owned(),
                _ => format!("there `{}` {value}", formula(at)),
            };
        };
        if visited.contains(&at) {
            break "and so on for ever".to_owned();
        } else if printed == MOST_PLAYED_STEPS {
            break "… --format json has the whole strategy".to_owned();
        }
        visited.push(at);
        if position.steps {
            let who = if position.turn == GameTurn::Winner { "csmv" } else { "its opponent" };
            let state = state_text(&game.states[game.positions[next].state]);
            _ = writeln!(out, "{margin}at `{}` {who} moves to {state}", formula(at));
            printed += 1;
        }
        at = next;
    };
    format!("{out}{margin}{end}\n")
}

pub fn subformulas_text(rows: &[Subformula], indent: usize) -> String {
    let count = |row: &Subformula| row.states.as_ref().map_or("-".to_owned(), rounded);
    let width = rows.iter().map(|row| count(row).len()).fold("states".len(), usize::max);
    let mut out =
        format!("{:indent$}{}\n", "", paint(FAINT, &format!("{:>width$}  subformula", "states")));
    for row in rows.iter().take(MOST_SUBFORMULAS) {
        let (nesting, formula) = (2 * row.depth.min(20), sanitized(&clipped(&row.formula, 400)));
        _ = writeln!(out, "{:indent$}{:>width$}  {:nesting$}{formula}", "", count(row), "");
    }
    if rows.len() > MOST_SUBFORMULAS {
        _ = writeln!(out, "{:indent$}… --format json has more", "");
    }
    out
}
