//! The whole graph of a complete search, labelled with the facts that the properties ask about.
//!
//! The search keeps no steps, so each state is expanded a second time here. Steps are stored in
//! compressed sparse row form, both by source and by target. Steps with the same ends and the same
//! labels count as one. Inputs are not stored: a trace recovers them by expanding its states again.
//!
//! A step may enter a [`Bundle`] in place of a state, and then stands for a step to each member.
//! Bundles are numbered after the states, and all steps to the same bundle share its number.

use hashbrown::HashTable;
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;

use super::bundle::Bundle;
use super::expander::StateExpander;
use super::packing::hash;
use super::rules::Rules;
use super::search::Search;
use super::work::{Meter, TaskRunner};
use super::{Halt, Result};
use crate::base::limits::{Limits, Stop};
use crate::model::compiled_guard::CompiledGuard;
use crate::model::semantics::{
    Ending, Followed, NamedState, NetworkRun, Replay, State, TakenEdges, Trace, replay_of,
    replay_states,
};
use crate::model::{Fairness, StepInputs};
use crate::system::Run;
use crate::system::explicit::{Fact, Facts};

const STATES_PER_TASK: usize = 2048;
const TASKS_AT_ONCE: usize = 64;

/// States are numbered in the order of the search, and steps in the order of the states they leave.
pub struct StoredGraph<'r> {
    labeller: StepLabeller<'r>,
    /// Continues the count of the search.
    pub(super) runner: TaskRunner,
    pub initial: u32,
    /// Where each state's steps start in `ends`, with the total as a last element.
    pub first_step: Vec<u32>,
    /// By step: the state that it leaves, and the state or bundle that it enters.
    pub ends: Vec<[u32; 2]>,
    /// By state or bundle: the steps that enter it.
    arrivals: Rows,
    /// By bundle, counted from the first: its states.
    members: Rows,
    /// By state: the bundles that it is in.
    bundles: Rows,
    /// For each fact, the states or the steps of which it is true.
    pub of_states: Vec<RoaringBitmap>,
    pub of_steps: Vec<RoaringBitmap>,
}

struct StepLabeller<'r> {
    rules: &'r Rules<'r>,
    facts: &'r Facts,
    /// By fact; only those of the kind `Holds` mean anything.
    state_tests: Vec<CompiledGuard>,
    step_tests: Vec<CompiledGuard>,
    words: Vec<u64>,
    numbers: HashTable<u32>,
    /// Off under `global` fairness, where a loop must take the step to each member of a bundle.
    keeps_bundles: bool,
}

struct LabelledStep {
    /// The lowest and the highest member of a bundle, or the same state twice.
    to: [u32; 2],
    facts: Vec<u32>,
    /// The inputs and the named edges, if they were asked for.
    choices: (StepInputs, TakenEdges),
}

fn merge_duplicates(steps: &mut Vec<LabelledStep>) {
    // Bundles come last, so that a trace draws no delay anew where a plain step will do.
    let rank = |&LabelledStep { to: [lowest, highest], .. }: &LabelledStep| {
        u64::from(lowest ^ highest) << 32 | u64::from(lowest)
    };
    steps.sort_by(|a, b| {
        (rank(a), &a.facts, a.choices.0.raised.len()).cmp(&(
            rank(b),
            &b.facts,
            b.choices.0.raised.len(),
        ))
    });
    steps.dedup_by(|a, b| (a.to, &a.facts) == (b.to, &b.facts));
}

