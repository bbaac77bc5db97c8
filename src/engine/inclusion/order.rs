//! A variable order for two systems together.
//!
//! A relation between their states is small if variables that correspond are adjacent. So the larger
//! system keeps its own order, and each variable of the other goes beside its guessed counterpart.
//! A wrong guess costs only time.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::question::{Operand, Question};
use crate::base::limits::{Limits, Result};
use crate::engine::bdd::{Arrangement, Order, OrderedBit, choose_order};
use crate::system::{Bit, Gate, Role, VariableId, Wire};

/// What one system says of each of its state variables.
struct Clues {
    /// The observed wires that read it, and the bits of a letter that it reads.
    interface: Vec<[BTreeSet<usize>; 2]>,
    /// The variables that it reads, and those that read it.
    neighbours: Vec<[BTreeSet<usize>; 2]>,
}

impl Clues {
    fn of(
        Operand { system, observed, letter_bits, .. }: &Operand<'_>,
        limits: &Limits,
    ) -> Result<Clues> {
        let blank = vec![Default::default(); system.variables.state.len()];
        let mut clues = Clues { interface: blank.clone(), neighbours: blank };
        let bits_in = |wire: Wire| {
            let cone = system.circuit.cone(&[wire]).into_iter();
            cone.filter_map(|gate| match *system.circuit.gate(gate) {
                Gate::Bit(bit) => Some((bit, system.variables.owner(bit))),
                _ => None,
            })
        };
        for (position, &wire) in observed.iter().enumerate() {
            for (_, variable) in bits_in(wire) {
                if let VariableId::State(variable) = variable {
                    clues.interface[variable][0].insert(position);
                }
            }
        }
        for conjunct in &system.behaviour.transition {
            limits.poll()?;
            let Role::Defines(VariableId::State(reader)) = conjunct.role else { continue };
            for read in bits_in(conjunct.wire) {
                match read {
                    (Bit::Input(bit), _) => clues.interface[reader][1].extend(letter_bits[bit]),
                    (_, VariableId::State(read)) if read != reader => {
                        clues.neighbours[reader][0].insert(read);
                        clues.neighbours[read][1].insert(reader);
                    }
                    _ => {}
                }
            }
        }
        Ok(clues)
    }
}

/// By side and state variable, the number of the pair that it is in.
struct Matching {
    pair_of: [Vec<Option<usize>>; 2],
    pairs: Vec<[usize; 2]>,
}

impl Matching {
    /// Pairs the unpaired variables whose key occurs once on each side. Says whether there were any.
    fn extend<K: Hash + Eq>(&mut self, key: impl Fn(&Matching, usize, usize) -> Option<K>) -> bool {
        let mut candidates: FxHashMap<K, [Vec<usize>; 2]> = FxHashMap::default();
        for (side, pairs) in self.pair_of.iter().enumerate() {
            for variable in (0..pairs.len()).filter(|&variable| pairs[variable].is_none()) {
                if let Some(key) = key(self, side, variable) {
                    candidates.entry(key).or_default()[side].push(variable);
                }
            }
        }
        let unique =
            candidates.into_values().filter(|sides| sides.iter().all(|side| side.len() == 1));
        let found = BTreeSet::from_iter(unique.map(|sides| [sides[0][0], sides[1][0]]));
        for &pair in &found {
            (0..2).for_each(|side| self.pair_of[side][pair[side]] = Some(self.pairs.len()));
            self.pairs.push(pair);
        }
        !found.is_empty()
    }
}

fn counterparts(question: &Question<'_>, limits: &Limits) -> Result<Vec<[usize; 2]>> {
    let variables = question.operands.each_ref().map(|operand| &operand.system.variables.state);
    let clues =
        [Clues::of(&question.operands[0], limits)?, Clues::of(&question.operands[1], limits)?];
    let mut matching =
        Matching { pair_of: variables.map(|listed| vec![None; listed.len()]), pairs: Vec::new() };
    matching.extend(|_, side, variable| {
        Some(&clues[side].interface[variable]).filter(|uses| uses.iter().any(|set| !set.is_empty()))
    });
    matching.extend(|_, side, variable| Some(&variables[side][variable].name));
    let by_neighbours = |matching: &Matching, side: usize, variable: usize| {
        let paired = clues[side].neighbours[variable].each_ref().map(|neighbours| {
            BTreeSet::from_iter(
                neighbours.iter().filter_map(|&other| matching.pair_of[side][other]),
            )
        });
        paired.iter().any(|set| !set.is_empty()).then(|| (paired, &variables[side][variable].size))
    };
    while matching.extend(by_neighbours) {
        limits.poll()?;
    }
    Ok(matching.pairs)
}

