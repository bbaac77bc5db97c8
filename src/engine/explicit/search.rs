//! Breadth-first search of the reachable states, with on-the-fly checks of each state and step.
//!
//! The search expands a batch of queued states in parallel and then hands their successors to the
//! store, which appends the new ones to the log.
//!
//! Invariant: the log holds the states level by level, in an order that does not depend on the
//! number of threads. So the first state that shows a finding has a shortest run to it. (The
//! sweep-line store orders states by their progress measure, and its runs may be longer.)

use rustc_hash::FxHashSet;

use super::bundle::Bundle;
use super::expander::StateExpander;
use super::rules::Rules;
use super::state_log::{NO_PARENT, StateLog};
use super::store::{Candidates, Store};
use super::targets::Targets;
use super::work::{Meter, TaskRunner};
use super::{Halt, Result};
use crate::base::limits::{Limits, Stop};
use crate::model::StepInputs;
use crate::model::semantics::{NetworkRun, first_waits};

const TASKS: usize = 32;
const STEPS_PER_MEMORY_CHECK: u64 = 4096;

/// Thresholds that tests lower, so that small models take the code paths of large ones.
#[derive(Clone, Copy)]
pub struct SearchTuning {
    /// The intended size of the successors of one batch.
    pub batch_bytes: usize,
    /// A batch with fewer states is expanded by a single task.
    pub least_parallel: usize,
    pub log_bytes: usize,
    /// A model with at most this many states is always searched to the end and kept as a graph.
    pub small: u64,
    /// A delay range with at least this many values is drawn as a bundle.
    pub least_bundle: u64,
}

impl Default for SearchTuning {
    fn default() -> SearchTuning {
        SearchTuning {
            batch_bytes: 2 << 20,
            least_parallel: 512,
            log_bytes: 2 << 20,
            small: 100_000,
            least_bundle: super::rules::USUAL_LEAST_BUNDLE,
        }
    }
}

/// What a search has found. Each finding is the log position of the first state that shows it.
#[derive(Clone, Default)]
pub struct Findings {
    pub fault: Option<u64>,
    /// A state in which no inputs meet the assumptions.
    pub blocked: Option<u64>,
    /// For each target, a state in which it holds, or which has a step on which it holds.
    pub hits: Vec<Option<u64>>,
    pub deadlocks: u64,
}

/// Tests whether a run should end with the present step. The flag says that the step is a fault.
type LastStep<'a> = &'a dyn Fn(&mut StateExpander<'_>, bool) -> bool;

struct ExpansionTask<'r> {
    expander: StateExpander<'r>,
    candidates: Candidates,
    /// The bundles whose members are among `candidates`.
    listed: FxHashSet<Bundle>,
    findings: Findings,
}

pub struct Search<'r> {
    rules: &'r Rules<'r>,
    targets: &'r Targets,
    tuning: SearchTuning,
    pub(super) runner: TaskRunner,
    pub log: StateLog,
    /// Bundles whose members the store has had already. It changes only between batches, so what a
    /// task skips does not depend on the other threads.
    admitted: FxHashSet<Bundle>,
    pub findings: Findings,
    pub initial: u64,
    pub levels: u64,
    /// How many states of the log have been expanded, and where their level ends.
    expanded: u64,
    level_end: u64,
    pub is_complete: bool,
}

impl<'r> Search<'r> {
    pub fn new(rules: &'r Rules<'r>, targets: &'r Targets, tuning: SearchTuning) -> Self {
        Search {
            rules,
            targets,
            tuning,
            runner: TaskRunner::default(),
            log: StateLog::new(rules.packing.size, tuning.log_bytes),
            admitted: FxHashSet::default(),
            findings: Findings {
                hits: vec![None; targets.on_steps.len() + targets.on_states.len()],
                ..Findings::default()
            },
            initial: 0,
            levels: 0,
            expanded: 0,
            level_end: 0,
            is_complete: false,
        }
    }

    /// Makes the search, and the building of its graph, run without a thread pool.
    pub fn on_calling_thread(mut self) -> Self {
        self.runner.is_single_threaded = true;
        self
    }

