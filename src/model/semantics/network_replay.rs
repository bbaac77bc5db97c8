//! Replays a run of a network: checks each step against the reference semantics, and then what the
//! run claims about its end.

use super::fairness::LoopFairness;
use super::interpreter::Fault;
use super::membership::TakenEdges;
use super::moves::{MoveLimit, WantedEdge};
use super::network::{NoStep, Semantics, Successors};
use super::network_run::NetworkRun;
use super::replay::{Divergence, Ending, Followed, Replay};
use super::state::State;
use super::stretch::Stretch;
use super::trace::{NamedState, Trace, Waiting};
use crate::base::cancellation::timed_checkpoint;
use crate::model::{Fairness, Invariant, MachineId, Network, Run, StepInputs};

/// A step is first looked for among this many outcomes of each edge, and only then among all.
const MOVES_TRIED_FIRST: usize = 2000;
const MOST_TARGETS_SHOWN: usize = 5;

pub struct NetworkReplay<'a> {
    pub model: &'a Network,
}

pub fn replay_of(model: &Network) -> Box<dyn Replay + Sync + '_> {
    Box::new(NetworkReplay { model })
}

/// Like [`Replay::replay`], for a run that is already decoded.
pub fn replay_states(
    model: &Network,
    mut run: NetworkRun,
    ending: Ending,
) -> Result<Trace, String> {
    let replay = NetworkReplay { model };
    if !run.repeats.is_empty() && run.repeats.len() != run.inputs.len() {
        return Err("the run does not say how often each step is repeated".to_owned());
    }
    let fairness = if let Ending::Plain(fairness) = ending { fairness } else { Fairness::Global };
    replay.complete(&mut run, true, fairness, ending == Ending::Fault);
    let seen = replay.check_steps(&run, true, fairness).map_err(|(mut divergence, further)| {
        let passed = run.repeats.iter().take(divergence.valid_states.saturating_sub(1));
        let folded = passed.fold(further, |sum, repeats| sum.saturating_add(repeats - 1));
        divergence.valid_states = divergence.valid_states.saturating_add(folded as usize);
        divergence
    })?;
    let (mut trace, last) = (run.named(model), &run.states[run.states.len() - 1]);
    let halted = match ending {
        Ending::Plain(_) => return seen.check().map(|()| trace),
        Ending::Stuck(machine) => {
            replay.check_halted(last, vec![MachineId::from_index(machine)])?
        }
        Ending::Deadlock if replay.must_take_an_edge(last) => {
            return Err("an edge is still enabled at the end".to_owned());
        }
        Ending::Deadlock if replay.changes_a_delay_or_a_variable(last) => {
            return Err("a delay or a variable can still change at the end".to_owned());
        }
        Ending::Deadlock => replay.check_halted(last, model.unfinished(&last.nodes).collect())?,
        Ending::Fault => {
            let inputs = &run.inputs.last().cloned().unwrap_or_default();
            let fault = replay.fault_from(last, inputs).ok_or("the last step is no fault")?;
            if model.is_extended() {
                trace.fault = Some(*fault);
                return Ok(trace);
            }
            // Without data the only fault is a machine that must move and cannot.
            let configuration = replay.semantics().configuration(last, inputs);
            model.machine_ids().filter(|&machine| configuration.enabled(machine).is_err()).collect()
        }
    };
    let waiting = |machine: MachineId| Waiting::at(model, machine, last);
    trace.waiting = halted.into_iter().filter(|_| model.net.is_none()).map(waiting).collect();
    Ok(trace)
}

