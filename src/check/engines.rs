//! Which engines take part in a check, and how the cores are shared among them.
//!
//! The numbers are in units of counted work, of which a core does about 10 million a second. An engine
//! starts late if the ones before it are better for most models, or give more: only a forward search
//! of the whole system counts its states.

use crate::engine::bdd::Strategy;
use crate::engine::portfolio::{MemberKind, Schedule, USUAL_TURN};
use crate::engine::zones::{ZoneEngine, ZoneTuning, timer_bits};
use crate::model::Network;
use crate::system::System;

/// A system with fewer bits is finished before a second engine could help.
const FEWEST_BITS_FOR_A_PORTFOLIO: usize = 14;
/// Removing fewer state bits than this rarely pays for a second search.
const LEAST_REMOVED_BITS: usize = 4;
const FEWEST_ELEMENTS_FOR_AN_EARLY_SEARCH: usize = 100;
/// With fewer bits in its timers a model gains nothing from zones, and with many it needs them.
const FEWEST_TIMER_BITS: u32 = 6;
const MANY_TIMER_BITS: u32 = 28;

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
            turn: USUAL_TURN,
        }
    }

    /// BDDs on the whole system, for a job that needs its variable order or its sets of states.
    pub fn on_whole_system(system: &System, must_count: bool) -> Self {
        if system.state_bits() + system.input_bits() < FEWEST_BITS_FOR_A_PORTFOLIO {
            return Engines::only(vec![Strategy::first()]);
        }
        let backward = Strategy::backward().into_iter().filter(|_| !must_count);
        Engines::only(Strategy::forward().into_iter().chain(backward).collect())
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
        let backward = Strategy::backward().into_iter().take(usize::from(!must_count));
        let strategies = Strategy::forward().into_iter().take(if must_count { 2 } else { 3 });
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
        engines
    }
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
