//! Images of sets under relations, and closures by saturation (Ciardo, Lüttgen and Siminiceanu,
//! 2001), also backward and within a bound (Zhao and Ciardo, 2009).
//!
//! A node is *saturated* if the events that begin at its level or lower add nothing to it within the
//! bound. Invariant: unless a collection is due, every node that a saturating call returns is
//! saturated. If one is due, the calls return early with some of the states, and cache nothing.

use super::forest::{Diagram, Forest, Operation};
use super::nodes::{Branch, EMPTY, FULL, Node, position_of};
use super::relations::{CommandId, IDENTITY, Move, NO_STEPS, Relation};
use crate::base::limits::{Result, Stop};
use crate::engine::graph::Direction;
use crate::system::events::TermId;

/// The branches of a node that is being saturated, of which some have yet to be fired from.
struct Worklist {
    /// Of its branches in [`Forest::unfinished`].
    first: usize,
    /// By branch, whether its child has grown since events were last fired from it.
    is_pending: Vec<bool>,
    pending: usize,
    cursor: usize,
}

impl Forest {
    /// Sets the events that closures follow.
    pub fn set_events(&mut self, commands: impl IntoIterator<Item = CommandId>) {
        let mut by_level = vec![Vec::new(); self.events.len()];
        for id in commands {
            if !self.relations.command_at(id).updates.is_empty() {
                by_level[self.relations.top_of(id)].push(id);
            }
        }
        let events = Vec::from_iter(by_level.into_iter().map(|ids| self.relations.union(ids)));
        if events != self.events {
            // What was saturated under the old events is not under the new.
            self.cache.clear();
            self.events = events;
        }
    }

    /// The states of `bound` that are one step of `relation` after, or before, those of `node`.
    /// Forward, the bound may be [`FULL`].
    pub fn image(
        &mut self,
        direction: Direction,
        node: Node,
        relation: Relation,
        bound: Node,
    ) -> Result<Node> {
        match direction {
            Direction::Forward => self.fire::<true, false>(node, relation, bound),
            Direction::Backward => self.fire::<false, false>(node, relation, bound),
        }
    }

    /// The states that paths within `bound` lead to from `start`, or lead from. `start` lies within
    /// `bound`, which only a forward closure may lack.
    pub fn closure(
        &mut self,
        direction: Direction,
        start: &Diagram,
        bound: Option<&Diagram>,
    ) -> Result<Diagram> {
        let mut reached = start.clone();
        loop {
            let more = self.compute(|forest| {
                let (node, bound) = (reached.node(), bound.map_or(FULL, Diagram::node));
                match direction {
                    Direction::Forward => forest.saturate::<true>(node, bound),
                    Direction::Backward => forest.saturate::<false>(node, bound),
                }
            })?;
            if !self.needs_collection {
                return Ok(more);
            } else if more == reached {
                self.allow_more_nodes();
            }
            reached = more;
        }
    }

    fn saturate<const FORWARD: bool>(&mut self, node: Node, bound: Node) -> Result<Node> {
        if node <= FULL || node == bound || self.needs_collection {
            return Ok(node);
        }
        let operation = if FORWARD { Operation::Saturate } else { Operation::SaturateBackward };
        let key = operation.key(node, bound, NO_STEPS);
        if let Some(known) = self.cache.get(key) {
            return Ok(known);
        }
        self.charge(1)?;
        let first = self.unfinished.len();
        for position in self.nodes.positions(node) {
            let Branch { value, child } = self.nodes.at(position);
            let child = self.saturate::<FORWARD>(child, self.nodes.child(bound, value))?;
            self.add_branch(value, child);
        }
        self.fire_to_fixpoint::<FORWARD>(self.nodes.level(node), first, bound)?;
        let saturated = self.finish(first);
        if !self.needs_collection {
            self.cache.insert(key, saturated);
        }
        Ok(saturated)
    }

    #[inline]
    fn fire<const FORWARD: bool, const SATURATES: bool>(
        &mut self,
        node: Node,
        relation: Relation,
        bound: Node,
    ) -> Result<Node> {
        if node == EMPTY || bound == EMPTY || relation == NO_STEPS {
            return Ok(EMPTY);
        } else if relation == IDENTITY && bound == FULL {
            return Ok(node);
        } else if relation == IDENTITY {
            let common = self.intersection(node, bound)?;
            return if SATURATES { self.saturate::<FORWARD>(common, bound) } else { Ok(common) };
        }
        let operation = match (FORWARD, SATURATES) {
            (true, false) => Operation::Image,
            (false, false) => Operation::Preimage,
            (true, true) => Operation::SaturatedImage,
            (false, true) => Operation::SaturatedPreimage,
        };
        let key = operation.key(node, bound, relation);
        if let Some(known) = self.cache.get(key) {
            return Ok(known);
        } else if SATURATES && self.needs_collection {
            return Ok(EMPTY);
        }
        let image = self.fire_at_level::<FORWARD, SATURATES>(node, relation, bound)?;
        if !(SATURATES && self.needs_collection) {
            self.cache.insert(key, image);
        }
        Ok(image)
    }