impl<'a> NetworkReplay<'a> {
    fn semantics(&self) -> Semantics<'a> {
        Semantics::new(self.model)
    }

    /// Fills in the named edges of `run`. If it gave none, and those that were filled in make a loop
    /// unfair or do not last through a stretch, it is left without any.
    fn complete(
        &self,
        run: &mut NetworkRun,
        starts_initially: bool,
        fairness: Fairness,
        ends_in_fault: bool,
    ) {
        let is_guessed = run.edges.is_empty();
        run.fill_in_edges(self.model, ends_in_fault);
        if is_guessed && !run.edges.is_empty() && (run.loop_to.is_some() || !run.repeats.is_empty())
        {
            let checked = self.check_steps(run, starts_initially, fairness);
            if !checked.is_ok_and(|seen| seen.check().is_ok()) {
                run.edges.clear();
            }
        }
    }

    /// Returns what the loop does about `fairness`, of which `global` is not checked. The error has
    /// the number of steps that are possible in the stretch that diverges.
    fn check_steps(
        &self,
        run: &NetworkRun,
        starts_initially: bool,
        fairness: Fairness,
    ) -> Result<LoopFairness<'a>, (Divergence, u64)> {
        if let Some(first) = run.states.first().filter(|_| starts_initially) {
            let checked = self.semantics().initial().check(first);
            checked.map_err(|reason| (Divergence { valid_states: 0, reason }, 0))?;
        }
        let mut seen = LoopFairness::new(self.model);
        let first_judged = run.loop_to.filter(|_| fairness != Fairness::Global);
        for (entry, inputs) in run.inputs.iter().enumerate() {
            let observe = |source: &State, taken: &TakenEdges| {
                if first_judged.is_some_and(|first| first <= entry) {
                    self.add_to_loop(&mut seen, source, inputs, taken, fairness);
                }
            };
            run.stretch(self.model, entry)
                .map_err(|reason| (reason, 0))
                .and_then(|stretch| {
                    self.check_stretch(&stretch, inputs, run.edges.get(entry), observe)
                })
                .map_err(|(reason, done)| (Divergence { valid_states: entry + 1, reason }, done))?;
        }
        Ok(seen)
    }

    /// `observe` gets one of each series of steps that are alike, which is enough for fairness.
    fn check_stretch(
        &self,
        stretch: &Stretch<'_>,
        inputs: &StepInputs,
        named: Option<&TakenEdges>,
        mut observe: impl FnMut(&State, &TakenEdges),
    ) -> Result<(), (String, u64)> {
        let mut check = |source: &State, target: &State| {
            timed_checkpoint();
            self.check_step(source, inputs, named, target, MOVES_TRIED_FIRST)
                .or_else(|_| self.check_step(source, inputs, named, target, usize::MAX))
                .inspect(|taken| observe(source, taken))
        };
        if stretch.steps == 1 {
            return check(stretch.source, stretch.target).map(drop).map_err(|reason| (reason, 0));
        }
        let (mut source, mut target) = (stretch.source.clone(), stretch.source.clone());
        let (mut done, mut alike) = (0, 1);
        while done < stretch.steps {
            stretch.advance(&mut target, alike);
            let taken = check(&source, &target).map_err(|reason| (reason, done))?;
            let has_moved = |machine| taken.iter().any(|&(mover, _)| mover == machine);
            alike = stretch.steps_with_like_delays(&source, has_moved).min(stretch.steps - done);
            if alike > 1 {
                let configuration = self.semantics().configuration(&source, inputs);
                let enabled = |machine| configuration.enabled(machine).unwrap_or_default();
                alike =
                    alike.min(stretch.steps_with_like_code(self.model, &source, inputs, enabled));
            }
            stretch.advance(&mut source, alike);
            done += alike;
        }
        Ok(())
    }

    fn check_step(
        &self,
        source: &State,
        inputs: &StepInputs,
        named: Option<&TakenEdges>,
        target: &State,
        per_edge: usize,
    ) -> Result<TakenEdges, String> {
        let limit = MoveLimit { per_edge, target: Some(target) };
        let (fault, miss) = match self.semantics().successors_within(source, inputs, limit) {
            Ok(mut successors) => {
                named.inspect(|named| successors.demand(named, WantedEdge::Unnamed));
                if let Some(taken) = successors.edges_towards(target) {
                    return Ok(taken);
                }
                successors.wanted.clear();
                let by_others = named.filter(|_| successors.edges_towards(target).is_some());
                let miss = by_others.map(|named| self.explain_wrong_edges(source, named));
                (
                    successors.possible_fault(),
                    miss.or_else(|| self.explain_miss(&successors, target)),
                )
            }
            Err(NoStep::Fault(fault)) => (Some(fault), None),
            Err(NoStep::Assumption(broken)) => {
                let assumption = self.model.text(&broken.guard);
                return Err(format!("the inputs break the assumption `{assumption}`"));
            }
        };
        match (fault, miss) {
            // A fault changes nothing, and takes no edge.
            (Some(_), _) if source == target => Ok(TakenEdges::new()),
            (_, Some(miss)) => Err(miss),
            (Some(fault), None) => Err(format!("the step is a fault: {}", fault.message)),
            (None, None) => Err("no step changes the state in that way".to_owned()),
        }
    }

    fn explain_wrong_edges(&self, source: &State, named: &TakenEdges) -> String {
        let labels = named.iter().filter_map(|&(id, position)| {
            let machine = &self.model.machines[id];
            self.model.edge_label(id, &machine.nodes[source.nodes[id.index()]].edges[position])
        });
        match Vec::from_iter(labels).join("` and `") {
            none if none.is_empty() => "only a named edge makes that step".to_owned(),
            labels => format!("that step is possible, but not by `{labels}`"),
        }
    }

    /// Says which machine keeps `target` from being a successor, if one alone does.
    fn explain_miss(&self, successors: &Successors<'_>, target: &State) -> Option<String> {
        let id = successors.machine_that_misses(target)?;
        if self.model.net.is_some() {
            return Some("no enabled transition leads to the next marking".to_owned());
        }
        let machine = &self.model.machines[id];
        let [here, wanted] =
            [successors.source, target].map(|state| &*machine.nodes[state.nodes[id.index()]].name);
        let mut possible: Vec<&str> =
            successors.moves(id).iter().map(|made| &*machine.nodes[made.node].name).collect();
        possible.dedup();
        let detail = if possible.contains(&wanted) {
            if successors.moves(id).iter().any(|made| {
                made.node == target.nodes[id.index()]
                    && made.wait.is_none_or(|wait| wait == target.waits[id.index()])
            }) {
                " with those values"
            } else {
                " with that delay"
            }
            .to_owned()
        } else {
            possible.truncate(MOST_TARGETS_SHOWN);
            format!(", only to `{}`", possible.join("` or `"))
        };
        Some(format!("`{}` cannot go from `{here}` to `{wanted}`{detail}", machine.name))
    }

    fn add_to_loop(
        &self,
        seen: &mut LoopFairness<'_>,
        state: &State,
        inputs: &StepInputs,
        taken: &TakenEdges,
        fairness: Fairness,
    ) {
        let configuration = self.semantics().configuration(state, inputs);
        seen.add_step(|guard| configuration.holds(guard));
        for machine in self.model.machine_ids().filter(|_| fairness == Fairness::Strong) {
            for edge in configuration.enabled(machine).unwrap_or_default() {
                let is_taken = taken.binary_search(&(machine, edge)).is_ok();
                seen.add_enabled(machine, state.nodes[machine.index()], edge, is_taken);
            }
        }
    }

    /// A fault that a step with `inputs` can be.
    fn fault_from(&self, state: &State, inputs: &StepInputs) -> Option<Box<Fault>> {
        [MOVES_TRIED_FIRST, usize::MAX].into_iter().find_map(|per_edge| {
            let limit = MoveLimit { per_edge, target: Some(state) };
            match self.semantics().successors_within(state, inputs, limit) {
                Ok(successors) => successors.possible_fault(),
                Err(NoStep::Fault(fault)) => Some(fault),
                Err(NoStep::Assumption(_)) => None,
            }
        })
    }

    fn must_take_an_edge(&self, state: &State) -> bool {
        let limit = MoveLimit { per_edge: 1, target: None };
        let successors = self.semantics().successors_within(state, &StepInputs::default(), limit);
        successors.is_ok_and(|successors| successors.must_take_an_edge())
    }

    fn changes_a_delay_or_a_variable(&self, state: &State) -> bool {
        let limit = MoveLimit { per_edge: MOVES_TRIED_FIRST, target: None };
        let successors = self.semantics().successors_within(state, &StepInputs::default(), limit);
        let changes = |successors: &Successors, machine: MachineId| {
            successors.moves(machine).iter().any(|made| {
                let mut writes = made.writes.iter().flatten();
                made.wait
                    .zip(state.waits.get(machine.index()))
                    .is_some_and(|(new, &old)| new != old)
                    || writes.any(|&(slot, value, _)| state.values[slot] != value)
            })
        };
        successors.is_ok_and(|found| self.model.machine_ids().any(|id| changes(&found, id)))
    }

    /// Returns `machines` unless one of them can leave its node. Only the step without inputs is
    /// tried, since there are exponentially many others.
    fn check_halted(
        &self,
        state: &State,
        machines: Vec<MachineId>,
    ) -> Result<Vec<MachineId>, String> {
        let limit = MoveLimit { per_edge: MOVES_TRIED_FIRST, target: None };
        if let Ok(successors) =
            self.semantics().successors_within(state, &StepInputs::default(), limit)
            && successors.possible_fault().is_none()
            && let Some(&moving) = machines.iter().find(|&&machine| {
                let here = state.nodes[machine.index()];
                successors.moves(machine).iter().any(|made| made.node != here)
            })
        {
            return Err(format!(
                "`{}` can still move at the end",
                self.model.machines[moving].name
            ));
        }
        Ok(machines)
    }
}

