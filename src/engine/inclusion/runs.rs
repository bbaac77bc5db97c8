//! Turns a way through the subset construction into a run of each system, from the end backwards.

use super::direction::{Direction, FailurePath, Goal};
use super::pair::{Pair, Side};
use crate::engine::answer::MOST_TRACE_STEPS;
use crate::engine::bdd::package::Bdd;
use crate::engine::fixpoint::NoRun;
use crate::engine::graph::Direction::{Backward, Forward};
use crate::engine::graph::Set;
use crate::system::{Bits, Run};

const MOST_ALTERNATIVES: usize = 4;
const NO_STEP: NoRun = NoRun::Missing("a state of a comparison has no predecessor");

pub struct Difference {
    /// The run of the moving system.
    pub extra: Run,
    /// The letter of its last step.
    pub letter: Bits,
    /// A run of the answering system with the same behaviour but for that step. It then goes on to
    /// the first of `alternatives`, if there is one.
    pub other: Run,
    /// A state for each of the first few observations that it can show in place of the extra one.
    pub alternatives: Vec<Bits>,
    pub has_more_alternatives: bool,
}

/// A run that is built from its end.
struct ReversedRun<'a> {
    pair: &'a Pair<'a>,
    side: &'a Side<'a>,
    run: Run,
}

impl<'a> ReversedRun<'a> {
    fn ending_in(pair: &'a Pair<'a>, side: &'a Side<'a>, state: Bits) -> Self {
        ReversedRun { pair, side, run: Run::at(state) }
    }

    /// Adds a step from `sources` under one of `letters`, and gives its letter, if there is one.
    fn step_from(&mut self, sources: &Bdd, letters: &Bdd) -> Result<Option<Bits>, NoRun> {
        let (side, later) = (self.side, self.run.last().clone());
        let earlier = side.steps()?.image(Backward, &side.singleton(&later)?, sources)?;
        let Some((letter, earlier)) = self.pair.pick(side, &earlier.and(letters)?, &later) else {
            return Ok(None);
        };
        self.run.push(side.inputs_between(&earlier, &letter, &later)?.ok_or(NO_STEP)?, earlier);
        if self.run.inputs.len() > MOST_TRACE_STEPS {
            Err(NoRun::TooLong)
        } else {
            Ok(Some(letter))
        }
    }

    /// Under stuttering, adds the fewest silent steps from a successor of `sources`. `None` among
    /// those stands for the start.
    fn wait_since(&mut self, sources: &[Option<&Bdd>]) -> Result<(), NoRun> {
        if !self.pair.stutters {
            return Ok(());
        }
        let (side, goal) = (self.side, self.side.singleton(self.run.last())?);
        let (alike, any) = (side.showing(&side.observation(self.run.last()))?, &self.pair.letters);
        let mut reached = self.pair.manager().constant(false);
        for source in sources {
            let entered =
                source.map_or(Ok(side.initial.clone()), |set| side.image(Forward, set))?;
            reached = reached.or(&entered.and(&alike)?)?;
        }
        let (mut layers, mut frontier) = (Vec::new(), reached.clone());
        while !frontier.meets(&goal)? {
            let next = side.image(Forward, &frontier)?.and(&alike)?.minus(&reached)?;
            if next.is_false() || layers.len() > MOST_TRACE_STEPS {
                return Err(if next.is_false() { NO_STEP } else { NoRun::TooLong });
            }
            reached = reached.or(&next)?;
            layers.push(std::mem::replace(&mut frontier, next));
        }
        layers
            .iter()
            .rev()
            .try_for_each(|layer| self.step_from(layer, any)?.map(drop).ok_or(NO_STEP))
    }

    fn into_run(mut self) -> Run {
        self.run.states.reverse();
        self.run.inputs.reverse();
        self.run
    }
}

/// A step between two nodes: the earlier node and the letter.
type NodeStep = (usize, Bits);

