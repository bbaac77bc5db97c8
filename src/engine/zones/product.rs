//! Combines the moves of several parts into steps.

use super::Result;
use super::meter::Meter;
use super::moves::Move;
use super::zone::Interval;

/// One move of each part; or, for a fault, of the parts up to the one that makes it a fault.
pub struct Step<'a> {
    /// In the dimensions of [`Move::condition`].
    pub condition: Vec<Interval>,
    pub moves: Vec<&'a Move>,
    pub is_fault: bool,
    /// A slot that two of the moves write.
    pub conflict: Option<usize>,
}

pub type StepVisitor<'v> = dyn FnMut(&Step<'_>) -> Result<()> + 'v;

/// Visits each choice of moves whose conditions can hold together. Of each pair of parts in
/// `ordered`, the first does not move to a later node than the second.
pub fn for_each_step(
    parts: &[&[Move]],
    ordered: &[[usize; 2]],
    dimensions: usize,
    meter: &Meter,
    visit: &mut StepVisitor<'_>,
) -> Result<()> {
    let condition = vec![Interval::ANY; dimensions];
    let mut step = Step { condition, moves: Vec::new(), is_fault: false, conflict: None };
    extend(parts, ordered, &mut step, &mut Vec::new(), meter, visit)
}

/// `undo` holds the intervals that were narrowed on the way.
fn extend<'a>(
    parts: &[&'a [Move]],
    ordered: &[[usize; 2]],
    step: &mut Step<'a>,
    undo: &mut Vec<(usize, Interval)>,
    meter: &Meter,
    visit: &mut StepVisitor<'_>,
) -> Result<()> {
    let Some((moves, later)) = parts.split_first().filter(|_| !step.is_fault) else {
        return visit(step);
    };
    meter.spend(1 + moves.len() / 4)?;
    let node = |made: &Move| made.words.first().map(|&(_, node)| node);
    let twin = ordered.iter().find(|pair| pair[1] == step.moves.len());
    let least_node = twin.and_then(|pair| node(step.moves[pair[0]]));
    for made in moves.iter().filter(|made| node(made) >= least_node) {
        let narrowed_before = undo.len();
        let is_possible = made.condition.iter().all(|&(dimension, values)| {
            let present = &mut step.condition[dimension];
            undo.push((dimension, *present));
            present.meet(values).map(|both| *present = both).is_some()
        });
        if is_possible {
            let is_written =
                |slot: &usize| step.moves.iter().any(|other| other.slots.contains(slot));
            step.conflict = made.slots.iter().copied().find(is_written);
            step.is_fault = made.is_fault || step.conflict.is_some();
            step.moves.push(made);
            crate::base::limits::deeper(|| extend(later, ordered, step, undo, meter, visit))?;
            step.moves.pop();
        }
        for (dimension, values) in undo.drain(narrowed_before..) {
            step.condition[dimension] = values;
        }
    }
    Ok(())
}
