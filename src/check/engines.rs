//! Which engines take part in a check, and how the cores are shared among them.
//!
//! The numbers are in units of counted work, of which a core does about 10 million a second. An engine
//! starts late if the ones before it are better for most models, or give more: only a forward search
//! of the whole system counts its states.

use crate::engine::bdd::Strategy;
use crate::engine::induction::InductionEngine;
use crate::engine::mdd::{Heuristic, MddEngine, ReducedNetEngine};
use crate::engine::portfolio::{MemberKind, Schedule, USUAL_TURN};
use crate::engine::reduce::ReducingEngine;
use crate::engine::reduced_search::ReducedSearchEngine;
use crate::engine::unbounded::UnboundedNetEngine;
use crate::engine::zones::{ZoneEngine, ZoneTuning, timer_bits};
use crate::model::Network;
use crate::system::events::EventLowering;
use crate::system::{Dialect, System};

/// A system with fewer bits is finished before a second engine could help.
const FEWEST_BITS_FOR_A_PORTFOLIO: usize = 14;
/// Removing fewer state bits than this rarely pays for a second search.
const LEAST_REMOVED_BITS: usize = 4;
const FEWEST_MACHINES_TO_REDUCE: usize = 6;
const FEWEST_ELEMENTS_FOR_AN_EARLY_SEARCH: usize = 100;
/// With fewer bits in its timers a model gains nothing from zones, and with many it needs them.
const FEWEST_TIMER_BITS: u32 = 6;
const MANY_TIMER_BITS: u32 = 28;
/// Counters up to this, such as the lengths of queues, cost little more than their zones would.
const LONGEST_SHORT_TIMER: u64 = 32;
/// On an interleaved model that is not decided at once, the engines on events mostly win.
const EVENTS_OVER_BDDS: u64 = 24;
/// They list the values of a variable, so beside one with more values BDDs keep their share.
const MOST_LISTED_VALUES: u64 = 256;
/// The searches on events give no shortest runs and no counts, so the others get this much work first.
const WAIT_FOR_SHORTEST_RUNS: u64 = 14_000_000;

