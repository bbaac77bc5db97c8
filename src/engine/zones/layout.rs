//! Which parts of a state are clocks, which are discrete, and which are ignored.
//!
//! Every variable starts out ignored. When a search finds that something depends on it, it is
//! *promoted*: to a clock if it counts through many values, and otherwise to a discrete part. A
//! clock that is used in more than sums and comparisons with known values is promoted again.

use std::collections::BTreeSet;

use super::Numbered;
use super::zone::{Interval, UNBOUNDED};
use crate::base::limits::deeper;
use crate::engine::linear::LARGEST_NUMBER;
use crate::model::code::{Action, Code, CodeKind, LValue, Op, Type, Word, expressions, nested};
use crate::model::{Atom, Edge, Formula, Machine, MachineId, Network, Node, Operator};

/// Zones gain nothing on a shorter time.
const SHORTEST_TIME: u64 = 4;

/// A longer array is no array of clocks.
const MOST_CLOCKS_IN_AN_ARRAY: usize = 32;

/// With more nodes than this, a machine does not tell apart the uses of a declared clock.
const MOST_LOCATIONS: usize = 200;

/// How the assignments to a variable depend on its own value.
#[derive(Clone, Copy, Default)]
struct Counting {
    rises: bool,
    falls: bool,
    /// It can count in consecutive steps in which its machine stays at one node.
    ticks: bool,
    /// It is multiplied, so it counts nothing.
    is_mixed: bool,
}

fn variable_of(place: &LValue) -> Option<usize> {
    match place {
        LValue::Slot(id, _) | LValue::Element(id, _) => Some(id.index()),
        LValue::Local(_) => None,
    }
}

/// By variable.
fn countings(model: &Network) -> Vec<Counting> {
    let extension = &model.extension;
    let mut countings = vec![Counting::default(); extension.variables.len()];
    let mut scan = |actions: &[Action], ticks: bool| {
        let parts = extension.reach(expressions(actions)).into_iter();
        let called = parts.filter_map(|part| match part.kind {
            CodeKind::Call(function, _) => Some(function),
            _ => None,
        });
        let bodies = BTreeSet::from_iter(called).into_iter();
        let in_functions = bodies.flat_map(|function| nested(&extension.functions[function].body));
        for action in nested(actions).chain(in_functions) {
            let Action::Assign(place, value, _) = action else { continue };
            let Some(variable) = variable_of(place) else { continue };
            let reads_it = |code: &Code| matches!(&code.kind, CodeKind::Read(read) if variable_of(read) == Some(variable));
            let subtracts = |code: &Code| matches!(&code.kind, CodeKind::Apply(Op::Subtract, operands) if reads_it(&operands[0]));
            if value.parts().any(reads_it) {
                let (counting, falls) = (&mut countings[variable], value.parts().any(subtracts));
                counting.falls |= falls;
                counting.rises |= !falls;
                counting.ticks |= ticks;
                counting.is_mixed |= value.parts().any(|code| matches!(&code.kind, CodeKind::Apply(Op::Multiply, factors) if factors.iter().any(reads_it)));
            }
        }
    };
    for machine in &model.machines {
        for (id, node) in machine.node_ids().zip(&machine.nodes) {
            for edge in &node.edges {
                let ticks = edge.to == id && (node.delay.is_none() || edge.interrupts);
                scan(&edge.action, ticks);
                scan(&machine.nodes[edge.to].entry, ticks);
            }
        }
    }
    countings
        .iter_mut()
        .filter(|counting| counting.is_mixed)
        .for_each(|mixed| *mixed = Counting::default());
    countings
}

/// Whether each way to take `edge` sets `slot`.
fn surely_sets(machine: &Machine, edge: &Edge, slot: usize) -> bool {
    let sets_it = |action: &Action| matches!(*action, Action::Assign(LValue::Slot(_, written), ..) if written == slot);
    let may_return =
        |action: &Action| nested(std::slice::from_ref(action)).any(|part| *part == Action::Return);
    [&edge.action, &machine.nodes[edge.to].entry]
        .iter()
        .any(|actions| actions.iter().take_while(|action| !may_return(action)).any(sets_it))
}

/// The only machine that has an edge which surely sets a clock.
fn keeper_of(model: &Network, slot: usize) -> Option<MachineId> {
    let mut setters = model.machine_ids().filter(|&id| {
        let machine = &model.machines[id];
        let mut edges = machine.nodes.iter().flat_map(|node| &node.edges);
        edges.any(|edge| surely_sets(machine, edge, slot))
    });
    let only = setters.next().filter(|_| setters.next().is_none());
    only.filter(|&id| model.machines[id].nodes.len() <= MOST_LOCATIONS)
}

