//! Draws a delay such as `2000..3000` at its end, and not at its start, since a log tells only then.
//!
//! The delay starts with its longest value. Once no more than its *slack*, here 1000, remains, it may be over in
//! any step. A remaining delay `w` thus stands for all values from `w - slack` to `w`, and is one state.

use crate::model::Network;
use crate::model::code::{CodeKind, Distribution};
use crate::model::semantics::{NetworkRun, wait_range};

#[derive(Default)]
pub struct LateDraws {
    /// Each machine that has such a delay, with the slack of each of its nodes.
    pub slacks: Vec<(usize, Vec<i64>)>,
}

impl LateDraws {
    /// With the model in which each such delay has its longest value. `None` if there is no such delay.
    pub fn of(model: &Network) -> Option<(LateDraws, Network)> {
        let (mut longest, mut slacks) = (model.clone(), Vec::new());
        for (position, machine) in longest.machines.iter_mut().enumerate() {
            let by_node = Vec::from_iter(machine.nodes.iter_mut().map(|node| {
                let range = wait_range(&model.extension, node, &model.extension.initial);
                let Some(([low, high], delay)) = range.zip(node.delay.as_mut()) else { return 0 };
                match &delay.possible.kind {
                    CodeKind::Draw(Distribution::Randint, ends)
                        if ends.iter().all(|end| end.constant().is_some()) =>
                    {
                        delay.possible = ends[1].clone();
                        high - low
                    }
                    _ => 0,
                }
            }));
            slacks.extend(by_node.iter().any(|&slack| slack > 0).then_some((position, by_node)));
        }
        (!slacks.is_empty() && model.extension.clocks.tick.is_none())
            .then_some((LateDraws { slacks }, longest))
    }
}

/// Turns a run in which delays end early, by entries of no steps, into one in which they are drawn that short.
pub fn drawn_at_start(mut run: NetworkRun) -> NetworkRun {
    let Some(mut later) = run.states.last().cloned() else { return run };
    let mut shortenings = vec![0; later.waits.len()];
    for entry in (0..run.inputs.len()).rev() {
        let (state, is_early_end) = (run.states[entry].clone(), run.repeats[entry] == 0);
        for (machine, shortening) in shortenings.iter_mut().enumerate() {
            let runs_down = state.nodes[machine] == later.nodes[machine]
                && later.waits[machine] < state.waits[machine];
            *shortening = match (is_early_end, runs_down) {
                (true, true) => state.waits[machine],
                (true, false) | (false, true) => *shortening,
                // A step that is a fault changes nothing.
                (false, false) if state == later => *shortening,
                (false, false) => 0,
            };
            run.states[entry].waits[machine] -= *shortening;
        }
        if is_early_end {
            run.states.remove(entry);
            run.inputs.remove(entry);
            run.repeats.remove(entry);
        }
        later = state;
    }
    run
}
