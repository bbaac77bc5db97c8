//! Two systems as BDDs in one manager.
//!
//! The state is the first system's bits and then the second's. The inputs are the bits of a letter,
//! and then each system's private ones. Each bit of a letter has a copy that an image does not
//! quantify away, so that the steps of one system can be held against those of the other.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use super::order::joint_order;
use super::question::Question;
use crate::base::limits::{Limits, Result};
use crate::engine::bdd::package::{Bdd, Manager, Method, Relation, Tuning, Var};
use crate::engine::bdd::{Encoding, SpareVariables, TransitionRelation, VarNumbering};
use crate::engine::graph::Direction::{self, Backward, Forward};
use crate::system::{Bit, Bits, System, Variable, Variables, Wire};

/// A set of states that grows towards a fixpoint, and may be interrupted on the way.
struct Closure {
    states: Bdd,
    is_complete: bool,
}

impl Closure {
    fn starting_at(states: Bdd) -> RefCell<Closure> {
        RefCell::new(Closure { states, is_complete: false })
    }

    fn complete(&mut self, grow: impl FnOnce(&mut Bdd) -> Result<()>) -> Result<Bdd> {
        if !self.is_complete {
            grow(&mut self.states)?;
            self.is_complete = true;
        }
        Ok(self.states.clone())
    }
}

/// One system of the pair.
pub struct Side<'a> {
    question: &'a Question<'a>,
    position: usize,
    joint: &'a Encoding<'a>,
    pub initial: Bdd,
    observed: Vec<Bdd>,
    silent: OnceCell<Bdd>,
    /// Its steps with their letters, for sets that do not speak of the other system.
    labelled: TransitionRelation,
    /// The same steps, in which the other system stays as it is.
    pub beside: TransitionRelation,
    /// The same steps under any letter.
    unlabelled: TransitionRelation,
    reachable: RefCell<Closure>,
    pub state_cube: Bdd,
}

pub struct Pair<'a> {
    joint: &'a Encoding<'a>,
    pub sides: [Side<'a>; 2],
    pub stutters: bool,
    /// The pairs of states with equal observations.
    pub alike: Bdd,
    /// The letters in which each input has one of its values.
    pub letters: Bdd,
    pub letter_cube: Bdd,
    letter_width: usize,
    /// The steps of both, under one letter.
    together: TransitionRelation,
    reachable: RefCell<Closure>,
}

