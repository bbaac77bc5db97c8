//! Lists the reachable states and steps of a system, or of a part of it, as an [`Lts`].
//!
//! One image gives all steps as a relation between a copy of the state and the state. Copies of the
//! inputs lie below both, so each path through that BDD is a step, and the node that it ends in is
//! the step's guard. The coarsest partition of the inputs that all guards respect gives the letters.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::cover::short_formula;
use super::package::{Bdd, Link, Method, Snapshot, Tuning, Var};
use super::{
    Arrangement, OrderedBit, SpareVariables, SymbolicGraph, TransitionRelation, choose_order,
    with_symbolic_graph,
};
use crate::base::limits::{Limits, Result, Stop, deeper};
use crate::engine::graph::{Direction, Graph};
use crate::engine::lts::{Label, Letters, Lts, MOST_LETTERS, SILENT, Transition, first_letters};
use crate::model::Formula;
use crate::system::{Bit, Bits, System, Wire};

const TRANSITIONS_PER_STATE: usize = 48;
/// About what a state takes, with its transitions, while it is minimised.
const BYTES_PER_STATE: u64 = 600;

/// The action of a step during which the rest of the system can move, and so tell the time.
const TIMED: u32 = 1;

pub struct ListingRequest<'a> {
    /// The state bits of the part. The others are quantified away.
    pub own_bits: &'a [usize],
    /// So many of the first input bits make up a letter.
    pub letter_bits: usize,
    /// A label has the positions of those that hold. They read only `own_bits`.
    pub observed: &'a [Wire],
    /// The steps in which the part moves, beside those that change its state.
    pub moves: Wire,
    /// The steps in which the rest moves. A transition that can be one of them is [`TIMED`].
    pub rest_moves: Wire,
    pub most_states: usize,
    /// For all but the search for the reachable states.
    pub allowance: u64,
}

pub struct Listing {
    /// A state rests under the letters that let it make no move, whether or not they are allowed.
    pub lts: Lts,
    /// By state, the values of the part's bits.
    pub states: Vec<Bits>,
    /// By letter, a formula over the positions of the input bits. Inputs that no state allows are in
    /// no letter.
    pub letters: Vec<Formula<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoListing {
    Stopped(Stop),
    /// A reachable step is a fault.
    Fault,
    /// It has too many states, transitions or letters, and no reachable fault.
    TooLarge,
}

impl From<Stop> for NoListing {
    fn from(stop: Stop) -> NoListing {
        NoListing::Stopped(stop)
    }
}

pub fn list(
    system: &System,
    request: &ListingRequest<'_>,
    limits: &Limits,
) -> Result<Listing, NoListing> {
    let order = choose_order(system, &Arrangement::Structural, limits)?;
    // The first extra variable marks where the copies of the inputs begin.
    let spare = SpareVariables { copies: 1, extra: 1 + request.letter_bits, memory_bits: 0 };
    let tuning = Tuning { first_reordering: usize::MAX, ..Tuning::default() };
    with_symbolic_graph(system, &order, spare, Method::Saturation, tuning, limits, |graph| {
        let graph = graph?;
        let reached = graph.descendants(graph.initial(), &graph.everything())?;
        if let Some(fault) = system.behaviour.fault {
            let wires = [&system.behaviour.assumption_wires()[..], &[fault]].concat();
            if graph.all(graph.encoding.functions(&wires)?)?.meets(&reached)? {
                return Err(NoListing::Fault);
            }
        }
        let position_of = FxHashMap::from_iter(request.own_bits.iter().copied().zip(0..));
        let (mut own, mut inputs) = (Vec::new(), Vec::new());
        for unit in order.blocks.iter().flatten() {
            match *unit {
                OrderedBit::State(bit) => own.extend(position_of.get(&bit).map(|&at| (bit, at))),
                OrderedBit::Input(bit) => inputs.extend((bit < request.letter_bits).then_some(bit)),
            }
        }
        let lister = Lister { graph, request, own, inputs, reached, limits };
        let listed = graph.within(request.allowance, || match lister.run() {
            Err(NoListing::Stopped(stop)) => Err(stop),
            listed => Ok(listed),
        });
        listed?.unwrap_or(Err(NoListing::TooLarge))
    })
}

struct Lister<'a> {
    graph: &'a SymbolicGraph<'a>,
    request: &'a ListingRequest<'a>,
    /// The part's bits in the order of the BDD, each with its position among `own_bits`.
    own: Vec<(usize, usize)>,
    /// By copy, the input bit.
    inputs: Vec<usize>,
    reached: Bdd,
    limits: &'a Limits,
}

/// A function of the copied inputs and of other variables, from which sets of letters are read.
struct LetterFunction<'a> {
    snapshot: Snapshot,
    /// For each letter, one of its assignments to the copies.
    samples: &'a [Vec<(Var, bool)>],
    known: FxHashMap<Link, Letters>,
}