impl StepLabeller<'_> {
    fn state(&self, number: u32) -> &[u64] {
        let words = self.rules.packing.size.words;
        &self.words[number as usize * words..][..words]
    }

    #[inline]
    fn number_of(&self, state: &[u64]) -> u32 {
        let found = self.numbers.find(hash(state), |&other| self.state(other) == state);
        *found.expect("the search was complete")
    }

    fn add_choices(&self, expander: &StateExpander<'_>, facts: &mut Vec<u32>) {
        let mut first = self.facts.of_steps.len();
        for (machine, rules) in self.rules.machines.iter().enumerate() {
            let (node, enabled, taken) = expander.choice(machine);
            let bit = |edge: usize| (first + 2 * (rules.first_edge[node] + edge)) as u32;
            if enabled.len() > 1 || self.rules.model.extension.is_interleaved {
                facts.extend(enabled.iter().map(|&edge| bit(edge)));
            }
            facts.extend(taken.map(|edge| bit(edge) + 1));
            first += 2 * rules.guards.len();
        }
    }

    /// Steps that no fact tells apart count as one, which has the fewest inputs.
    fn steps(
        &self,
        expander: &mut StateExpander<'_>,
        from: u32,
        with_choices: bool,
    ) -> Result<Vec<LabelledStep>> {
        let (nodes, mut steps, mut merge_at) = (&self.rules.packing.nodes, Vec::new(), 1 << 16);
        expander.state.copy_from_slice(self.state(from));
        let mut label = |expander: &mut StateExpander<'_>, is_fault: bool| {
            let changes = |expander: &StateExpander<'_>, machine: usize| {
                nodes[machine].get(&expander.state) != nodes[machine].get(&expander.next)
            };
            let is_true = |&(_, (fact, test)): &(u32, (&Fact, &CompiledGuard))| match *fact {
                _ if is_fault => matches!(fact, Fact::Fault),
                Fact::Holds(_) => expander.holds(test),
                Fact::Moves => expander.can_move(),
                Fact::Changes(machine) => changes(expander, machine),
                Fact::Takes(machine, name) => expander
                    .taken(machine)
                    .is_some_and(|(_, edge)| self.rules.model.is_named(edge, name)),
                Fact::Acts(machine) => changes(expander, machine) || expander.is_busy(machine),
                Fact::Fault | Fact::Initial => false,
            };
            let mut facts: Vec<u32> = (0..)
                .zip(self.facts.of_steps.iter().zip(&self.step_tests))
                .filter(is_true)
                .map(|(number, _)| number)
                .collect();
            if self.facts.has_edges && !is_fault {
                self.add_choices(expander, &mut facts);
            }
            let lowest = self.number_of(&expander.next);
            let highest =
                expander.bundle().map_or(lowest, |bundle| self.number_of(bundle.highest()));
            expander.charge(2 + (self.step_tests.len() + facts.len()) as u64 / 8);
            if steps.len() == merge_at {
                merge_duplicates(&mut steps);
                merge_at = merge_at.max(2 * steps.len());
            }
            steps.push(LabelledStep {
                to: [lowest, highest],
                facts,
                choices: match with_choices {
                    false => Default::default(),
                    true if is_fault => (expander.step_inputs(), Vec::new()),
                    true => (expander.step_inputs(), expander.named_edges()),
                },
            });
            Ok(())
        };
        // A step to a bundle counts as a move even if its source is a member, so it looks like a
        // loop of moves. There is one, by way of a member with another positive wait and thus the
        // same steps. Only the lowest member may have no such twin, so its steps are kept apart.
        expander.expand(
            &mut |expander: &mut StateExpander<'_>, is_fault| match expander.bundle() {
                Some(bundle) if !self.keeps_bundles || expander.next == expander.state => {
                    expander.visit_members(&bundle, &mut label)
                }
                _ => label(expander, is_fault),
            },
        )?;
        merge_duplicates(&mut steps);
        Ok(steps)
    }
}

/// The steps and labels of the states of one task. Steps are numbered from the first of the block.
#[derive(Default)]
struct LabelledBlock {
    ends: Vec<[u32; 2]>,
    /// Each a step to a bundle, and the bundle's corners.
    bundled: Vec<(usize, [u32; 2])>,
    /// Each a fact, and the state or step that it is true of.
    of_states: Vec<(u32, u32)>,
    of_steps: Vec<(u32, u32)>,
}

