//! Finds the guards that hold in a state without testing each of them.
//!
//! The guards are conjunctions, kept in a trie, so one false conjunct rules out all the guards below
//! it. This is the successor generator of Helmert ("The Fast Downward planning system", 2006). The
//! trie is stored as a list of instructions with forward jumps.

use super::layout::Layout;
use super::meter::Meter;
use super::program::{Test, VariableTest};
use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;
use crate::engine::explicit::packing::Slot;
use crate::model::code::Word;
use crate::system::events::{TermId, Terms};

/// Fewer tests than this are made one by one.
const FEWEST_JOINT_TESTS: usize = 3;
const MOST_SWITCH_ENTRIES_PER_CASE: usize = 32;

enum Instruction {
    Holds(u32),
    JumpUnless(Test, usize),
    /// Several tests are all false if these bits of this word are 0, as for unmarked places.
    JumpIfZero {
        word: usize,
        mask: u64,
        to: usize,
    },
    /// By value, from `first` on. Other values go on with the next instruction.
    Switch {
        slot: Slot,
        first: Word,
        targets: Box<[usize]>,
    },
    Jump(usize),
}

pub struct Conjunct {
    pub term: TermId,
    pub test: Test,
    pub of_variable: Option<VariableTest>,
}

impl Conjunct {
    /// The variable and the one value that it must have.
    fn equation(&self) -> Option<(usize, Word)> {
        let VariableTest { variable, ends: [low, high], is_inside } = self.of_variable?;
        (is_inside && low == high).then_some((variable, low))
    }

    /// The variable's slot, if its bits must not all be 0.
    fn needs_bits(&self) -> Option<Slot> {
        match self.test {
            Test::Range { slot, ends, is_inside: true } if ends[0] > slot.low => Some(slot),
            _ => None,
        }
    }
}

pub struct GuardIndex {
    /// The cheap and selective ones first.
    pub conjuncts: Vec<Conjunct>,
    /// By guard, its conjuncts in rising order.
    pub guards: Vec<Box<[u32]>>,
    instructions: Vec<Instruction>,
}

impl GuardIndex {
    pub fn new(terms: &Terms, layout: &Layout, guards: &[TermId]) -> GuardIndex {
        let rank = |term: TermId| {
            let test = VariableTest::of(terms, term);
            let is_equation = test.is_some_and(|it| it.is_inside && it.ends[0] == it.ends[1]);
            (!is_equation, test.map_or((usize::MAX, [0; 2]), |it| (it.variable, it.ends)), term)
        };
        let all = guards.iter().flat_map(|guard| terms.conjuncts(guard));
        let mut ranks = Vec::from_iter(all.map(|&term| rank(term)));
        ranks.sort_unstable();
        ranks.dedup();
        let numbered = |guard: &TermId| {
            let number = |&term: &TermId| ranks.partition_point(|it| *it < rank(term)) as u32;
            let mut numbers: Box<[u32]> = terms.conjuncts(guard).iter().map(number).collect();
            checkpoint(size_of_val(&*numbers));
            numbers.sort_unstable();
            numbers
        };
        let conjunct = |&(.., term): &(_, _, TermId)| Conjunct {
            term,
            test: Test::new(terms, layout, term),
            of_variable: VariableTest::of(terms, term),
        };
        let mut index = GuardIndex {
            conjuncts: ranks.iter().map(conjunct).collect(),
            guards: guards.iter().map(numbered).collect(),
            instructions: Vec::new(),
        };
        let mut sorted = Vec::from_iter(0..guards.len() as u32);
        sorted.sort_by_key(|&guard| &index.guards[guard as usize]);
        let mut instructions = Vec::new();
        index.add_trie(&sorted, 0, &mut instructions);
        index.instructions = instructions;
        index
    }