/// One operand's own order, in the bits of the pair.
fn own_order(
    question: &Question<'_>,
    side: usize,
    limits: &Limits,
) -> Result<Vec<Vec<OrderedBit>>> {
    let Operand { system, order, .. } = question.operands[side];
    let arrangement = order.cloned().map_or(Arrangement::Structural, Arrangement::Given);
    let mut blocks = choose_order(system, &arrangement, limits)?.blocks;
    blocks.iter_mut().flatten().for_each(|unit| *unit = joint_unit(question, side, *unit));
    Ok(blocks)
}

fn joint_unit(question: &Question<'_>, side: usize, unit: OrderedBit) -> OrderedBit {
    match question.joint_bit(side, unit.into()) {
        Bit::Input(bit) => OrderedBit::Input(bit),
        Bit::State(bit) | Bit::Next(bit) => OrderedBit::State(bit),
    }
}

pub fn joint_order(question: &Question<'_>, limits: &Limits) -> Result<Order> {
    let systems = question.operands.each_ref().map(|operand| operand.system);
    let larger = usize::from(systems[1].state_bits() >= systems[0].state_bits());
    let mut beside: BTreeMap<OrderedBit, OrderedBit> = BTreeMap::new();
    let mut counterpart: FxHashMap<OrderedBit, OrderedBit> = FxHashMap::default();
    for pair in counterparts(question, limits)? {
        let [host, guest] = [larger, 1 - larger].map(|side| {
            let bits = systems[side].variables.state[pair[side]].bits.clone().rev();
            bits.map(move |bit| joint_unit(question, side, OrderedBit::State(bit)))
        });
        for (host, guest) in host.zip(guest) {
            beside.insert(host, guest);
            counterpart.insert(guest, host);
        }
    }
    let hosts = own_order(question, larger, limits)?;
    let numbered =
        hosts.iter().zip(0..).flat_map(|(block, at)| block.iter().map(move |&unit| (unit, at)));
    let position_of: FxHashMap<OrderedBit, usize> = numbered.collect();
    // By position, the blocks of the smaller system that go above that block of the larger one.
    let mut above: Vec<Vec<Vec<OrderedBit>>> = vec![Vec::new(); hosts.len() + 1];
    let (mut last_anchor, mut inputs) = (None, Vec::new());
    for mut block in own_order(question, 1 - larger, limits)? {
        let anchor =
            block.iter().find_map(|unit| counterpart.get(unit)).map(|host| position_of[host]);
        block.retain(|unit| !counterpart.contains_key(unit) && !position_of.contains_key(unit));
        // An input stays above its first reader, and any other block below the one before it.
        let is_input = block.iter().all(|unit| matches!(unit, OrderedBit::Input(_)));
        inputs.push(block);
        if anchor.is_some() || !is_input || last_anchor.is_none() {
            above[anchor.or(last_anchor.map(|at| at + 1)).unwrap_or(0)].append(&mut inputs);
        }
        last_anchor = anchor.or(last_anchor);
    }
    above[hosts.len()].append(&mut inputs);
    let with_guests = |block: Vec<OrderedBit>| {
        block
            .into_iter()
            .flat_map(|unit| [unit].into_iter().chain(beside.get(&unit).copied()))
            .collect()
    };
    let hosts = hosts.into_iter().map(with_guests).chain([Vec::new()]);
    let merged =
        above.into_iter().zip(hosts).flat_map(|(guests, host)| guests.into_iter().chain([host]));
    let mut blocks: Vec<Vec<OrderedBit>> = merged.filter(|block| !block.is_empty()).collect();
    // An input bit that is part of the letter leaves its private place unused.
    let placed = FxHashSet::from_iter(blocks.iter().flatten().copied());
    let inputs = (0..question.widths()[1]).map(OrderedBit::Input);
    blocks.extend(inputs.filter(|unit| !placed.contains(unit)).map(|unit| vec![unit]));
    Ok(Order { blocks })
}
