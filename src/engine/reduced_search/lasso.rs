//! Builds a short run that ends in a fair part of a product, and goes round it if it is a cycle.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::components::FairPart;
use super::goals::Path;
use super::meter::{CACHE_MISS, Result};
use super::product::{Arc, Node, Product};

/// A shortest sequence of arcs from one of `sources` whose last arc `is_wanted`. There must be one.
fn arcs_until(
    product: &Product<'_, '_>,
    sources: &[Node],
    within: Option<(&FxHashSet<Node>, &[usize])>,
    is_wanted: impl Fn(&Arc) -> bool,
) -> Result<Vec<Arc>> {
    let mut arrivals = FxHashMap::from_iter(sources.iter().map(|&source| (source, None::<Arc>)));
    let (mut queue, mut last) = (VecDeque::from_iter(sources.iter().copied()), None);
    let (meter, banned) = (product.query.stepper.meter, within.map_or(&[][..], |part| part.1));
    while last.is_none() {
        let node = queue.pop_front().expect("a fair part is reachable, and has what a loop needs");
        meter.poll(|| product.graph.bytes() + 2 * size_of::<(Node, Arc)>() * arrivals.len())?;
        product.for_each_arc(node, banned, |arc| {
            meter.add(CACHE_MISS);
            if last.is_none() && within.is_none_or(|part| part.0.contains(&arc.to)) {
                last = Some(arc).filter(&is_wanted);
                arrivals.entry(arc.to).or_insert_with(|| {
                    queue.push_back(arc.to);
                    Some(arc)
                });
            }
        });
    }
    let mut arcs = Vec::from_iter(std::iter::successors(last, |arc| arrivals[&arc.from]));
    arcs.reverse();
    Ok(arcs)
}

/// From `entry` it goes to the nearest arc that answers something still due, until nothing is.
fn fair_loop(product: &Product<'_, '_>, part: &FairPart, entry: Node) -> Result<Vec<Arc>> {
    let (fairness, graph) = (&product.query.fairness, &*product.graph);
    let nodes = FxHashSet::from_iter(part.nodes.iter().copied());
    let (mut tally, mut arcs, mut here) = (fairness.tally(), Vec::new(), entry);
    loop {
        let unanswered = Vec::from_iter(tally.unanswered(fairness));
        let is_fair = tally.postponed == 0 && unanswered.is_empty();
        if is_fair && here == entry {
            return Ok(arcs);
        }
        let is_wanted = |arc: &Arc| {
            let answers =
                |&pair: &usize| fairness.answers(graph, [arc.from.state, arc.event], pair);
            match is_fair {
                true => arc.to == entry,
                false => tally.postponed & !arc.postponed != 0 || unanswered.iter().any(answers),
            }
        };
        for arc in arcs_until(product, &[here], Some((&nodes, &part.banned)), is_wanted)? {
            tally.add(fairness, graph, [arc.from.state, arc.event], arc.postponed);
            here = arc.to;
            arcs.push(arc);
        }
    }
}

/// A run to the nearest of `parts`.
pub fn path_into(product: &Product<'_, '_>, parts: &[FairPart]) -> Result<Path> {
    let members = parts.iter().flat_map(|part| part.nodes.iter().map(move |&node| (node, part)));
    let (part_of, starts) = (FxHashMap::from_iter(members), product.starts());
    let (mut arcs, entry) = match starts.iter().find(|start| part_of.contains_key(start)) {
        Some(&start) => (Vec::new(), start),
        None => {
            let stem = arcs_until(product, &starts, None, |arc| part_of.contains_key(&arc.to))?;
            let entry = stem[stem.len() - 1].to;
            (stem, entry)
        }
    };
    let mut loop_to = (!product.phase(entry).is_final).then_some(arcs.len());
    if let Some(start) = &mut loop_to {
        arcs.extend(fair_loop(product, part_of[&entry], entry)?);
        // The same run, if the stem ends as the loop does.
        let step = |arc: &Arc| (arc.from.state, arc.event);
        while *start > 0 && step(&arcs[*start - 1]) == step(&arcs[arcs.len() - 1]) {
            arcs.pop();
            *start -= 1;
        }
    }
    let (start, steps) = (arcs[0].from.state, arcs.iter().map(|arc| arc.event).collect());
    Ok(Path { loop_to, ..product.query.stepper.path(&product.graph.states[start], steps) })
}