/// For each state, and once more at the end: how many of `ends` are lower than it.
fn offsets(ends: impl Iterator<Item = u32>, states: usize, meter: &Meter) -> Vec<u32> {
    let mut firsts = vec![0; states + 1];
    meter.counting(16, ends).for_each(|state| firsts[state as usize + 1] += 1);
    meter.counting(32, 1..=states).for_each(|state| firsts[state] += firsts[state - 1]);
    firsts
}

/// A list of numbers for each key.
#[derive(Default)]
struct Rows {
    firsts: Vec<u32>,
    values: Vec<u32>,
}

impl Rows {
    /// Each of `pairs` is a key below `keys`, and a value. The values of a key keep their order.
    fn new(pairs: impl Iterator<Item = (u32, u32)> + Clone, keys: usize, meter: &Meter) -> Rows {
        if pairs.clone().next().is_none() {
            return Rows::default();
        }
        let firsts = offsets(pairs.clone().map(|(key, _)| key), keys, meter);
        let (mut values, mut free) = (vec![0; firsts[keys] as usize], firsts.clone());
        for (key, value) in meter.counting(8, pairs) {
            values[free[key as usize] as usize] = value;
            free[key as usize] += 1;
        }
        Rows { firsts, values }
    }

    #[inline]
    fn row(&self, key: u32) -> &[u32] {
        match self.firsts.get(key as usize..key as usize + 2) {
            Some(&[start, end]) => &self.values[start as usize..end as usize],
            _ => &[],
        }
    }
}

impl<'r> StoredGraph<'r> {
    /// `search` must be complete, and have admitted every state. Its first states are the initial
    /// ones.
    pub fn new(
        rules: &'r Rules<'r>,
        facts: &'r Facts,
        search: &Search<'_>,
        limits: &Limits,
    ) -> Result<Self> {
        Self::build(rules, facts, search, limits, u64::MAX)
    }

    /// Like [`StoredGraph::new`], but gives up with `None` if some block of 2,048 states needs
    /// more than about `budget` case splits on inputs.
    pub fn within_splits(
        rules: &'r Rules<'r>,
        facts: &'r Facts,
        search: &Search<'_>,
        limits: &Limits,
        budget: u64,
    ) -> Result<Option<Self>> {
        match Self::build(rules, facts, search, limits, budget) {
            Err(Halt::Stopped(Stop::Effort)) => Ok(None),
            built => built.map(Some),
        }
    }