#[derive(Clone)]
pub struct Engines<'a> {
    /// For the whole system.
    pub bdd: Vec<Strategy>,
    /// Each checks the slices of the properties.
    pub on_slices: Vec<Strategy>,
    pub least_removed_bits: usize,
    /// The explicit engine runs the model itself, and not the system.
    pub explicit: Option<(&'a Network, Schedule)>,
    /// So does the zone engine.
    pub zones: Option<(ZoneEngine<'a>, Schedule)>,
    /// Saturation by event, on the whole model and on its slices.
    pub mdd: Vec<(MddEngine<'a>, Schedule)>,
    pub mdd_on_slices: Vec<(MddEngine<'a>, Schedule)>,
    pub on_reduced_net: Vec<(ReducedNetEngine<'a>, Schedule)>,
    pub unbounded: Option<UnboundedNetEngine<'a>>,
    pub induction: Option<(InductionEngine<'a>, Schedule)>,
    /// So do the searches on the events of an interleaved model.
    pub reduced_search: Option<(ReducedSearchEngine<'a>, Schedule)>,
    /// It reduces the model in phases, and checks the result.
    pub reducing: Option<(ReducingEngine<'a>, Schedule)>,
    pub turn: u64,
}

impl<'a> Engines<'a> {
    pub fn only(bdd: Vec<Strategy>) -> Self {
        let (on_slices, least_removed_bits) = (Vec::new(), LEAST_REMOVED_BITS);
        Engines {
            bdd,
            on_slices,
            least_removed_bits,
            explicit: None,
            zones: None,
            mdd: Vec::new(),
            mdd_on_slices: Vec::new(),
            on_reduced_net: Vec::new(),
            unbounded: None,
            induction: None,
            reduced_search: None,
            reducing: None,
            turn: USUAL_TURN,
        }
    }

    /// BDDs on the whole system, for a job that needs its variable order or its sets of states.
    pub fn on_whole_system(system: &System, must_count: bool) -> Self {
        if system.state_bits() + system.input_bits() < FEWEST_BITS_FOR_A_PORTFOLIO {
            return Engines::only(vec![Strategy::first()]);
        }
        let (forward, backward) = strategies(system);
        Engines::only(
            forward.into_iter().chain(backward.into_iter().filter(|_| !must_count)).collect(),
        )
    }

    /// All that may help. `model` is the one that `system` was lowered from, if engines
    /// without BDDs may take part.
    pub fn usual(system: &System, model: Option<&'a Network>, must_count: bool) -> Self {
        let mut engines = Engines::on_whole_system(system, must_count);
        let has_claims = !system.specification.claims.is_empty();
        let asks_time_lock = system.behaviour.can_have_time_lock() && !must_count;
        let has_questions =
            has_claims || !system.specification.distances.is_empty() || asks_time_lock;
        engines.zones = model.filter(|_| has_questions).and_then(|model| zones(model, must_count));
        if engines.bdd.len() == 1 {
            return engines;
        }
        // With a count to make, slices cannot end the check, and only help with a hard property.
        let (delay, slowdown) = if must_count { (4_000_000, 4) } else { (1_000_000, 1) };
        let on_slices = |strategy: Strategy| {
            let Schedule { start, handicap, .. } = strategy.schedule;
            let (start, handicap) = (delay + start, slowdown * handicap);
            Strategy {
                schedule: Schedule { start, handicap, kind: MemberKind::Auxiliary },
                ..strategy
            }
        };
        let (forward, backward) = strategies(system);
        let backward = backward.into_iter().take(usize::from(!must_count));
        let strategies = forward.into_iter().take(if must_count { 2 } else { 3 });
        let has_nothing_to_slice = must_count && !has_claims;
        engines.on_slices =
            strategies.chain(backward).filter(|_| !has_nothing_to_slice).map(on_slices).collect();
        // Arithmetic is hard for BDDs, but on control logic alone they nearly always win.
        engines.explicit = model.map(|model| {
            let (start, handicap) = if has_long_array(model) {
                (100_000, 2)
            } else if model.is_extended() {
                (2_000_000, 2)
            } else {
                (4_000_000, 8)
            };
            (model, Schedule { start, handicap, kind: MemberKind::Fallback })
        });
        engines.reducing = model.filter(|_| has_claims && !must_count).and_then(reducing);
        if let Some(model) = model.filter(|model| EventLowering::suits(model)) {
            engines.add_event_engines(model, system, must_count);
        }
        engines
    }

    /// For an interleaved model. BDDs get a head start, and then the smaller share.
    fn add_event_engines(&mut self, model: &'a Network, system: &System, must_count: bool) {
        let fields = model.fields().unwrap_or_default();
        let widest = fields.iter().map(|field| field.high.abs_diff(field.low)).max().unwrap_or(0);
        let [favour, slowdown] = match widest {
            _ if self.zones.is_some() && widest > LONGEST_SHORT_TIMER => [1, 4],
            ..MOST_LISTED_VALUES => [EVENTS_OVER_BDDS, 1],
            _ => [2, 1],
        };
        let of_bdds = self.bdd.iter_mut().chain(&mut self.on_slices).map(|own| &mut own.schedule);
        if let Some((_, schedule)) = &mut self.reducing {
            (schedule.start, schedule.handicap) = (favour * schedule.start, 4 * schedule.handicap);
        }
        for schedule in of_bdds.chain(self.zones.as_mut().map(|zones| &mut zones.1)) {
            (schedule.start, schedule.handicap) =
                (favour * schedule.start, favour * schedule.handicap);
        }
        let claims = &system.specification.claims;
        let has_liveness = claims.iter().any(|claim| claim.property.formula.depends_on_fairness());
        // It lists states fastest, but the searches on events are better at liveness.
        if let Some((_, schedule)) = self.explicit.as_mut().filter(|_| favour == EVENTS_OVER_BDDS) {
            schedule.start = favour * schedule.start.min(1_000_000);
            schedule.handicap = if has_liveness { 3 * schedule.handicap } else { 1 };
        }
        let schedule = |start: u64, handicap: u64, kind: MemberKind| Schedule {
            start: favour * start,
            handicap: slowdown * handicap,
            kind,
        };
        let [balanced, flows] =
            [Heuristic::Balanced, Heuristic::Flows].map(|order| MddEngine::new(model, order));
        let forward = schedule(1_000_000, 2, MemberKind::ForwardSearch);
        self.mdd = vec![(MddEngine { rival: Some(flows.heuristic), ..balanced }, forward)];
        if claims.is_empty() {
            return;
        }
        // An order that finds the states first may be far the worse for liveness, so both go on.
        self.mdd_on_slices = vec![
            (flows, schedule(1_100_000, 1, MemberKind::Independent)),
            (balanced, schedule(1_100_000, 4, MemberKind::Independent)),
        ];
        let handicap = if has_liveness { slowdown } else { 2 * slowdown };
        self.reduced_search = reduced_search(model, favour * 1_000_000, handicap);
        // Where the states must be found anyway, it only helps a check that reaches a limit.
        self.induction = InductionEngine::may_decide_all(model, system).map(|may_decide_all| {
            let (start, handicap) =
                if may_decide_all && !must_count { (1_100_000, 1) } else { (2_000_000, 8) };
            (InductionEngine::new(model), schedule(start, handicap, MemberKind::Fallback))
        });
    }

    /// For a net or a DVE model, which is not lowered to a circuit.
    pub fn without_circuit(model: &'a Network, is_symbolic: bool) -> Self {
        let mut engines = Engines::only(Vec::new());
        let schedule =
            |start: u64, handicap: u64, kind: MemberKind| Schedule { start, handicap, kind };
        let orders = [(0, 2), (400_000, 6), (2_000_000, 8), (4_000_000, 16)];
        for (heuristic, (start, handicap)) in Heuristic::ALL.into_iter().zip(orders) {
            let forward = schedule(start, handicap, MemberKind::ForwardSearch);
            engines.mdd.push((MddEngine::new(model, heuristic), forward));
            // They end at once if the net does not shrink, and otherwise deserve the larger share.
            let reduced = ReducedNetEngine::of(model, heuristic);
            let later = schedule(1_000_000 + start, handicap / 2, MemberKind::Fallback);
            let reduced = reduced.filter(|_| heuristic != Heuristic::Declared);
            engines.on_reduced_net.extend(reduced.map(|engine| (engine, later)));
        }
        if model.net.is_none() && !model.properties.is_empty() {
            let later = schedule(4_000_000, 4, MemberKind::Auxiliary);
            let rival = Some(Heuristic::Flows);
            engines
                .mdd_on_slices
                .push((MddEngine { rival, ..MddEngine::new(model, Heuristic::Balanced) }, later));
        }
        // It finds the depth and shortest runs of a small model sooner, even once the states are known.
        let explicit =
            schedule(200_000, if model.net.is_some() { 6 } else { 2 }, MemberKind::Independent);
        engines.explicit = (!is_symbolic).then_some((model, explicit));
        engines.unbounded = UnboundedNetEngine::of(model);
        let searches = !is_symbolic && !model.properties.is_empty();
        engines.reduced_search = reduced_search(model, 1_000_000, 2).filter(|_| searches);
        engines
    }
}

/// The forward ones and the backward ones. Those that also suit slices come first.
fn strategies(system: &System) -> (Vec<Strategy>, [Strategy; 2]) {
    match system.dialect {
        Dialect::Program => (Strategy::forward_for_programs(), Strategy::backward_for_programs()),
        Dialect::Machines(_) => (Strategy::forward(), Strategy::backward()),
    }
}

/// It goes on when the states are known, as it may be the only one to get a run soon.
fn reduced_search(
    model: &Network,
    start: u64,
    handicap: u64,
) -> Option<(ReducedSearchEngine<'_>, Schedule)> {
    let engine = ReducedSearchEngine::of(model, start + WAIT_FOR_SHORTEST_RUNS)?;
    Some((engine, Schedule { start, handicap, kind: MemberKind::Independent }))
}

/// It gives no count and no shortest runs, so it starts late.
fn reducing(model: &Network) -> Option<(ReducingEngine<'_>, Schedule)> {
    let engine = ReducingEngine { model, least_removed_bits: LEAST_REMOVED_BITS };
    let schedule = Schedule { start: 3_000_000, handicap: 2, kind: MemberKind::Auxiliary };
    (model.machines.len() >= FEWEST_MACHINES_TO_REDUCE).then_some((engine, schedule))
}

/// BDDs take long even to build the steps of such a model, however few states it has.
fn has_long_array(model: &Network) -> bool {
    model
        .extension
        .variables
        .iter()
        .any(|variable| variable.size >= Some(FEWEST_ELEMENTS_FOR_AN_EARLY_SEARCH))
}

fn zones(model: &Network, must_count: bool) -> Option<(ZoneEngine<'_>, Schedule)> {
    let (start, handicap, boost) = match timer_bits(model) {
        ..FEWEST_TIMER_BITS => return None,
        _ if model.extension.steps_take_edges => return None,
        _ if must_count => (4_000_000, 2, 1),
        MANY_TIMER_BITS.. => (100_000, 1, 16),
        bits => (1_000_000, 2, u64::from(bits / 4)),
    };
    let engine = ZoneEngine { model, tuning: ZoneTuning::default(), boost };
    Some((engine, Schedule { start, handicap, kind: MemberKind::Independent }))
}