    fn fire_at_level<const FORWARD: bool, const SATURATES: bool>(
        &mut self,
        node: Node,
        relation: Relation,
        bound: Node,
    ) -> Result<Node> {
        let (level, first) = (self.nodes.level(node), self.unfinished.len());
        let (begins_here, lower) = self.relations.split_at(relation, level);
        self.charge(1 + self.nodes.positions(node).len() / 4)?;
        for position in self.nodes.positions(node) {
            let Branch { value, child } = self.nodes.at(position);
            if lower != NO_STEPS {
                let below = self.nodes.child(bound, value);
                let image = self.fire::<FORWARD, SATURATES>(child, lower, below)?;
                self.add_branch(value, image);
            }
            if begins_here && FORWARD {
                self.add_successors::<SATURATES>(Branch { value, child }, relation, bound)?;
            }
        }
        if begins_here && !FORWARD {
            for position in self.nodes.positions(bound) {
                self.add_predecessors::<SATURATES>(node, relation, self.nodes.at(position))?;
            }
        }
        if begins_here {
            self.merge_equal_values(first)?;
        }
        if SATURATES {
            self.fire_to_fixpoint::<FORWARD>(level, first, bound)?;
        }
        Ok(self.finish(first))
    }

    /// Adds a branch for each move that the relation's highest commands make from `source`.
    #[inline]
    fn add_successors<const SATURATES: bool>(
        &mut self,
        source: Branch,
        relation: Relation,
        bound: Node,
    ) -> Result<()> {
        let add = |forest: &mut Forest, value: i32, below: Relation| {
            let bound = forest.nodes.child(bound, value);
            let image = forest.fire::<true, SATURATES>(source.child, below, bound)?;
            forest.add_branch(value, image);
            Ok(())
        };
        for position in self.relations.moves(relation, source.value)? {
            match self.relations.move_at(position) {
                Move::To(value, below) => add(self, value, below)?,
                Move::Open(term, command) => {
                    let values = self.values(term, source.child)? as usize;
                    for index in 0..self.value_sets[values].len() {
                        let value = self.value_sets[values][index];
                        let below = self.relations.yielding(term, command, value);
                        add(self, value, below)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds branches for the states of `source` from which those commands lead into `targets`.
    #[inline]
    fn add_predecessors<const SATURATES: bool>(
        &mut self,
        targets: Node,
        relation: Relation,
        source: Branch,
    ) -> Result<()> {
        let add = |forest: &mut Forest, target: Node, below: Relation| {
            let image = forest.fire::<false, SATURATES>(target, below, source.child)?;
            forest.add_branch(source.value, image);
            Ok(())
        };
        for position in self.relations.moves(relation, source.value)? {
            match self.relations.move_at(position) {
                Move::To(value, below) => add(self, self.nodes.child(targets, value), below)?,
                Move::Open(term, command) => {
                    for position in self.nodes.positions(targets) {
                        let Branch { value, child } = self.nodes.at(position);
                        let below = self.relations.yielding(term, command, value);
                        add(self, child, below)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Sorts the unfinished branches from `first` on, and unites those with the same value.
    fn merge_equal_values(&mut self, first: usize) -> Result<()> {
        if self.unfinished[first..].is_sorted_by(|a, b| a.value < b.value) {
            return Ok(());
        }
        self.unfinished[first..].sort_unstable_by_key(|branch| (branch.value, branch.child));
        let mut last = first;
        for position in first + 1..self.unfinished.len() {
            let (kept, next) = (self.unfinished[last], self.unfinished[position]);
            if kept.value == next.value {
                self.unfinished[last].child = self.union(kept.child, next.child)?;
            } else {
                last += 1;
                self.unfinished[last] = next;
            }
        }
        self.unfinished.truncate(last + 1);
        Ok(())
    }

    /// Fires the events of `level` on the unfinished branches from `first` on, whose children are
    /// saturated, until they add nothing.
    #[inline]
    fn fire_to_fixpoint<const FORWARD: bool>(
        &mut self,
        level: usize,
        first: usize,
        bound: Node,
    ) -> Result<()> {
        let (events, branches) = (self.events[level], self.unfinished.len() - first);
        match (events, branches) {
            (NO_STEPS, _) | (_, 0) => Ok(()),
            _ if FORWARD => self.forward_fixpoint(events, first, bound),
            _ => self.backward_fixpoint(events, first, bound),
        }
    }

    /// It sweeps up and down the values, so that a counter runs through in one sweep either way.
    fn forward_fixpoint(&mut self, events: Relation, first: usize, bound: Node) -> Result<()> {
        let pending = self.unfinished.len() - first;
        let mut is_pending = self.spare_flags.pop().unwrap_or_default();
        is_pending.clear();
        is_pending.resize(pending, true);
        let (mut list, mut is_rising) = (Worklist { first, is_pending, pending, cursor: 0 }, true);
        let mut firings = 0usize;
        while list.pending > 0 && !self.needs_collection {
            if !std::mem::take(&mut list.is_pending[list.cursor]) {
                is_rising =
                    list.cursor == 0 || is_rising && list.cursor + 1 < list.is_pending.len();
                list.cursor = if is_rising { list.cursor + 1 } else { list.cursor - 1 };
                continue;
            }
            list.pending -= 1;
            let end = self.unfinished.len();
            self.add_successors::<true>(self.unfinished[first + list.cursor], events, bound)?;
            let found = self.unfinished.len() - end;
            // Most of these calls only find a result in the cache.
            firings += 1;
            self.charge(usize::from(firings.is_multiple_of(3)))?;
            for _ in 0..found {
                let Some(branch) = self.unfinished.pop() else { break };
                self.absorb(&mut list, branch)?;
            }
        }
        self.spare_flags.push(list.is_pending);
        Ok(())
    }

    fn absorb(&mut self, list: &mut Worklist, branch: Branch) -> Result<()> {
        let known = &self.unfinished[list.first..list.first + list.is_pending.len()];
        match position_of(branch.value, known) {
            Ok(index) => {
                let old = known[index].child;
                let new = self.union(old, branch.child)?;
                if new != old {
                    self.unfinished[list.first + index].child = new;
                    list.pending +=
                        usize::from(!std::mem::replace(&mut list.is_pending[index], true));
                }
            }
            Err(index) => {
                self.charge((known.len() - index) / 64)?;
                self.unfinished.insert(list.first + index, branch);
                list.is_pending.insert(index, true);
                list.pending += 1;
                list.cursor += usize::from(index <= list.cursor);
            }
        }
        Ok(())
    }

    /// The moves are known by their sources, so this goes through all values of the bound, up and down.
    fn backward_fixpoint(&mut self, events: Relation, first: usize, bound: Node) -> Result<()> {
        let sources = self.nodes.positions(bound);
        let start = self.finish(first);
        for position in sources.clone() {
            let value = self.nodes.at(position).value;
            self.unfinished.push(Branch { value, child: self.nodes.child(start, value) });
        }
        let (mut index, mut is_rising) = (0, true);
        // The values since the last growth, at either end of them, have all been tried again.
        let mut unchanged = [0, 0];
        while unchanged != [0, sources.len()] && !self.needs_collection {
            let source = self.nodes.at(sources.start + index);
            if self.pull_back(events, first, index, source, sources.len())? {
                unchanged = [index, index];
                continue;
            }
            unchanged = [unchanged[0].min(index), unchanged[1].max(index + 1)];
            is_rising = index == 0 || is_rising && index + 1 < sources.len();
            index = if is_rising { index + 1 } else { index - 1 };
        }
        let mut kept = first;
        for position in first..self.unfinished.len() {
            self.unfinished[kept] = self.unfinished[position];
            kept += usize::from(self.unfinished[kept].child != EMPTY);
        }
        self.unfinished.truncate(kept);
        Ok(())
    }

    /// Adds to the branch at `index` the states of `source` from which `events` lead into one of the
    /// `count` unfinished branches from `first` on. Says whether there were new ones.
    fn pull_back(
        &mut self,
        events: Relation,
        first: usize,
        index: usize,
        source: Branch,
        count: usize,
    ) -> Result<bool> {
        let old = self.unfinished[first + index].child;
        if old == source.child {
            return Ok(false);
        }
        self.charge(1)?;
        for position in self.relations.moves(events, source.value)? {
            let made = self.relations.move_at(position);
            let targets = match made {
                Move::To(value, _) => {
                    let known = &self.unfinished[first..first + count];
                    let found = position_of(value, known);
                    found.map_or(0..0, |target| target..target + 1)
                }
                Move::Open(..) => 0..count,
            };
            for target in targets {
                let Branch { value, child } = self.unfinished[first + target];
                let below = match made {
                    Move::To(_, below) => below,
                    Move::Open(term, command) => self.relations.yielding(term, command, value),
                };
                let image = self.fire::<false, true>(child, below, source.child)?;
                let known = self.unfinished[first + index].child;
                self.unfinished[first + index].child = self.union(known, image)?;
            }
        }
        Ok(self.unfinished[first + index].child != old)
    }

    /// The values that `term` has in the states of `node`, as a position in [`Forest::value_sets`].
    fn values(&mut self, term: TermId, node: Node) -> Result<u32> {
        let key = Operation::Values.key(node, term.index() as u32, NO_STEPS);
        if let Some(known) = self.cache.get(key) {
            return Ok(known);
        }
        let (level, mut values) = (self.nodes.level(node), Vec::new());
        for position in self.nodes.positions(node) {
            let Branch { value, child } = self.nodes.at(position);
            let rest = self.relations.assign(term, level, value);
            match self.relations.terms.value(rest) {
                Some(value) => values.push(value.try_into().map_err(|_| Stop::Unsupported)?),
                None => {
                    let below = self.values(rest, child)? as usize;
                    values.extend_from_slice(&self.value_sets[below]);
                }
            }
        }
        self.charge(2 + values.len() / 8)?;
        values.sort_unstable();
        values.dedup();
        let set = self.value_sets.insert_full(values.into()).0 as u32;
        self.cache.insert(key, set);
        Ok(set)
    }
}