    /// `is_enough` may pause the search between two batches, and a further call resumes it.
    /// `progress` receives the numbers of states and levels so far.
    pub fn run(
        &mut self,
        store: &mut dyn Store,
        limits: &Limits,
        is_enough: &dyn Fn(&Findings) -> bool,
        progress: &dyn Fn(u64, u64),
    ) -> Result<()> {
        let (rules, size, tuning) = (self.rules, self.rules.packing.size, self.tuning);
        let (targets, log, findings) = (self.targets, &mut self.log, &mut self.findings);
        let runner = self.runner.under(limits);
        let meter = runner.meter();
        let task = |_| ExpansionTask {
            expander: StateExpander::for_search(rules, &targets.step_tests).metered(&runner),
            candidates: Candidates::new(size),
            listed: FxHashSet::default(),
            findings: Findings { deadlocks: 0, ..findings.clone() },
        };
        let mut tasks: Vec<ExpansionTask<'_>> = (0..TASKS).map(task).collect();

        if self.levels == 0 {
            admit_initial_states(rules, store, log, limits, &meter)?;
            self.initial = log.len();
        }
        let (mut batch_size, mut bytes, stride) = (64, Vec::new(), log.stride());
        while self.expanded < log.len() {
            let done = self.expanded;
            if done == self.level_end {
                (self.level_end, self.levels) = (log.len(), self.levels + 1);
            }
            let count = (self.level_end - done).min(batch_size) as usize;
            log.read(done..done + count as u64, &mut bytes)?;
            let share = if count < tuning.least_parallel { count } else { count.div_ceil(TASKS) };
            let busy = &mut tasks[..count.div_ceil(share)];
            let work = |(number, task): (usize, &mut ExpansionTask<'_>)| {
                task.candidates.clear(share < count);
                let mut positions = number * share..count.min((number + 1) * share);
                runner.enforcing(|| {
                    positions.try_for_each(|at| {
                        size.read(&bytes[at * stride..], &mut task.expander.state);
                        task.visit(done + at as u64, targets, &self.admitted, limits)
                    })
                })??;
                if share < count { task.expander.report_work() } else { Ok(()) }
            };
            let expanded = match busy {
                [only] => work((0, only)),
                _ => runner.map(busy, work).map(drop),
            };
            busy.iter_mut().for_each(|task| findings.absorb(&mut task.findings));
            expanded?;
            let batch: Vec<&Candidates> = busy.iter().map(|task| &task.candidates).collect();
            store.admit(&batch, log, &meter)?;
            let batch_bytes =
                8 * (size.words + 1) * batch.iter().map(|candidates| candidates.len).sum::<usize>()
                    + count * stride;
            batch_size =
                ((count * tuning.batch_bytes / batch_bytes) as u64).clamp(1, 4 * batch_size);
            for task in busy.iter_mut().filter(|task| !task.listed.is_empty()) {
                // Forgetting a bundle costs only time, so they may not crowd out the states.
                let bytes = self.admitted.len() * (48 + 16 * size.words);
                if bytes > tuning.batch_bytes && bytes as u64 > store.bytes() / 4 {
                    self.admitted.clear();
                }
                self.admitted.extend(std::mem::take(&mut task.listed));
            }
            self.expanded += count as u64;
            if count > 1 || self.expanded.is_multiple_of(256) {
                check_limits(store, limits)?;
                progress(log.len(), self.levels);
            }
            if self.expanded == self.level_end {
                store.end_level(log, log.len() == self.expanded, &meter)?;
            }
            let may_pause = self.expanded > tuning.small && self.expanded < log.len();
            if may_pause && is_enough(findings) || findings.blocked.is_some() {
                return Ok(());
            }
        }
        self.is_complete = true;
        Ok(())
    }