/// The machines whose invariants keep time from passing in `state`.
pub fn holding_up_time(model: &Network, state: &State) -> Vec<Waiting> {
    let configuration = Semantics::new(model).configuration(state, &StepInputs::default());
    let holds_up = |invariant: &&Invariant| {
        state.nodes[invariant.machine.index()] == invariant.node
            && !configuration.holds(&invariant.lets_time_pass)
    };
    let waiting = |invariant: &Invariant| Waiting {
        invariant: Some(invariant.text.clone()),
        ..Waiting::at(model, invariant.machine, state)
    };
    model.extension.clocks.invariants.iter().filter(holds_up).map(waiting).collect()
}

impl Replay for NetworkReplay<'_> {
    fn replay(&self, run: &Run, ending: Ending) -> Result<Trace, String> {
        self.replay_taking(run, Vec::new(), ending)
    }

    fn replay_taking(
        &self,
        run: &Run,
        edges: Vec<TakenEdges>,
        ending: Ending,
    ) -> Result<Trace, String> {
        let run = NetworkRun::decode(self.model, run).ok_or("a machine is at none of its nodes")?;
        replay_states(self.model, NetworkRun { edges, ..run }, ending)
    }

    fn follow(&self, saved: &Trace) -> Followed {
        let mut run = NetworkRun::default();
        let unknown_name = run.fill_from(self.model, saved).err();
        self.complete(&mut run, saved.first_step == 0, Fairness::Strong, false);
        let checked = self.check_steps(&run, saved.first_step == 0, Fairness::Strong);
        let (divergence, unfairness) = match checked {
            Ok(seen) => (unknown_name, seen.check().err()),
            Err((Divergence { valid_states, reason }, further_steps)) => {
                run.cut(self.model, valid_states, further_steps);
                (Some(reason), None)
            }
        };
        let times = saved.times.iter().copied().take(run.states.len()).collect();
        let trace = Trace { times, first_step: saved.first_step, ..run.named(self.model) };
        Followed { trace, divergence, unfairness }
    }

    fn holding_up_time(&self, trace: &Trace) -> Vec<Waiting> {
        let run = NetworkRun::from_trace(self.model, trace).unwrap_or_default();
        let Some(last) = run.states.last() else { return Vec::new() };
        holding_up_time(self.model, last)
    }

    fn describe(&self, state: &[bool]) -> NamedState {
        let decoded = State::decode(self.model, &[state.to_vec()]);
        let values = decoded.map(|states| states[0].shown(self.model));
        values.map(|values| State::columns(self.model).named(&values)).unwrap_or_default()
    }
}
