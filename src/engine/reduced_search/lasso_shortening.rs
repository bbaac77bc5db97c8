//! Shortens an accepted run, by cutting rounds out of its stem and by searching the states near it.

use super::components::fair_parts;
use super::goals::Path;
use super::lasso::path_into;
use super::meter::Result;
use super::product::{Product, Query};
use super::state_graph::Expander;
use super::stepper::{Inspection, Stepper};

const FIRST_NEIGHBOURHOOD: usize = 256;
/// The nearest of this many fair parts is chosen.
const MOST_PARTS: usize = 1000;

/// Replaces `path` if the states on `guide`, and `further` ones near them, have a shorter run. Says
/// whether those are all the states.
fn improve<'a>(
    query: &Query<'a>,
    expander: &mut Expander<'a>,
    path: &mut Path,
    guide: &Path,
    further: usize,
) -> Result<bool> {
    let mut graph = expander.graph_around(guide, further)?;
    let mut product = Product::new(query, &mut graph, query.stepper.starts.len() as u32);
    let parts = fair_parts(product.starts(), &mut product, MOST_PARTS)?;
    let found = (!parts.is_empty()).then(|| path_into(&product, &parts)).transpose()?;
    if let Some(shorter) = found.filter(|found| found.steps.len() < path.steps.len()) {
        *path = shorter;
    }
    Ok(graph.is_complete())
}

/// The events by which the edges of `steps` can be taken from `state`, if they all can.
fn follow(stepper: &Stepper<'_>, state: &[u64], steps: &[u32]) -> Result<Option<Vec<u32>>> {
    let (mut state, mut spare, mut found) = (state.to_vec(), Vec::new(), Inspection::default());
    let edge_of = |step: u32| stepper.model.event(step).map(|it| (it.edge, it.environment));
    let mut taken = Vec::new();
    for &step in steps.iter().filter(|&&step| edge_of(step).is_some()) {
        stepper.meter.poll(|| 0)?;
        stepper.inspect(&state, &mut found)?;
        let cases =
            found.enabled.iter().filter(|&&it| edge_of(it) == edge_of(step) && !found.is_faulty);
        let Some(&case) = cases.min_by_key(|&&case| case != step) else { return Ok(None) };
        stepper.advance(&mut state, case, &mut spare)?;
        taken.push(case);
    }
    Ok(Some(taken))
}

/// A round of a protocol seldom ends in the state that it began in, as sequence numbers move on. But
/// the same edges can often be taken after it as before it.
fn cut_stem<'a>(
    query: &Query<'a>,
    expander: &mut Expander<'a>,
    path: &mut Path,
    until: u64,
) -> Result<()> {
    let (stepper, mut start) = (query.stepper, 0);
    while start < path.loop_to.unwrap_or(path.steps.len()) {
        let (length, states) = (path.steps.len(), stepper.states_on(path)?);
        let state = &states[start * stepper.layout.words..][..stepper.layout.words];
        for end in (start + 1..=path.loop_to.unwrap_or(length - 1)).rev() {
            if stepper.meter.work() >= until {
                return Ok(());
            } else if let Some(rest) = follow(stepper, state, &path.steps[end..])? {
                let steps = [&path.steps[..start], &rest].concat();
                let guide = Path { start: path.start.clone(), steps, loop_to: None };
                improve(query, expander, path, &guide, 0)?;
            }
            if path.steps.len() < length {
                break;
            }
        }
        start += usize::from(path.steps.len() == length);
    }
    Ok(())
}

/// It takes about `allowance` work.
pub fn shorten_lasso<'a>(
    query: &Query<'a>,
    expander: &mut Expander<'a>,
    path: &mut Path,
    allowance: u64,
) -> Result<()> {
    let (meter, mut further) = (query.stepper.meter, FIRST_NEIGHBOURHOOD);
    let until = meter.work() + allowance;
    while meter.work() < until {
        let (before, guide) = (meter.work(), path.clone());
        if improve(query, expander, path, &guide, further.max(guide.steps.len()))? {
            break;
        }
        let cost = meter.work() - before;
        cut_stem(query, expander, path, meter.first_part(until, 4))?;
        match path.steps.len() < guide.steps.len() {
            true => {}
            false if meter.work() + 3 * cost > until => break,
            false => further *= 3,
        }
    }
    Ok(())
}