/// By node, the nodes that the machine can reach from there without setting `slot`. Constants at
/// all other nodes do not matter there (Behrmann, Bouyer, Fleury and Larsen, 2003).
fn nodes_ahead(machine: &Machine, slot: usize) -> Vec<Vec<usize>> {
    let from = |start: usize| {
        let (mut found, mut expanded) = (Numbered::from_iter([start]), 0);
        while let Some(&node) = found.get_index(expanded) {
            let edges = machine.nodes[node].edges.iter();
            let keeping = edges.filter(|edge| !surely_sets(machine, edge, slot));
            found.extend(keeping.map(|edge| edge.to.index()));
            expanded += 1;
        }
        found.into_iter().skip(1).collect()
    };
    (0..machine.nodes.len()).map(from).collect()
}

/// The most steps that can remain of a node's delay.
fn longest_wait(model: &Network, node: &Node) -> i64 {
    let longest = node.delay.as_ref().map(|delay| model.extension.range(&delay.possible)[1]);
    longest.map_or(0, |steps| (steps.ceil() as i64).clamp(1, LARGEST_NUMBER) - 1)
}

/// About how many bits it takes to hold the model's delays and timers, and the longest bound of a
/// property. Other engines have up to two to this power times as much to do.
pub fn timer_bits(model: &Network) -> u32 {
    let waits = model.machines.iter().map(|machine| {
        machine.nodes.iter().map(|node| longest_wait(model, node) as u64).max().unwrap_or(0)
    });
    let variables = model.extension.variables.iter().zip(countings(model));
    let timers = variables.filter(|(_, counting)| counting.ticks);
    let spans = timers.filter_map(|(timer, _)| Some(timer.bounds[1]?.abs_diff(timer.bounds[0]?)));
    let deadline = model.properties.iter().map(|property| longest_bound(&property.formula)).max();
    let long = waits.chain(spans).chain(deadline).filter(|&steps| steps >= SHORTEST_TIME);
    let declared = model.extension.clock_tops().map(|(_, top)| top.max(1) as u64);
    long.chain(declared).map(|steps| steps.ilog2() + 1).sum()
}

fn longest_bound(formula: &Formula<Atom>) -> u64 {
    let own = match formula.operator() {
        Some(Operator::Finally(Some(bounds)) | Operator::Globally(Some(bounds))) => bounds.to,
        _ => 0,
    };
    formula.operands().iter().map(|operand| deeper(|| longest_bound(operand))).fold(own, u64::max)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Ignored,
    /// With its position among the words of a discrete state.
    Discrete(usize),
    Clock(usize),
}

/// A slot as a clock, which counts from 0 to `top`.
#[derive(Clone, Copy, Debug)]
pub struct SlotClock {
    pub slot: usize,
    /// The value of the slot where the clock shows 0.
    origin: Word,
    /// -1 for a slot that counts down, and otherwise 1.
    pub sign: i64,
    pub top: i64,
    /// It counts events, and not time.
    pub is_counter: bool,
    /// The model declares it as a clock. It then runs by itself, and on past `top`.
    pub is_declared: bool,
    /// The machine whose nodes are its locations.
    pub keeper: Option<MachineId>,
    /// If it runs both ways, the word that says whether it last ran backward. It is then read from
    /// its other end, since a zone can relate only clocks that run the same way.
    pub direction: Option<usize>,
}

impl SlotClock {
    /// As it is read in the discrete state with these words.
    pub fn oriented(&self, words: &[Word]) -> SlotClock {
        match self.direction {
            Some(word) if words[word] == 1 => {
                SlotClock { origin: self.slot_value(self.top), sign: -self.sign, ..*self }
            }
            _ => *self,
        }
    }

    pub fn slot_value(&self, reading: i64) -> Word {
        self.origin + self.sign * if self.is_declared { reading.min(self.top) } else { reading }
    }