    /// The run to the state at `position`, extended by a step that passes `last_step` if given.
    fn run_to(
        &self,
        position: u64,
        last_step: Option<LastStep<'_>>,
        most_steps: usize,
    ) -> Result<Option<NetworkRun>> {
        let Some(mut states) = self.log.path_to(position, most_steps)? else { return Ok(None) };
        let (mut expander, mut inputs) =
            (StateExpander::for_search(self.rules, &self.targets.step_tests), Vec::new());
        for step in 0..states.len() - usize::from(last_step.is_none()) {
            let mut best: Option<(StepInputs, Vec<u64>)> = None;
            expander.state.clone_from(&states[step]);
            expander.expand(&mut |expander: &mut StateExpander<'_>, is_fault| {
                let fits = match states.get(step + 1) {
                    Some(next) => !is_fault && expander.leads_to(next),
                    None => last_step.is_some_and(|test| test(expander, is_fault)),
                };
                if fits
                    && best.as_ref().is_none_or(|best| {
                        expander.step_inputs().raised.len() < best.0.raised.len()
                    })
                {
                    best = Some((expander.step_inputs(), expander.next.clone()));
                }
                Ok(())
            })?;
            // If no step fits, replaying the run reports the mismatch.
            let (raised, next) =
                best.unwrap_or_else(|| (StepInputs::default(), states[step].clone()));
            inputs.push(raised);
            states.extend((step + 1 == states.len()).then_some(next));
        }
        Ok(Some(NetworkRun {
            states: states.iter().map(|state| self.rules.packing.unpack(state)).collect(),
            inputs,
            ..NetworkRun::default()
        }))
    }

    /// This method and the next two return `None` for a run of more than `most_steps` steps.
    pub fn run_to_state(&self, position: u64, most_steps: usize) -> Result<Option<NetworkRun>> {
        self.run_to(position, None, most_steps)
    }

    pub fn run_to_fault(&self, position: u64, most_steps: usize) -> Result<Option<NetworkRun>> {
        self.run_to(position, Some(&|_, is_fault| is_fault), most_steps)
    }

    pub fn run_to_target(
        &self,
        target: usize,
        position: u64,
        most_steps: usize,
    ) -> Result<Option<NetworkRun>> {
        match self.targets.on_steps.iter().position(|&number| number == target) {
            Some(at) => self.run_to(
                position,
                Some(&|expander, is_fault| {
                    !is_fault && expander.holds(&self.targets.step_tests[at])
                }),
                most_steps,
            ),
            None => self.run_to_state(position, most_steps),
        }
    }

    /// The first assumption that, with those before it, leaves the state at `position` no inputs.
    pub fn unmet_assumption(&self, position: u64) -> Result<usize> {
        let (mut expander, mut bytes, all) =
            (StateExpander::new(self.rules, &[]), Vec::new(), &self.rules.assumptions);
        self.log.read(position..position + 1, &mut bytes)?;
        self.rules.packing.size.read(&bytes, &mut expander.state);
        let is_met = |&last: &usize| {
            expander.assumptions = &all[..=last];
            expander
                .expand(&mut |_: &mut StateExpander<'_>, _| Err(Stop::Cancelled.into()))
                .is_err()
        };
        Ok((0..all.len()).take_while(is_met).count())
    }
}

fn check_limits(store: &dyn Store, limits: &Limits) -> Result<()> {
    limits.poll()?;
    if store.bytes() > limits.memory { Err(Stop::Memory.into()) } else { Ok(()) }
}

fn admit_initial_states(
    rules: &Rules<'_>,
    store: &mut dyn Store,
    log: &mut StateLog,
    limits: &Limits,
    meter: &Meter,
) -> Result<()> {
    let (model, packing) = (rules.model, &rules.packing);
    let starts = |machine: &crate::model::Machine| {
        let waits = |&node: &crate::model::NodeId| {
            first_waits(model, &machine.nodes[node])
                .flatten()
                .map(move |wait| wait.map(|wait| (node, wait)))
        };
        let within_limits = |(count, start): (u64, crate::model::semantics::OrFault<_>)| {
            meter.spend(1).and(if 16 * count > limits.memory {
                Err(Stop::Memory)
            } else {
                Ok(())
            })?;
            start.map_err(Halt::Invalid)
        };
        (0..)
            .zip(machine.initial.iter().flat_map(waits))
            .map(within_limits)
            .collect::<Result<Vec<_>>>()
    };
    let starts = model.machines.iter().map(starts).collect::<Result<Vec<_>>>()?;
    let (mut state, mut picks, mut candidates) =
        (vec![0; packing.size.words], vec![0; starts.len()], Candidates::new(packing.size));
    packing
        .values
        .iter()
        .zip(&model.extension.initial)
        .for_each(|(slot, &value)| slot.set(&mut state, value));
    loop {
        for (machine, &pick) in picks.iter().enumerate() {
            packing.nodes[machine].set(&mut state, starts[machine][pick].0.index() as i64);
            packing.waits[machine].set(&mut state, starts[machine][pick].1);
        }
        candidates.push(&state, NO_PARENT, 0);
        meter.spend(1 + picks.len() as u64 / 8)?;
        let has_more = picks.iter_mut().zip(&starts).any(|(pick, choices)| {
            *pick = (*pick + 1) % choices.len();
            *pick > 0
        });
        if !has_more || candidates.len >= 1 << 14 {
            store.admit(&[&candidates], log, meter)?;
            candidates.clear(false);
            check_limits(store, limits)?;
        }
        if !has_more {
            return store.end_level(log, log.len() == 0, meter);
        }
    }
}