pub fn with_pair<T>(
    question: &Question<'_>,
    limits: &Limits,
    job: impl FnOnce(&Pair<'_>) -> Result<T>,
) -> Result<T> {
    let [state, inputs] = question.widths().map(|width| {
        let whole = Variable { name: String::new(), bits: 0..width, size: Default::default() };
        Vec::from_iter((width > 0).then_some(whole))
    });
    let system = System {
        variables: Variables { state, inputs, ..Variables::default() },
        ..System::default()
    };
    let letter_width = question.letter_width();
    let numbering = VarNumbering::new(
        &system,
        SpareVariables { extra: letter_width, ..SpareVariables::default() },
    );
    let mut layout = numbering.layout(&joint_order(question, limits)?);
    layout.blocks.truncate(layout.blocks.len() - letter_width);
    for block in &mut layout.blocks {
        let with_copy = |var: Var| match numbering.bit(var) {
            Some(Bit::Input(bit)) if bit < letter_width => vec![var, numbering.extra(bit)],
            _ => vec![var],
        };
        *block = block.drain(..).flat_map(with_copy).collect();
    }
    Manager::scope(layout, Tuning::default(), limits, |manager| {
        let manager = manager.clone();
        let joint = Encoding { system: &system, numbering, method: Method::Saturation, manager };
        job(&Pair::new(question, &joint)?)
    })
}

impl<'a> Pair<'a> {
    fn new(question: &'a Question<'a>, joint: &'a Encoding<'a>) -> Result<Self> {
        let Encoding { manager, numbering, .. } = joint;
        let sides = [Side::new(question, 0, joint)?, Side::new(question, 1, joint)?];
        let agreements = sides[0].observed.iter().zip(&sides[1].observed);
        let alike =
            manager.all(agreements.map(|(a, b)| Ok(a.xor(b)?.not())).collect::<Result<_>>()?)?;
        let mut letters = Vec::new();
        for (bits, last_code) in &question.letter {
            let mut is_within = manager.constant(true);
            for (weight, bit) in (0..).zip(bits.clone().rev()) {
                let is_clear = manager.variable(numbering.extra(bit))?.not();
                is_within = match last_code.bit(weight) {
                    true => is_clear.or(&is_within)?,
                    false => is_clear.and(&is_within)?,
                };
            }
            letters.push(is_within);
        }
        let letter_width = question.letter_width();
        let parts = sides.each_ref().map(|side| side.unlabelled.parts());
        Ok(Pair {
            joint,
            stutters: question.stutters,
            letters: manager.all(letters)?,
            letter_cube: manager.cube((0..letter_width).map(|bit| (numbering.extra(bit), true)))?,
            letter_width,
            together: TransitionRelation::new(parts.concat()),
            reachable: Closure::starting_at(sides[0].initial.and(&sides[1].initial)?.and(&alike)?),
            alike,
            sides,
        })
    }

    pub fn manager(&self) -> &'a Manager {
        &self.joint.manager
    }

    /// The pairs of states that the two systems can be in after one behaviour.
    pub fn reachable(&self) -> Result<Bdd> {
        let steps = self.together.relation(self.joint, &self.alike)?;
        let grow = |pairs: &mut Bdd| loop {
            let before = pairs.clone();
            steps.close(Forward, pairs, &self.alike)?;
            *pairs = pairs.and(&self.alike)?;
            for side in self.sides.iter().filter(|_| self.stutters) {
                let silent = side.silent()?.and(&self.alike)?;
                side.steps_beside()?.close(Forward, pairs, &silent)?;
            }
            if !self.stutters || *pairs == before {
                return Ok(());
            }
        };
        self.reachable.borrow_mut().complete(grow)?.and(&self.alike)
    }

    /// The set of one letter.
    pub fn letter(&self, bits: &[bool]) -> Result<Bdd> {
        let numbering = &self.joint.numbering;
        self.manager()
            .cube(bits.iter().enumerate().map(|(bit, &value)| (numbering.extra(bit), value)))
    }

    /// A member of `set`: a letter with few bits set, and a state of `side` that is like `near`.
    pub fn pick(&self, side: &Side<'_>, set: &Bdd, near: &[bool]) -> Option<(Bits, Bits)> {
        let (numbering, first) = (&self.joint.numbering, side.bits().start);
        let own_bit = |var: Var| match numbering.bit(var) {
            Some(Bit::State(bit)) if side.bits().contains(&bit) => Some(bit - first),
            _ => None,
        };
        let (mut letter, mut state) = (vec![false; self.letter_width], near.to_vec());
        state.resize(side.bits().len(), false);
        for var in set.differences(|var| own_bit(var).is_some_and(|bit| state[bit]))? {
            match (own_bit(var), var.index().checked_sub(numbering.extra(0).index())) {
                (Some(bit), _) => state[bit] ^= true,
                (_, Some(bit)) => letter[bit] = true,
                _ => {}
            }
        }
        Some((letter, state))
    }
}

impl<'a> Side<'a> {
    fn new(question: &'a Question<'a>, position: usize, joint: &'a Encoding<'a>) -> Result<Self> {
        let (manager, operand) = (&joint.manager, &question.operands[position]);
        let functions = |wires: &[Wire], keeps_letters: bool| {
            functions(question, position, joint, wires, keeps_letters, Bit::State)
        };
        let behaviour = &operand.system.behaviour;
        let wires = [behaviour.transition_wires(), behaviour.assumption_wires()].concat();
        let labelled = functions(&wires, true)?;
        let unlabelled =
            if question.letter_width() == 0 { labelled.clone() } else { functions(&wires, false)? };
        let var = |side: usize, bit: Bit| joint.numbering.var(question.joint_bit(side, bit));
        let is_unchanged = |bit: usize| {
            let [now, next] = [Bit::State(bit), Bit::Next(bit)].map(|bit| var(1 - position, bit));
            Ok(manager.variable(now)?.xor(&manager.variable(next)?)?.not())
        };
        let frames = (0..question.operands[1 - position].system.state_bits()).map(is_unchanged);
        let beside = labelled.iter().cloned().map(Ok).chain(frames).collect::<Result<_>>()?;
        let initial = manager.all(functions(&behaviour.initial_wires(), false)?)?;
        let own_vars = (0..operand.system.state_bits()).map(|bit| var(position, Bit::State(bit)));
        Ok(Side {
            question,
            position,
            joint,
            observed: functions(operand.observed, false)?,
            silent: OnceCell::new(),
            labelled: TransitionRelation::new(labelled),
            beside: TransitionRelation::new(beside),
            unlabelled: TransitionRelation::new(unlabelled),
            reachable: Closure::starting_at(initial.clone()),
            initial,
            state_cube: manager.cube(own_vars.map(|var| (var, true)))?,
        })
    }

