//! Finds a fair cycle in a zone graph, by the recursive decomposition into strongly connected
//! components of Emerson and Lei (1987).
//!
//! Where the search has sorted interchangeable instances, an instance changes its position along a
//! cycle. Its duties then belong to a *thread*: the pairs of a vertex and a position that it can
//! pass through (Emerson and Sistla, 1997).

use std::collections::{BTreeSet, VecDeque};

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::automaton::Automaton;
use super::graph::{Link, ZoneGraph};
use super::moves::{Duty, Mark};
use super::orbits::Orbits;
use super::{Numbered, Result};

/// What a set of links lacks to be fair, if the duties of all instances count as those of the first.
struct Shortfall {
    /// Requested and not granted.
    refused: BTreeSet<Duty>,
    /// Postponed by every link.
    postponed: BTreeSet<Duty>,
}

/// An instance may postpone nothing here, since another one's step would seem to end that.
fn merged_marks<'a>(
    automaton: &'a Automaton<'_>,
    link: &Link,
) -> impl Iterator<Item = Mark> + use<'a> {
    let orbits = automaton.orbits;
    automaton.marks(link.transition).iter().filter_map(move |&mark| {
        match orbits.and_then(|orbits| orbits.moved(mark, |_| 0)) {
            Some((_, Mark::Postpones(_))) => None,
            moved => Some(moved.map_or(mark, |(_, merged)| merged)),
        }
    })
}

/// Drops the links that request a duty which no link grants on the same thread.
fn drop_unfair_to_a_thread(
    automaton: &Automaton<'_>,
    orbits: &Orbits,
    graph: &ZoneGraph,
    links: &mut Vec<Link>,
) {
    let (vertices, width) =
        (Numbered::from_iter(links.iter().map(|link| link.source)), orbits.instances());
    let first_pair =
        |vertex: u32| width * vertices.get_index_of(&vertex).expect("a component has no dead end");
    let mut threads: UnionFind<usize> = UnionFind::new(width * vertices.len());
    for (position, &vertex) in vertices.iter().enumerate() {
        let twins = graph.vertices[vertex as usize].twins;
        for first in (0..width).filter(|first| twins >> first & 1 == 1) {
            threads.union(width * position + first, width * position + first + 1);
        }
    }
    let mut own_marks: FxHashMap<u32, Vec<(usize, Mark)>> = FxHashMap::default();
    for link in links.iter() {
        let (source, target) = (first_pair(link.source), first_pair(link.target));
        for (position, &instance) in graph.orders[link.order as usize].iter().enumerate() {
            threads.union(source + usize::from(instance), target + position);
        }
        own_marks.entry(link.transition.marks).or_insert_with(|| {
            let marks = automaton.marks(link.transition).iter();
            marks.filter_map(|&mark| orbits.moved(mark, |_| 0)).collect()
        });
    }
    let threads = threads.into_labeling();
    let on_threads = |link: &Link| {
        let threads = &threads[first_pair(link.source)..];
        own_marks[&link.transition.marks].iter().map(|&(instance, mark)| (threads[instance], mark))
    };
    let is_grant = |(_, mark): &(usize, Mark)| matches!(mark, Mark::Grants(_));
    let granted: FxHashSet<(usize, Mark)> =
        links.iter().flat_map(on_threads).filter(is_grant).collect();
    links.retain(|link| {
        on_threads(link).all(|(thread, mark)| match mark {
            Mark::Requests(duty) => granted.contains(&(thread, Mark::Grants(duty))),
            _ => true,
        })
    });
}

fn shortfall(automaton: &Automaton<'_>, links: &[Link]) -> Shortfall {
    let (mut seen, mut kinds) = (FxHashSet::default(), 0);
    let mut counts: FxHashMap<Mark, usize> = FxHashMap::default();
    for link in links.iter().filter(|link| seen.insert(link.transition.marks)) {
        kinds += 1;
        merged_marks(automaton, link).for_each(|mark| *counts.entry(mark).or_default() += 1);
    }
    let mut shortfall = Shortfall { refused: BTreeSet::new(), postponed: BTreeSet::new() };
    for (&mark, &count) in &counts {
        match mark {
            Mark::Requests(duty) if !counts.contains_key(&Mark::Grants(duty)) => {
                shortfall.refused.insert(duty);
            }
            Mark::Postpones(duty) if count == kinds => _ = shortfall.postponed.insert(duty),
            _ => {}
        }
    }
    shortfall
}