    fn build(
        rules: &'r Rules<'r>,
        facts: &'r Facts,
        search: &Search<'_>,
        limits: &Limits,
        split_budget: u64,
    ) -> Result<Self> {
        let runner = search.runner.under(limits);
        let meter = runner.meter();
        let (size, states, stride) = (rules.packing.size, search.log.len(), search.log.stride());
        let check_limits = |steps: usize| {
            limits.poll()?;
            let bytes = states * (8 * size.words as u64 + 24)
                + steps as u64 * (24 + facts.of_steps.len() as u64 / 4);
            if bytes > limits.memory || states + steps as u64 >= u64::from(u32::MAX) {
                Err(Stop::Memory)
            } else {
                Ok(())
            }
        };
        check_limits(0)?;
        let tests = |facts: &[Fact]| {
            facts
                .iter()
                .map(|fact| {
                    if let Fact::Holds(guard) = fact {
                        rules.compiler.compile(guard)
                    } else {
                        CompiledGuard::Constant(false)
                    }
                })
                .collect()
        };
        let (mut words, mut bytes) = (vec![0; states as usize * size.words], Vec::new());
        for (first, block) in
            (0..).step_by(STATES_PER_TASK).zip(words.chunks_mut(STATES_PER_TASK * size.words))
        {
            meter.spend(block.len() as u64 / 8)?;
            search.log.read(first..first + (block.len() / size.words) as u64, &mut bytes)?;
            block
                .chunks_exact_mut(size.words)
                .enumerate()
                .for_each(|(at, state)| size.read(&bytes[at * stride..], state));
        }
        let mut numbers = HashTable::with_capacity(states as usize);
        let hash_of = |number: &u32| hash(&words[*number as usize * size.words..][..size.words]);
        for number in 0..states as u32 {
            meter.spend(1)?;
            numbers.insert_unique(hash_of(&number), number, hash_of);
        }
        let labeller = StepLabeller {
            rules,
            facts,
            state_tests: tests(&facts.of_states),
            step_tests: tests(&facts.of_steps),
            words,
            numbers,
            keeps_bundles: (rules.model.properties.iter())
                .all(|property| property.fairness != Fairness::Global),
        };

        let list_block = |(_, first): (usize, &mut u32)| -> Result<LabelledBlock> {
            let (mut expander, mut block) = (
                StateExpander::new(rules, &labeller.step_tests).metered(&runner),
                LabelledBlock::default(),
            );
            expander.split_budget = split_budget;
            for from in (*first..states as u32).take(STATES_PER_TASK) {
                for step in labeller.steps(&mut expander, from, false)? {
                    block
                        .of_steps
                        .extend(step.facts.iter().map(|&fact| (fact, block.ends.len() as u32)));
                    if step.to[0] != step.to[1] {
                        block.bundled.push((block.ends.len(), step.to));
                    }
                    block.ends.push([from, step.to[0]]);
                }
                for (number, (fact, test)) in
                    (0..).zip(facts.of_states.iter().zip(&labeller.state_tests))
                {
                    let is_true = if let Fact::Initial = fact {
                        u64::from(from) < search.initial
                    } else {
                        expander.holds(test)
                    };
                    block.of_states.extend(is_true.then_some((number, from)));
                }
                if from.is_multiple_of(64) {
                    check_limits(block.ends.len())?;
                }
            }
            expander.report_work()?;
            Ok(block)
        };
        let edges: usize = rules
            .machines
            .iter()
            .map(|machine| machine.guards.len())
            .filter(|_| facts.has_edges)
            .sum();
        let [mut of_states, mut of_steps] =
            [facts.of_states.len(), facts.of_steps.len() + 2 * edges]
                .map(|count| vec![RoaringBitmap::new(); count]);
        let (mut ends, mut bundle_numbers) = (Vec::new(), FxHashMap::default());
        // Each a bundle, counted from the first, and one of its states.
        let (mut memberships, mut member) = (Vec::new(), vec![0; size.words]);
        for firsts in (0..states as u32)
            .step_by(STATES_PER_TASK)
            .collect::<Vec<u32>>()
            .chunks_mut(TASKS_AT_ONCE)
        {
            for mut found in runner.map(firsts, list_block)? {
                meter
                    .counting(2, found.of_states.iter())
                    .for_each(|&(fact, state)| _ = of_states[fact as usize].insert(state));
                meter.counting(2, found.of_steps.iter()).for_each(|&(fact, step)| {
                    _ = of_steps[fact as usize].insert(ends.len() as u32 + step)
                });
                for (step, corners) in found.bundled {
                    let fresh = bundle_numbers.len() as u32;
                    let number = *bundle_numbers.entry(corners).or_insert(fresh);
                    if number == fresh {
                        let bundle =
                            Bundle::new(labeller.state(corners[0]), labeller.state(corners[1]));
                        check_limits(ends.len() + memberships.len() + bundle.size(rules) as usize)?;
                        for index in 0..bundle.size(rules) {
                            meter.spend(1)?;
                            bundle.member(rules, index, &mut member);
                            memberships.push((number, labeller.number_of(&member)));
                        }
                    }
                    found.ends[step][1] = states as u32 + number;
                }
                ends.extend(found.ends);
                meter.report()?;
                check_limits(ends.len() + memberships.len())?;
            }
        }
        let first_step = offsets(ends.iter().map(|&[from, _]| from), states as usize, &meter);
        let by_target = ends.iter().map(|&[_, to]| to).zip(0..);
        let arrivals = Rows::new(by_target, states as usize + bundle_numbers.len(), &meter);
        let members = Rows::new(memberships.iter().copied(), bundle_numbers.len(), &meter);
        let by_state = memberships.iter().map(|&(number, state)| (state, states as u32 + number));
        let bundles = Rows::new(by_state, states as usize, &meter);
        meter.report()?;
        Ok(StoredGraph {
            labeller,
            runner,
            initial: search.initial as u32,
            first_step,
            ends,
            arrivals,
            members,
            bundles,
            of_states,
            of_steps,
        })
    }