    fn system(&self) -> &'a System {
        self.question.operands[self.position].system
    }

    /// Its state bits among those of the pair.
    fn bits(&self) -> Range<usize> {
        let first = self.position * self.question.operands[0].system.state_bits();
        first..first + self.system().state_bits()
    }

    fn everything(&self) -> Bdd {
        self.joint.manager.constant(true)
    }

    /// The steps that keep the observation.
    pub fn silent(&self) -> Result<Bdd> {
        if let Some(silent) = self.silent.get() {
            return Ok(silent.clone());
        }
        let wires = self.question.operands[self.position].observed;
        let after = functions(self.question, self.position, self.joint, wires, false, Bit::Next)?;
        let kept = self.observed.iter().zip(&after).map(|(now, next)| Ok(now.xor(next)?.not()));
        let silent = self.joint.manager.all(kept.collect::<Result<_>>()?)?;
        Ok(self.silent.get_or_init(|| silent).clone())
    }

    pub fn steps(&self) -> Result<&Relation> {
        self.labelled.relation(self.joint, &self.everything())
    }

    pub fn steps_beside(&self) -> Result<&Relation> {
        self.beside.relation(self.joint, &self.everything())
    }

    /// The states one step from `states`, each with the letters of those steps.
    pub fn image(&self, direction: Direction, states: &Bdd) -> Result<Bdd> {
        self.steps()?.image(direction, states, &self.everything())
    }

    /// Adds what silent steps lead to.
    pub fn with_silent_steps(&self, mut states: Bdd) -> Result<Bdd> {
        self.steps()?.close(Forward, &mut states, &self.silent()?).map(|()| states)
    }

    pub fn reachable(&self) -> Result<Bdd> {
        let steps = self.unlabelled.relation(self.joint, &self.everything())?;
        self.reachable
            .borrow_mut()
            .complete(|states| steps.close(Forward, states, &self.everything()))
    }

    /// The reachable ones.
    pub fn deadlocks(&self) -> Result<Bdd> {
        let (progress, reachable) = (&self.system().specification.progress, self.reachable()?);
        let wires =
            [progress.moves.unwrap_or(Wire::TRUE), progress.terminated.unwrap_or(Wire::FALSE)];
        let built = functions(self.question, self.position, self.joint, &wires, false, Bit::State)?;
        let moves = built[0].and(&reachable)?;
        let steps = self.unlabelled.relation(self.joint, &moves)?;
        reachable.and(&steps.image(Backward, &self.everything(), &moves)?.or(&built[1])?.not())
    }

    pub fn singleton(&self, state: &[bool]) -> Result<Bdd> {
        let vars = self.bits().map(|bit| self.joint.numbering.var(Bit::State(bit)));
        self.joint.manager.cube(vars.zip(state.iter().copied()))
    }

    pub fn observation(&self, state: &[bool]) -> Bits {
        let value = |var: Var| match self.joint.numbering.bit(var) {
            Some(Bit::State(bit)) => state[bit - self.bits().start],
            _ => false,
        };
        self.observed.iter().map(|function| function.evaluate(value)).collect()
    }

    /// The states that have this observation.
    pub fn showing(&self, observation: &[bool]) -> Result<Bdd> {
        let literal = |(function, &value): (&Bdd, &bool)| {
            if value { function.clone() } else { function.not() }
        };
        self.joint.manager.all(self.observed.iter().zip(observation).map(literal).collect())
    }

    /// The system's own input bits for a step under `letter`, if it has that step.
    pub fn inputs_between(
        &self,
        from: &[bool],
        letter: &[bool],
        to: &[bool],
    ) -> Result<Option<Bits>> {
        let (numbering, first) = (&self.joint.numbering, self.bits().start);
        let known = |var: Var| match numbering.bit(var) {
            Some(Bit::State(bit)) => Some(from[bit - first]),
            Some(Bit::Next(bit)) => Some(to[bit - first]),
            Some(Bit::Input(_)) => None,
            None => Some(letter[var.index() - numbering.extra(0).index()]),
        };
        let demands = self.labelled.parts().iter().map(|part| part.cofactor(known));
        let allowed = self.joint.manager.all(demands.collect::<Result<_>>()?)?;
        let Some(set) = allowed.differences(|_| false) else { return Ok(None) };
        let value = |bit: usize| match self.question.operands[self.position].letter_bits[bit] {
            Some(shared) => letter[shared],
            None => set
                .contains(&numbering.var(self.question.joint_bit(self.position, Bit::Input(bit)))),
        };
        Ok(Some((0..self.system().input_bits()).map(value).collect()))
    }
}

/// The BDDs of one operand's wires. `time` says in which state of a step its state bits are read.
fn functions(
    question: &Question<'_>,
    side: usize,
    joint: &Encoding<'_>,
    wires: &[Wire],
    keeps_letters: bool,
    time: fn(usize) -> Bit,
) -> Result<Vec<Bdd>> {
    let own = Encoding {
        system: question.operands[side].system,
        manager: joint.manager.clone(),
        ..*joint
    };
    own.functions_over(wires, |bit| match question.joint_bit(side, bit) {
        Bit::Input(bit) if keeps_letters && bit < question.letter_width() => {
            joint.numbering.extra(bit)
        }
        Bit::State(bit) => joint.numbering.var(time(bit)),
        other => joint.numbering.var(other),
    })
}