/// The links inside each strongly connected component that has any.
fn components(links: &[Link]) -> Vec<Vec<Link>> {
    let mut vertices: Numbered<u32> = Numbered::default();
    let mut node = |vertex: u32| NodeIndex::new(vertices.insert_full(vertex).0);
    let ends: Vec<(NodeIndex, NodeIndex)> =
        links.iter().map(|link| (node(link.source), node(link.target))).collect();
    let members = petgraph::algo::kosaraju_scc(&DiGraph::<(), ()>::from_edges(&ends));
    let mut component_of = vec![0; vertices.len()];
    for (component, nodes) in members.iter().enumerate() {
        nodes.iter().for_each(|node| component_of[node.index()] = component);
    }
    let mut inside = vec![Vec::new(); members.len()];
    for (link, (source, target)) in links.iter().zip(ends) {
        if component_of[source.index()] == component_of[target.index()] {
            inside[component_of[source.index()]].push(*link);
        }
    }
    inside.retain(|links| !links.is_empty());
    inside
}

fn earliest_vertex(links: &[Link]) -> u32 {
    links.iter().map(|link| link.source).min().unwrap_or(0)
}

/// Of the fair components, the one that the search reached first gives the cycle.
pub fn fair_cycle(automaton: &Automaton<'_>, graph: &ZoneGraph) -> Result<Option<Vec<Link>>> {
    let (mut pending, mut fair) = (components(&graph.links), Vec::new());
    automaton.meter.spend(graph.links.len())?;
    while let Some(mut component) = pending.pop() {
        let size = component.len();
        automaton.meter.spend(3 * size)?;
        let Shortfall { refused, postponed } = shortfall(automaton, &component);
        if !postponed.is_empty() {
            continue;
        } else if !refused.is_empty() {
            let is_refused =
                |mark: Mark| matches!(mark, Mark::Requests(duty) if refused.contains(&duty));
            component.retain(|link| !merged_marks(automaton, link).any(is_refused));
        } else if let Some(orbits) = automaton.orbits {
            automaton.meter.spend(size * orbits.instances() / 2)?;
            drop_unfair_to_a_thread(automaton, orbits, graph, &mut component);
        }
        if component.len() == size {
            fair.push(component);
        } else {
            pending.extend(components(&component));
        }
    }
    let first = fair.into_iter().min_by_key(|component| earliest_vertex(component));
    first.map(|component| cycle_in(automaton, &component)).transpose()
}

/// Starts with a shortest cycle, and adds a detour for each duty that it neglects.
fn cycle_in(automaton: &Automaton<'_>, component: &[Link]) -> Result<Vec<Link>> {
    let mut leaving: FxHashMap<u32, Vec<Link>> = FxHashMap::default();
    component.iter().for_each(|link| leaving.entry(link.source).or_default().push(*link));
    let first = earliest_vertex(component);
    let (mut path, mut end): (Vec<Link>, u32) = (Vec::new(), first);
    loop {
        automaton.meter.spend(component.len())?;
        let way_back = match end == first && !path.is_empty() {
            true => Vec::new(),
            false => shortest_path(&leaving, end, |link| link.target == first),
        };
        let cycle = [&path[..], &way_back].concat();
        let Shortfall { refused, postponed } = shortfall(automaton, &cycle);
        if refused.is_empty() && postponed.is_empty() {
            return Ok(cycle);
        }
        path.extend(shortest_path(&leaving, end, |link| {
            let marks = Vec::from_iter(merged_marks(automaton, link));
            refused.iter().any(|&duty| marks.contains(&Mark::Grants(duty)))
                || postponed.iter().any(|&duty| !marks.contains(&Mark::Postpones(duty)))
        }));
        end = path.last().map_or(first, |link| link.target);
    }
}

/// A shortest path from `start` that ends with a link for which `is_last` holds.
fn shortest_path(
    leaving: &FxHashMap<u32, Vec<Link>>,
    start: u32,
    is_last: impl Fn(&Link) -> bool,
) -> Vec<Link> {
    let mut entered_by: FxHashMap<u32, Option<Link>> = FxHashMap::from_iter([(start, None)]);
    let mut queue = VecDeque::from([start]);
    while let Some(vertex) = queue.pop_front() {
        for link in &leaving[&vertex] {
            if is_last(link) {
                let backward = std::iter::successors(Some(*link), |link| entered_by[&link.source]);
                return Vec::from_iter(backward).into_iter().rev().collect();
            }
            entered_by.entry(link.target).or_insert_with(|| {
                queue.push_back(link.target);
                Some(*link)
            });
        }
    }
    Vec::new()
}