impl Findings {
    fn absorb(&mut self, later: &mut Findings) {
        let keep_first = |earliest: &mut Option<u64>, other: &mut Option<u64>| {
            *earliest = earliest.or(*other);
            *other = *earliest;
        };
        keep_first(&mut self.fault, &mut later.fault);
        keep_first(&mut self.blocked, &mut later.blocked);
        self.hits
            .iter_mut()
            .zip(&mut later.hits)
            .for_each(|(earliest, other)| keep_first(earliest, other));
        self.deadlocks += std::mem::take(&mut later.deadlocks);
    }
}

impl ExpansionTask<'_> {
    fn visit(
        &mut self,
        position: u64,
        targets: &Targets,
        admitted: &FxHashSet<Bundle>,
        limits: &Limits,
    ) -> Result<()> {
        let ExpansionTask { expander, candidates, listed, findings } = self;
        let (mut steps, before, mut has_idle_move) = (0u64, candidates.len, false);
        let (mut has_fault, mut has_bundle, stride) = (false, false, expander.state.len() + 1);
        let check_memory = |steps: u64, candidates: &Candidates| -> Result<()> {
            let is_full = steps.is_multiple_of(STEPS_PER_MEMORY_CHECK)
                && ((8 * stride * candidates.len) as u64 > limits.memory / 8
                    || steps >= Candidates::MOST_STEPS);
            if is_full { Err(Stop::Memory.into()) } else { Ok(()) }
        };
        expander.expand(&mut |expander: &mut StateExpander<'_>, is_fault: bool| {
            if is_fault {
                findings.fault.get_or_insert(position);
                has_fault = true;
            } else if let Some(bundle) = expander.bundle() {
                let (mut step, end) = (steps, steps.saturating_add(bundle.size(expander.rules)));
                if end >= Candidates::MOST_STEPS {
                    return Err(Stop::Memory.into());
                } else if !admitted.contains(&bundle) && !listed.contains(&bundle) {
                    expander.visit_members(&bundle, &mut |member: &mut StateExpander<'_>, _| {
                        candidates.push(&member.next, position, step);
                        step += 1;
                        check_memory(step, candidates)
                    })?;
                    listed.insert(bundle);
                }
                (steps, has_bundle) = (end - 1, true);
            } else if expander.next.iter().ne(&expander.state) {
                candidates.push(&expander.next, position, steps);
            } else {
                has_idle_move |= expander.can_move();
            }
            for (&target, test) in
                targets.on_steps.iter().zip(&targets.step_tests).filter(|_| !is_fault)
            {
                findings.hits[target] =
                    findings.hits[target].or_else(|| expander.holds(test).then_some(position));
            }
            steps += 1;
            check_memory(steps, candidates)
        })?;
        if steps == 0 {
            findings.blocked.get_or_insert(position);
        }
        // A bundle has several members, so one of them is another state.
        let can_move = has_bundle || has_idle_move || candidates.len > before;
        expander.is_deadlock = !can_move && !has_fault && !expander.is_terminated();
        findings.deadlocks += u64::from(expander.is_deadlock);
        for (target, test) in &targets.on_states {
            findings.hits[*target] =
                findings.hits[*target].or_else(|| expander.holds(test).then_some(position));
        }
        Ok(())
    }
}