    /// The `guards` are sorted, and agree in their first `depth` conjuncts, which hold.
    fn add_trie(&self, guards: &[u32], depth: usize, code: &mut Vec<Instruction>) {
        checkpoint(size_of::<Instruction>());
        let next = |guard: &u32| self.guards[*guard as usize].get(depth);
        let (complete, longer) = guards.split_at(guards.partition_point(|it| next(it).is_none()));
        code.extend(complete.iter().map(|&guard| Instruction::Holds(guard)));
        let children = longer.chunk_by(|a, b| next(a) == next(b));
        let children = Vec::from_iter(children.filter_map(|child| {
            next(&child[0]).map(|&conjunct| (&self.conjuncts[conjunct as usize], child))
        }));
        let variable = |conjunct: &Conjunct| conjunct.equation().map(|equation| equation.0);
        let word = |conjunct: &Conjunct| conjunct.needs_bits().map(|slot| slot.word);
        let are_joint = |a: &Conjunct, b: &Conjunct| match (variable(a), variable(b)) {
            (None, None) => word(a).is_some() && word(a) == word(b),
            (a, b) => a == b,
        };
        for joint in children.chunk_by(|a, b| are_joint(a.0, b.0)) {
            deeper(|| {
                if !self.add_switch(joint, depth, code) {
                    self.add_tests(joint, depth, code)
                }
            });
        }
    }

    fn add_tests(&self, children: &[Child<'_>], depth: usize, code: &mut Vec<Instruction>) {
        let slots = children.iter().map(|child| child.0.needs_bits()).collect::<Option<Vec<_>>>();
        let (slots, start) = (slots.filter(|all| all.len() >= FEWEST_JOINT_TESTS), code.len());
        code.extend(slots.is_some().then_some(Instruction::Jump(0)));
        for (conjunct, guards) in children {
            let position = code.len();
            code.push(Instruction::Jump(0));
            self.add_trie(guards, depth + 1, code);
            code[position] = Instruction::JumpUnless(conjunct.test.clone(), code.len());
        }
        if let Some(slots) = slots {
            let mask = slots.iter().fold(0, |mask, slot| mask | slot.mask << slot.shift);
            code[start] = Instruction::JumpIfZero { word: slots[0].word, mask, to: code.len() };
        }
    }

    /// Says whether the children test one variable for values that suit a table.
    fn add_switch(
        &self,
        children: &[Child<'_>],
        depth: usize,
        code: &mut Vec<Instruction>,
    ) -> bool {
        let values = Vec::from_iter(children.iter().filter_map(|it| Some(it.0.equation()?.1)));
        let (&Test::Range { slot, .. }, &[first, .., last]) = (&children[0].0.test, &values[..])
        else {
            return false;
        };
        let entries = (last - first) as usize + 1;
        if values.len() < FEWEST_JOINT_TESTS
            || entries > MOST_SWITCH_ENTRIES_PER_CASE * values.len()
        {
            return false;
        }
        let start = code.len();
        code.extend([Instruction::Jump(0), Instruction::Jump(0)]);
        let (mut targets, mut exits) = (vec![start + 1; entries], vec![start + 1]);
        for (value, (_, guards)) in values.iter().zip(children) {
            targets[(value - first) as usize] = code.len();
            self.add_trie(guards, depth + 1, code);
            exits.push(code.len());
            code.push(Instruction::Jump(0));
        }
        let end = code.len();
        exits.into_iter().for_each(|exit| code[exit] = Instruction::Jump(end));
        code[start] = Instruction::Switch { slot, first, targets: targets.into() };
        true
    }

    #[inline]
    pub fn for_each_true(&self, state: &[u64], meter: &Meter, mut found: impl FnMut(u32)) {
        let (mut position, mut done) = (0, 0);
        while let Some(instruction) = self.instructions.get(position) {
            (position, done) = (position + 1, done + 1);
            match *instruction {
                Instruction::Holds(guard) => found(guard),
                Instruction::JumpUnless(ref test, to) if !test.holds(state, meter) => position = to,
                Instruction::JumpIfZero { word, mask, to } if state[word] & mask == 0 => {
                    position = to
                }
                Instruction::Switch { slot, first, ref targets } => {
                    let target = targets.get((slot.get(state) - first) as usize);
                    position = target.copied().unwrap_or(position);
                }
                Instruction::Jump(to) => position = to,
                _ => {}
            }
        }
        meter.add(2 * done);
    }

    pub fn holds(&self, guard: u32, state: &[u64], meter: &Meter) -> bool {
        self.guards[guard as usize].iter().all(|&conjunct| {
            meter.add(2);
            self.conjuncts[conjunct as usize].test.holds(state, meter)
        })
    }
}

/// A conjunct, and the guards that go on with it.
type Child<'a> = (&'a Conjunct, &'a [u32]);