impl LetterFunction<'_> {
    fn letters_at(&mut self, link: Link) -> Letters {
        let LetterFunction { snapshot, samples, known } = self;
        *known.entry(link).or_insert_with(|| {
            let end = |sample: &Vec<(Var, bool)>| {
                sample.iter().fold(link, |link, &(var, value)| snapshot.follow(link, var, value))
            };
            samples
                .iter()
                .rev()
                .fold(0, |letters, sample| letters << 1 | Letters::from(end(sample) == Link::TRUE))
        })
    }
}

/// Calls `visit` with the end of each path from `link` along `vars`, after setting the bits of `values`
/// that they name.
fn for_each_path(
    snapshot: &Snapshot,
    link: Link,
    vars: &[(Var, usize)],
    values: &mut [bool],
    visit: &mut impl FnMut(&[bool], Link) -> Result<(), NoListing>,
) -> Result<(), NoListing> {
    let (mut link, mut vars) = (link, vars);
    while link != Link::FALSE {
        let Some((&(var, position), rest)) = vars.split_first() else { return visit(values, link) };
        let [low, high] = [false, true].map(|value| snapshot.follow(link, var, value));
        if low != Link::FALSE && high != Link::FALSE {
            values[position] = false;
            deeper(|| for_each_path(snapshot, low, rest, values, visit))?;
        }
        values[position] = high != Link::FALSE;
        (link, vars) = (if high == Link::FALSE { low } else { high }, rest);
    }
    Ok(())
}

