//! Terms compiled to straight-line code that reads a packed state.

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::meter::Meter;
use crate::base::cancellation::checkpoint;
use crate::base::limits::deeper;
use crate::engine::explicit::packing::Slot;
use crate::model::code::{Op, Word};
use crate::system::events::{Interval, Term, TermId, Terms};

/// A condition that says whether one variable lies within a range.
#[derive(Clone, Copy)]
pub struct VariableTest {
    pub variable: usize,
    pub ends: Interval,
    pub is_inside: bool,
}

impl VariableTest {
    pub fn of(terms: &Terms, condition: TermId) -> Option<VariableTest> {
        let inside = |id: TermId, ends: Interval| match terms[id] {
            Term::Variable(variable) => Some(VariableTest { variable, ends, is_inside: true }),
            _ => None,
        };
        match terms[condition] {
            Term::Within(id, ends) => inside(id, ends),
            Term::Not(id) => inside(id, [0, 0]).or_else(|| {
                VariableTest::of(terms, id).map(|test| VariableTest { is_inside: false, ..test })
            }),
            _ => inside(condition, [1, 1]),
        }
    }
}

#[inline]
fn is_within(value: Word, [low, high]: Interval) -> bool {
    value.wrapping_sub(low) as u64 <= high.wrapping_sub(low) as u64
}

/// Its operands are registers.
enum Instruction {
    Load(Slot),
    LoadWithin(Slot, Interval),
    Sum(Word, Box<[(usize, Word)]>),
    Apply(Op, [usize; 2]),
    Choose([usize; 3]),
    Within(usize, Interval),
    All(Box<[usize]>),
}

/// It computes each shared subterm once.
#[derive(Default)]
pub struct Program {
    /// Each with the register for its result.
    instructions: Vec<(usize, Instruction)>,
    registers: Vec<Cell<Word>>,
    /// The registers of the roots.
    results: Vec<usize>,
    operations: usize,
}

impl Program {
    pub fn new(terms: &Terms, layout: &Layout, roots: &[TermId]) -> Program {
        let (mut program, mut known) = (Program::default(), FxHashMap::default());
        let results = roots.iter().map(|&root| program.add(terms, layout, root, &mut known));
        program.results = results.collect();
        program
    }

    fn add(
        &mut self,
        terms: &Terms,
        layout: &Layout,
        id: TermId,
        known: &mut FxHashMap<TermId, usize>,
    ) -> usize {
        if let Some(&register) = known.get(&id) {
            return register;
        }
        checkpoint(size_of::<(usize, Instruction, Word)>());
        let mut of = |operand: TermId| deeper(|| self.add(terms, layout, operand, known));
        let slot = |variable: usize| layout.fields[variable].slot;
        let instruction = match (&terms[id], VariableTest::of(terms, id)) {
            (Term::Constant(_), _) => None,
            (&Term::Variable(variable), _) => Some(Instruction::Load(slot(variable))),
            (_, Some(VariableTest { variable, ends, is_inside: true })) => {
                Some(Instruction::LoadWithin(slot(variable), ends))
            }
            (Term::Sum(offset, addends), _) => {
                Some(Instruction::Sum(*offset, addends.iter().map(|&(a, k)| (of(a), k)).collect()))
            }
            (&Term::Apply(op, operands), _) => Some(Instruction::Apply(op, operands.map(of))),
            (Term::Choose(operands), _) => Some(Instruction::Choose(operands.map(of))),
            (&Term::Within(operand, ends), _) => Some(Instruction::Within(of(operand), ends)),
            (&Term::Not(operand), _) => Some(Instruction::Within(of(operand), [0, 0])),
            (Term::All(all), _) => Some(Instruction::All(all.iter().map(|&a| of(a)).collect())),
        };
        let register = self.registers.len();
        self.registers.push(Cell::new(terms.range(id)[0]));
        self.instructions.extend(instruction.map(|instruction| (register, instruction)));
        self.operations += 1 + terms[id].operands().count() / 2;
        known.insert(id, register);
        register
    }

    pub fn run(&self, state: &[u64], meter: &Meter) {
        let of = |register: usize| self.registers[register].get();
        for (register, instruction) in &self.instructions {
            self.registers[*register].set(match *instruction {
                Instruction::Load(slot) => slot.get(state),
                Instruction::LoadWithin(slot, ends) => is_within(slot.get(state), ends).into(),
                Instruction::Sum(offset, ref addends) => addends
                    .iter()
                    .fold(offset, |sum, &(a, k)| sum.wrapping_add(of(a).wrapping_mul(k))),
                Instruction::Apply(op, [a, b]) => op.apply(false, of(a), of(b)).unwrap_or(0),
                Instruction::Choose([test, a, b]) => of(if of(test) == 1 { a } else { b }),
                Instruction::Within(operand, ends) => is_within(of(operand), ends).into(),
                Instruction::All(ref all) => all.iter().fold(1, |so_far, &a| so_far & of(a)),
            });
        }
        meter.add(self.operations);
    }

    /// The value of a root, by its position, in the last run.
    #[inline]
    pub fn result(&self, root: usize) -> Word {
        self.registers[self.results[root]].get()
    }
}

/// A compiled condition.
#[derive(Clone)]
pub enum Test {
    Constant(bool),
    Range { slot: Slot, ends: Interval, is_inside: bool },
    General(Rc<Program>),
}

impl Test {
    pub fn new(terms: &Terms, layout: &Layout, condition: TermId) -> Test {
        match (terms.value(condition), VariableTest::of(terms, condition)) {
            (Some(value), _) => Test::Constant(value == 1),
            (_, Some(VariableTest { variable, ends, is_inside })) => {
                Test::Range { slot: layout.fields[variable].slot, ends, is_inside }
            }
            _ => Test::General(Rc::new(Program::new(terms, layout, &[condition]))),
        }
    }

    #[inline]
    pub fn holds(&self, state: &[u64], meter: &Meter) -> bool {
        match self {
            Test::Constant(value) => *value,
            Test::Range { slot, ends, is_inside } => {
                is_within(slot.get(state), *ends) == *is_inside
            }
            Test::General(program) => {
                program.run(state, meter);
                program.result(0) == 1
            }
        }
    }
}