    pub fn states(&self) -> u32 {
        self.first_step.len() as u32 - 1
    }

    pub fn leaving(&self, state: u32) -> std::ops::Range<u32> {
        self.first_step[state as usize]..self.first_step[state as usize + 1]
    }

    /// The number of states and bundles.
    pub fn targets(&self) -> usize {
        self.states() as usize + self.members.firsts.len().saturating_sub(1)
    }

    /// The steps that enter a state or a bundle directly.
    pub fn entering(&self, target: u32) -> &[u32] {
        self.arrivals.row(target)
    }

    /// `None` if `target` is a state.
    #[inline]
    pub fn members(&self, target: u32) -> Option<&[u32]> {
        target.checked_sub(self.states()).map(|bundle| self.members.row(bundle))
    }

    /// The bundles that have `target` as a member.
    #[inline]
    pub fn bundles_with(&self, target: u32) -> &[u32] {
        self.bundles.row(target)
    }

    fn state(&self, bits: &[bool]) -> State {
        self.labeller.rules.packing.unpack(self.labeller.state(number(bits)))
    }
}

/// To the checker, a state is its number in this many bits, and the inputs of a step are its
/// number.
pub const NUMBER_BITS: usize = 32;

pub fn number(bits: &[bool]) -> u32 {
    bits.iter().take(NUMBER_BITS).rfold(0, |number, &bit| number << 1 | u32::from(bit))
}

pub fn bits(number: u32) -> Vec<bool> {
    (0..NUMBER_BITS).map(|bit| number >> bit & 1 == 1).collect()
}

/// Turns the checker's runs back into the model's states.
pub struct StoredGraphReplay<'a, 'r>(pub &'a StoredGraph<'r>);

impl Replay for StoredGraphReplay<'_, '_> {
    fn replay(&self, run: &Run, ending: Ending) -> std::result::Result<Trace, String> {
        let (stored, labeller) = (self.0, &self.0.labeller);
        let mut expander = StateExpander::new(labeller.rules, &labeller.step_tests);
        let choices = |bits: &Vec<bool>| {
            let (step, from) = (number(bits), stored.ends[number(bits) as usize][0]);
            Some(
                labeller
                    .steps(&mut expander, from, true)
                    .ok()?
                    .swap_remove((step - stored.leaving(from).start) as usize)
                    .choices,
            )
        };
        let (inputs, edges) = run
            .inputs
            .iter()
            .map(choices)
            .collect::<Option<_>>()
            .ok_or("a step cannot be taken again")?;
        replay_states(
            labeller.rules.model,
            NetworkRun {
                states: run.states.iter().map(|bits| stored.state(bits)).collect(),
                inputs,
                loop_to: run.loop_to,
                repeats: Vec::new(),
                edges,
            },
            ending,
        )
    }

    fn follow(&self, saved: &Trace) -> Followed {
        replay_of(self.0.labeller.rules.model).follow(saved)
    }

    fn describe(&self, state: &[bool]) -> NamedState {
        let model = self.0.labeller.rules.model;
        State::columns(model).named(&self.0.state(state).shown(model))
    }
}