impl Lister<'_> {
    fn copy_of_input(&self, position: usize) -> Var {
        self.graph.encoding.numbering.extra(1 + position)
    }

    fn functions(&self, wires: &[Wire]) -> Result<Vec<Bdd>> {
        let encoding = &self.graph.encoding;
        let copies = FxHashMap::from_iter(self.inputs.iter().copied().zip(0..));
        encoding.functions_over(wires, |bit| match bit {
            Bit::Input(bit) if let Some(&position) = copies.get(&bit) => {
                self.copy_of_input(position)
            }
            other => encoding.numbering.var(other),
        })
    }

    fn projected(&self, set: &Bdd) -> Result<Bdd> {
        let mut is_own = vec![false; self.graph.encoding.system.state_bits()];
        self.request.own_bits.iter().for_each(|&bit| is_own[bit] = true);
        let others = (0..is_own.len()).filter(|&bit| !is_own[bit]);
        self.graph.forget(set, others.map(|bit| self.graph.encoding.numbering.var(Bit::State(bit))))
    }

    /// The steps, the moves and the timed steps of the part, as functions of the copied inputs.
    fn relations(&self) -> Result<[Bdd; 3]> {
        let (graph, behaviour) = (self.graph, &self.graph.encoding.system.behaviour);
        let (manager, numbering) = (&graph.encoding.manager, &graph.encoding.numbering);
        let wires = [behaviour.transition_wires(), behaviour.assumption_wires()].concat();
        let transition = TransitionRelation::new(self.functions(&wires)?);
        let equals = |bit: usize, other: Var| {
            Ok(manager
                .variable(numbering.var(Bit::State(bit)))?
                .xor(&manager.variable(other)?)?
                .not())
        };
        let copied = self.own.iter().map(|&(bit, _)| equals(bit, numbering.copy(0, bit)));
        let sources = graph.all(copied.collect::<Result<_>>()?)?.and(&self.reached)?;
        let everything = graph.everything();
        let steps = transition.relation(&graph.encoding, &everything)?;
        let steps = self.projected(&steps.image(Direction::Forward, &sources, &everything)?)?;
        let sources_of = |kind: Wire| {
            let through = self.functions(&[kind])?[0].and(&self.reached)?;
            let steps = transition.relation(&graph.encoding, &through)?;
            self.projected(&steps.image(Direction::Backward, &everything, &through)?)
        };
        Ok([steps, sources_of(self.request.moves)?, sources_of(self.request.rest_moves)?])
    }

    fn letters(&self, relations: &[Bdd; 3]) -> Result<Vec<Bdd>, NoListing> {
        let border = self.graph.encoding.numbering.extra(0);
        let mut guards = relations[0].numbered(border, &[])?.0;
        let mut letters = vec![self.graph.any(guards.clone())?];
        letters.retain(|letter| !letter.is_false());
        for relation in &relations[1..] {
            guards.extend(relation.numbered(border, &[])?.0);
        }
        for guard in guards {
            let halves =
                letters.iter().flat_map(|letter| [letter.and(&guard), letter.and(&guard.not())]);
            letters = halves.collect::<Result<_>>()?;
            letters.retain(|letter| !letter.is_false());
            if letters.len() > MOST_LETTERS {
                return Err(NoListing::TooLarge);
            }
        }
        Ok(letters)
    }

    fn run(&self) -> Result<Listing, NoListing> {
        let (graph, numbering) = (self.graph, &self.graph.encoding.numbering);
        let state_vars =
            Vec::from_iter(self.own.iter().map(|&(bit, at)| (numbering.var(Bit::State(bit)), at)));
        let (reached, width) = (self.projected(&self.reached)?, self.own.len());
        let room = self.limits.memory / (BYTES_PER_STATE + 2 * width as u64);
        let most_states = self.request.most_states.min(room as usize);
        if reached.count(&Vec::from_iter(state_vars.iter().map(|own| own.0)))? > most_states.into()
        {
            return Err(NoListing::TooLarge);
        }
        let relations = self.relations()?;
        let letters = self.letters(&relations)?;
        let copies =
            Vec::from_iter((0..self.inputs.len()).map(|position| self.copy_of_input(position)));
        let sample = |letter: &Bdd| {
            let raised = letter.differences(|_| false).unwrap_or_default();
            Vec::from_iter(copies.iter().map(|copy| (*copy, raised.contains(copy))))
        };
        let samples = Vec::from_iter(letters.iter().map(sample));
        let [mut steps, mut moves, mut timed] = relations.map(|relation| LetterFunction {
            snapshot: relation.snapshot(),
            samples: &samples,
            known: FxHashMap::default(),
        });

        let (mut states, listed): (Vec<Bits>, _) = (Vec::new(), reached.snapshot());
        for_each_path(
            &listed,
            listed.root,
            &state_vars,
            &mut vec![false; width],
            &mut |state, _| {
                states.push(state.to_vec());
                Ok(())
            },
        )?;
        let numbers: FxHashMap<&[bool], u32> = states.iter().map(Vec::as_slice).zip(0..).collect();
        let both = self.own.iter().zip(&state_vars);
        let both =
            both.flat_map(|(&(bit, at), &target)| [target, (numbering.copy(0, bit), width + at)]);
        let (mut ends, both) = (vec![Vec::new(); states.len()], Vec::from_iter(both));
        let (work, mut found) = (graph.work(), 0);
        for_each_path(
            &steps.snapshot,
            steps.snapshot.root,
            &both,
            &mut vec![false; 2 * width],
            &mut |pair, guard| {
                ends[numbers[&pair[width..]] as usize].push((numbers[&pair[..width]], guard));
                found += 1;
                if found % 1024 == 0 {
                    self.limits.poll_after(work + found as u64 * (2 + width as u64 / 8))?;
                }
                if found > most_states.saturating_mul(TRANSITIONS_PER_STATE) {
                    Err(NoListing::TooLarge)
                } else {
                    Ok(())
                }
            },
        )?;

        let (observed, initial) =
            (graph.encoding.functions(self.request.observed)?, self.projected(&graph.initial())?);
        let position_of = FxHashMap::from_iter(state_vars.iter().copied());
        let (mut lts, mut labels) = (Lts::default(), FxHashMap::<Vec<u32>, Label>::default());
        for (number, (state, ends)) in (0..).zip(states.iter().zip(ends)) {
            let holds = |function: &Bdd| function.evaluate(|var| state[position_of[&var]]);
            let [moves, timed] = [&mut moves, &mut timed].map(|function| {
                let follow = |link, &(var, at): &(Var, usize)| {
                    function.snapshot.follow(link, var, state[at])
                };
                function.letters_at(state_vars.iter().fold(function.snapshot.root, follow))
            });
            let (mut leaving, mut rests) = (Vec::new(), first_letters(letters.len()) & !moves);
            for (target, guard) in ends {
                let letters = steps.letters_at(guard);
                rests &= if target == number { rests } else { !letters };
                leaving.push(Transition { action: SILENT, target, letters: letters & !timed });
                leaving.push(Transition { action: TIMED, target, letters: letters & timed });
            }
            let label = match labels.entry(
                (0..).zip(&observed).filter(|wire| holds(wire.1)).map(|wire| wire.0).collect(),
            ) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => {
                    let label = Label::from(&new.key()[..]);
                    new.insert(label).clone()
                }
            };
            lts.initial.extend(holds(&initial).then_some(number));
            lts.push(label, rests, leaving);
        }
        let formula = |letter: &Bdd| {
            let formula = short_formula(letter, &graph.everything())?.ok_or(NoListing::TooLarge)?;
            let input = |copy: &Var| self.inputs[copy.index() - numbering.extra(1).index()];
            Ok(formula.map(&mut |copy| Formula::Atom(input(copy))))
        };
        let letters = letters.iter().map(formula).collect::<Result<_, NoListing>>()?;
        Ok(Listing { lts, states, letters })
    }
}