    pub fn readings(&self, values: Interval) -> Interval {
        let [a, b] = [values.low, values.high].map(|value| self.sign * (value - self.origin));
        Interval { low: a.min(b), high: a.max(b) }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Clock {
    /// The longest wait of the machine's node, less what remains of the present one.
    Delay(MachineId),
    Slot(SlotClock),
    /// The age of the obligation at this position in the monitor.
    Deadline(usize),
}

impl Clock {
    /// The machine whose nodes are its locations.
    pub fn keeper(&self) -> Option<MachineId> {
        match *self {
            Clock::Delay(machine) => Some(machine),
            Clock::Slot(slot) => slot.keeper,
            Clock::Deadline(_) => None,
        }
    }

    pub fn is_declared(&self) -> bool {
        matches!(self, Clock::Slot(SlotClock { is_declared: true, .. }))
    }
}

/// A guard that no value above `top` can tell from one that reaches it.
pub fn open_above(guard: Interval, top: i64) -> Interval {
    Interval {
        low: guard.low.min(top),
        high: if guard.high >= top { UNBOUNDED } else { guard.high },
    }
}

/// The words of a discrete state are the machines' nodes, the discrete slots and the directions
/// of clocks, and the monitor's.
pub struct Layout {
    /// By slot.
    pub roles: Vec<Role>,
    /// By slot, and then for each typed input from 0 up.
    pub ranges: Vec<Interval>,
    pub clocks: Vec<Clock>,
    /// By machine.
    pub delay_clocks: Vec<Option<usize>>,
    /// By machine and node.
    pub longest_waits: Vec<Vec<i64>>,
    /// By clock and location: the others at which its present value can still be read. Empty for a
    /// clock that has one location, or that is set whenever its location changes.
    pub locations_ahead: Vec<Vec<Vec<usize>>>,
    pub first_monitor_word: usize,
}

impl Layout {
    /// `promotions` says by variable how often it was promoted. `deadlines` are positions in the
    /// monitor.
    pub fn new(
        model: &Network,
        promotions: &[u8],
        fewest_clock_values: u64,
        deadlines: impl Iterator<Item = usize>,
    ) -> Layout {
        let longest_waits: Vec<Vec<i64>> = (model.machines.iter())
            .map(|machine| machine.nodes.iter().map(|node| longest_wait(model, node)).collect())
            .collect();
        let mut clocks = Vec::new();
        let mut add = |clock: Clock| {
            clocks.push(clock);
            clocks.len() - 1
        };
        let has_delay = |id: MachineId| longest_waits[id.index()].iter().any(|&wait| wait > 0);
        let delay_clocks =
            model.machine_ids().map(|id| has_delay(id).then(|| add(Clock::Delay(id)))).collect();
        let (mut roles, mut ranges, mut words) = (Vec::new(), Vec::new(), model.machines.len());
        let variables = model.extension.variables.iter().zip(countings(model));
        for ((variable, counting), &promotions) in variables.zip(promotions) {
            let [low, high] = variable.bounds;
            let (low, high) = (low.unwrap_or(i64::MIN), high.unwrap_or(i64::MAX));
            let is_modest = -LARGEST_NUMBER <= low && high <= LARGEST_NUMBER;
            let may_be_clock = (counting.rises || counting.falls)
                && variable.ty == Type::Int
                && high.abs_diff(low) >= fewest_clock_values - 1
                && variable.slots().len() <= MOST_CLOCKS_IN_AN_ARRAY;
            let (origin, sign) = if counting.rises { (low, 1) } else { (high, -1) };
            let is_counter = !counting.ticks;
            for slot in variable.slots() {
                ranges.push(Interval { low, high });
                roles.push(match promotions {
                    _ if model.extension.clocks.has_slot(slot) => {
                        Role::Clock(add(Clock::Slot(SlotClock {
                            slot,
                            origin: 0,
                            sign: 1,
                            top: high,
                            is_counter: false,
                            is_declared: true,
                            keeper: keeper_of(model, slot),
                            direction: None,
                        })))
                    }
                    0 if is_modest => Role::Ignored,
                    1 if is_modest && may_be_clock => {
                        let direction =
                            (counting.ticks && counting.rises && counting.falls).then_some(words);
                        words += usize::from(direction.is_some());
                        let clock = SlotClock {
                            slot,
                            origin,
                            sign,
                            top: high - low,
                            is_counter,
                            is_declared: false,
                            keeper: None,
                            direction,
                        };
                        Role::Clock(add(Clock::Slot(clock)))
                    }
                    _ => {
                        words += 1;
                        Role::Discrete(words - 1)
                    }
                });
            }
        }
        let spreads = model.extension.inputs.iter().map(|input| input.spread() as i64);
        ranges.extend(spreads.map(|high| Interval { low: 0, high }));
        clocks.extend(deadlines.map(Clock::Deadline));
        let ahead = |clock: &Clock| match *clock {
            Clock::Slot(SlotClock { slot, keeper: Some(id), .. }) => {
                nodes_ahead(&model.machines[id], slot)
            }
            _ => Vec::new(),
        };
        let locations_ahead = clocks.iter().map(ahead).collect();
        Layout {
            roles,
            ranges,
            clocks,
            delay_clocks,
            longest_waits,
            locations_ahead,
            first_monitor_word: words,
        }
    }

    pub fn slot_clock(&self, slot: usize) -> Option<(usize, &SlotClock)> {
        let Role::Clock(clock) = *self.roles.get(slot)? else { return None };
        let Clock::Slot(slot_clock) = &self.clocks[clock] else { return None };
        Some((clock, slot_clock))
    }

    /// The typed input that a further slot stands for.
    pub fn typed_input(&self, slot: usize) -> Option<usize> {
        slot.checked_sub(self.roles.len())
    }

    pub fn is_counter(&self, clock: usize) -> bool {
        matches!(self.clocks[clock], Clock::Slot(SlotClock { is_counter: true, .. }))
    }
}