/// The moving system's run, and its steps between nodes, last first.
fn moving_run(
    direction: &Direction<'_>,
    path: &FailurePath,
) -> Result<(Run, Vec<NodeStep>), NoRun> {
    let (pair, moving, nodes) = (direction.pair, direction.moving(), &path.nodes);
    let near = path.origin.and_then(|origin| pair.pick(moving, &nodes[origin].states, &[]));
    let near = near.map(|picked| picked.1).unwrap_or_default();
    let (letter, state) = pair.pick(moving, &path.failures, &near).ok_or(NO_STEP)?;
    let (mut reversed, mut steps) = (ReversedRun::ending_in(pair, moving, state), Vec::new());
    let mut origins = vec![(path.origin, pair.letter(&letter)?)];
    // Only the nodes of the first level have the start as their origin, and they have no other.
    while origins[0].0.is_some() {
        let mut found = None;
        for (origin, letters) in
            origins.iter().filter_map(|(node, letters)| Some(((*node)?, letters)))
        {
            if let Some(letter) = reversed.step_from(&nodes[origin].states, letters)? {
                found = Some((origin, letter));
                break;
            }
        }
        origins = nodes[steps.push_mut(found.ok_or(NO_STEP)?).0].origins.clone();
        let sources = origins.iter().map(|origin| origin.0.map(|node| &nodes[node].states));
        reversed.wait_since(&Vec::from_iter(sources))?;
    }
    Ok((reversed.into_run(), steps))
}

/// The answering system's run along `steps`, and on to `next` if that is given.
fn answering_run(
    direction: &Direction<'_>,
    path: &FailurePath,
    steps: &[NodeStep],
    next: Option<&Bits>,
) -> Result<Run, NoRun> {
    let (pair, answering) = (direction.pair, direction.answering());
    let mut subsets =
        Vec::from_iter(steps.iter().map(|(node, letter)| (&path.nodes[*node].subset, letter)));
    if pair.stutters {
        // Subsets with different observations are disjoint, and a silent step keeps its subset.
        subsets.dedup_by_key(|step| step.0);
    }
    let Some(&(last_subset, last_letter)) = subsets.first() else {
        return Ok(next.cloned().map(Run::at).unwrap_or_default());
    };
    let last = next.cloned().or_else(|| Some(pair.pick(answering, last_subset, &[])?.1));
    let mut reversed = ReversedRun::ending_in(pair, answering, last.ok_or(NO_STEP)?);
    if next.is_some() {
        reversed.step_from(last_subset, &pair.letter(last_letter)?)?.ok_or(NO_STEP)?;
    }
    for &(subset, letter) in &subsets[1..] {
        reversed.wait_since(&[Some(subset)])?;
        reversed.step_from(subset, &pair.letter(letter)?)?.ok_or(NO_STEP)?;
    }
    reversed.wait_since(&[None])?;
    Ok(reversed.into_run())
}

pub fn difference(direction: &Direction<'_>, path: &FailurePath) -> Result<Difference, NoRun> {
    let (pair, answering) = (direction.pair, direction.answering());
    let (extra, steps) = moving_run(direction, path)?;
    let letter = steps.first().map(|step| step.1.clone()).unwrap_or_default();
    let (other, alternatives) = Default::default();
    let mut difference =
        Difference { extra, letter, other, alternatives, has_more_alternatives: false };
    if direction.goal == Goal::Deadlock {
        return Ok(difference);
    }
    let answers = direction.successors(&path.nodes, path.origin)?.answers;
    let mut answers = answers.and_exists(&pair.letter(&difference.letter)?, &pair.letter_cube)?;
    let before = path.origin.map(|origin| &path.nodes[origin].subset);
    if let Some(before) = before.filter(|_| pair.stutters) {
        answers = answers.minus(before)?;
    }
    let near = before.and_then(|subset| pair.pick(answering, subset, &[]));
    let near = near.map(|picked| picked.1).unwrap_or_default();
    while difference.alternatives.len() < MOST_ALTERNATIVES
        && let Some((_, state)) = pair.pick(answering, &answers, &near)
    {
        answers = answers.minus(&answering.showing(&answering.observation(&state))?)?;
        difference.alternatives.push(state);
    }
    difference.has_more_alternatives = !answers.is_false();
    difference.other = answering_run(direction, path, &steps, difference.alternatives.first())?;
    Ok(difference)
}
