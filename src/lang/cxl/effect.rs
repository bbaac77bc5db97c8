//! What an action does to the variables, as expressions over the state before it. Putting those
//! into a condition gives its weakest precondition.

use std::collections::BTreeMap;

use super::folding::{apply, by_number, compare, integer, selected};
use crate::base::limits::deeper;
use crate::model::Extension;
use crate::model::code::{
    Action, Check, Code, CodeKind, DataVariableId, LValue, Op, Site, Type, expressions, nested,
};

/// Each assignment can double an expression, so a larger one counts as unknown.
const MOST_PARTS: usize = 500;
/// No more calls and rounds of loops are followed.
const MOST_ROUNDS: usize = 200;
/// An array that is longer is not followed through a computed index.
const MOST_ELEMENTS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Slot(usize),
    Local(usize),
}

#[derive(Clone, Default)]
pub struct Effect {
    /// What may be written. `None` where the value cannot be told, as after a draw.
    values: BTreeMap<Place, Option<Code>>,
    /// Each clock gains 1 wherever it is not set.
    takes_time: bool,
    rounds: usize,
}

/// No action copies a clock, so a read of it in `value` is a branch that leaves it alone.
fn advanced(value: Code, clock: &Code) -> Code {
    match value.kind {
        _ if value == *clock => by_number(Op::Add, value, 1),
        CodeKind::Choose(operands) => {
            let [test, then, otherwise] = *operands;
            choice(test, advanced(then, clock), advanced(otherwise, clock))
        }
        _ => value,
    }
}

fn choice(test: Code, then: Code, otherwise: Code) -> Code {
    match test.constant() {
        Some(0) => otherwise,
        _ if test.constant().is_some() || then == otherwise => then,
        _ => Code {
            ty: then.ty,
            site: test.site,
            kind: CodeKind::Choose(Box::new([test, then, otherwise])),
        },
    }
}

fn read_of(extension: &Extension, slot: usize) -> Code {
    let id = DataVariableId::from_index(extension.position_of_slot(slot));
    let variable = &extension.variables[id];
    let site = Site(variable.span);
    Code { kind: CodeKind::Read(LValue::Slot(id, slot)), ty: variable.ty, site }
}

/// The bodies of the functions that `code` calls, at any depth.
fn called<'a>(
    extension: &'a Extension,
    code: impl IntoIterator<Item = &'a Code>,
) -> impl Iterator<Item = &'a Action> {
    let body = |part: &Code| match part.kind {
        CodeKind::Call(function, _) => Some(nested(&extension.functions[function].body)),
        _ => None,
    };
    extension.reach(code).into_iter().filter_map(body).flatten()
}

/// The slots that `place` can be.
fn slots_of(extension: &Extension, place: &LValue) -> std::ops::Range<usize> {
    match *place {
        LValue::Local(_) => 0..0,
        LValue::Slot(_, slot) => slot..slot + 1,
        LValue::Element(id, _) => extension.variables[id].slots(),
    }
}

/// The one of `slots` that a constant index gives.
fn slot_at(slots: &std::ops::Range<usize>, index: &Code) -> Option<usize> {
    slots.clone().nth(usize::try_from(index.constant()?).ok()?)
}

pub fn slots_read(extension: &Extension, code: &Code) -> Vec<usize> {
    let slots = |part: &Code| match &part.kind {
        CodeKind::Read(place) => slots_of(extension, place),
        _ => 0..0,
    };
    extension.reach([code]).into_iter().flat_map(slots).collect()
}

/// The result of a comparison, if all values in the two ranges give the same.
fn decided(op: Op, [a_low, a_high]: [f64; 2], [b_low, b_high]: [f64; 2]) -> Option<bool> {
    let either = |is_true: bool, is_false: bool| (is_true || is_false).then_some(is_true);
    match op {
        Op::Less => either(a_high < b_low, a_low >= b_high),
        Op::AtMost => either(a_high <= b_low, a_low > b_high),
        Op::Greater => either(a_low > b_high, a_high <= b_low),
        Op::AtLeast => either(a_low >= b_high, a_high < b_low),
        _ => None,
    }
}

impl Effect {
    /// Of `actions`, run one after the other.
    pub fn of<'a>(extension: &Extension, actions: impl Iterator<Item = &'a [Action]>) -> Effect {
        let mut effect = Effect::default();
        actions.for_each(|action| effect.run(extension, action));
        effect
    }

    pub fn with_time(self) -> Effect {
        Effect { takes_time: true, ..self }
    }

    pub fn written_slots(&self) -> impl Iterator<Item = usize> {
        self.values.keys().filter_map(|place| match *place {
            Place::Slot(slot) => Some(slot),
            Place::Local(_) => None,
        })
    }

    fn advances(&self, extension: &Extension, slot: usize) -> bool {
        self.takes_time && extension.clocks.has_slot(slot)
    }

    fn changes_any(&self, extension: &Extension, slots: impl IntoIterator<Item = usize>) -> bool {
        let is_written = |slot: usize| self.values.contains_key(&Place::Slot(slot));
        slots.into_iter().any(|slot| is_written(slot) || self.advances(extension, slot))
    }

    fn value_of_slot(&self, extension: &Extension, slot: usize) -> Option<Code> {
        let old = read_of(extension, slot);
        let value = self.values.get(&Place::Slot(slot)).map_or(Some(old.clone()), Clone::clone)?;
        Some(if self.advances(extension, slot) { advanced(value, &old) } else { value })
    }

    /// An expression that has, before the action, the value that `code` has after it.
    pub fn before(&self, extension: &Extension, code: &Code) -> Option<Code> {
        let before = |code: &Code| deeper(|| self.before(extension, code));
        let kind = match &code.kind {
            CodeKind::Constant(_) | CodeKind::Input(_) => return Some(code.clone()),
            CodeKind::Read(LValue::Local(local)) => {
                self.values.get(&Place::Local(*local))?.clone()?.kind
            }
            CodeKind::Read(LValue::Slot(_, slot)) => self.value_of_slot(extension, *slot)?.kind,
            CodeKind::Read(LValue::Element(id, index)) => {
                let (slots, index) = (extension.variables[*id].slots(), before(index)?);
                match slot_at(&slots, &index) {
                    Some(slot) => self.value_of_slot(extension, slot)?.kind,
                    None if !self.changes_any(extension, slots.clone()) => {
                        CodeKind::Read(LValue::Element(*id, Box::new(index)))
                    }
                    None if slots.len() > MOST_ELEMENTS => return None,
                    None => {
                        let (size, site) = (integer(slots.len() as i64, code.site), code.site);
                        let index =
                            apply(Op::Below(Check::ArrayIndex), index, size, Type::Int, site);
                        let values = slots.map(|slot| self.value_of_slot(extension, slot));
                        selected(&index, &values.collect::<Option<Vec<_>>>()?, site).kind
                    }
                }
            }
            CodeKind::Apply(op, operands) => match operands.each_ref().map(before) {
                [Some(a), Some(b)] => apply(*op, a, b, code.ty, code.site).kind,
                known => {
                    // Whatever a variable has become, it is within its bounds.
                    let range =
                        |at: usize| extension.range(known[at].as_ref().unwrap_or(&operands[at]));
                    CodeKind::Constant(decided(*op, range(0), range(1))?.into())
                }
            },
            CodeKind::Choose(operands) => {
                let test = before(&operands[0])?;
                match test.constant() {
                    Some(value) => before(&operands[if value == 0 { 2 } else { 1 }])?.kind,
                    None => choice(test, before(&operands[1])?, before(&operands[2])?).kind,
                }
            }
            CodeKind::Call(function, arguments) => {
                let bare = Code { kind: CodeKind::Call(*function, Vec::new()), ..*code };
                let draws = |part: &&Code| matches!(part.kind, CodeKind::Draw(..));
                let writes = |action: &Action| matches!(action, Action::Assign(place, ..) if !slots_of(extension, place).is_empty());
                if self.changes_any(extension, slots_read(extension, &bare))
                    || extension.reach([&bare]).iter().any(draws)
                    || called(extension, [&bare]).any(writes)
                {
                    return None;
                }
                CodeKind::Call(*function, arguments.iter().map(before).collect::<Option<_>>()?)
            }
            CodeKind::Draw(..) => return None,
        };
        Some(Code { kind, ..*code })
    }

    fn set(&mut self, place: Place, value: Option<Code>) {
        self.values.insert(place, value.filter(|value| value.parts().nth(MOST_PARTS).is_none()));
    }

    fn set_element(
        &mut self,
        extension: &Extension,
        slots: std::ops::Range<usize>,
        index: Option<Code>,
        value: Option<Code>,
    ) {
        if let Some(slot) = index.as_ref().and_then(|index| slot_at(&slots, index)) {
            return self.set(Place::Slot(slot), value);
        }
        let known = index.zip(value).filter(|_| slots.len() <= MOST_ELEMENTS);
        for (slot, position) in slots.zip(0..) {
            let value = known.clone().and_then(|(index, value)| {
                let site = index.site;
                let is_meant = compare(Op::Equal, index, integer(position, site), site);
                Some(choice(is_meant, value, self.value_of_slot(extension, slot)?))
            });
            self.set(Place::Slot(slot), value);
        }
    }

    fn forget<'a>(&mut self, extension: &Extension, actions: impl Iterator<Item = &'a Action>) {
        for action in actions {
            match action {
                Action::Assign(LValue::Local(local), ..) => self.set(Place::Local(*local), None),
                Action::Assign(place, ..) => {
                    slots_of(extension, place).for_each(|slot| self.set(Place::Slot(slot), None))
                }
                _ => {}
            }
        }
    }

    /// Makes all that `actions` can write unknown.
    fn forget_all(&mut self, extension: &Extension, actions: &[Action]) {
        self.forget(extension, nested(actions).chain(called(extension, expressions(actions))));
    }

    /// The value of an expression of the action, whose calls may write variables.
    fn value(&mut self, extension: &Extension, code: &Code) -> Option<Code> {
        self.forget(extension, called(extension, [code]));
        self.before(extension, code)
    }

    fn run(&mut self, extension: &Extension, actions: &[Action]) {
        for (position, action) in actions.iter().enumerate() {
            let alone = std::slice::from_ref(action);
            match action {
                Action::Return => return,
                _ if nested(alone).any(|part| *part == Action::Return) => {
                    return self.forget_all(extension, &actions[position..]);
                }
                Action::Assign(LValue::Local(local), value, _) => {
                    let value = self.value(extension, value);
                    self.set(Place::Local(*local), value);
                }
                Action::Assign(LValue::Slot(_, slot), value, _) => {
                    let value = self.value(extension, value);
                    self.set(Place::Slot(*slot), value);
                }
                Action::Assign(LValue::Element(id, index), value, _) => {
                    self.forget(extension, called(extension, [&**index, value]));
                    let [index, value] = [index, value].map(|code| self.before(extension, code));
                    self.set_element(extension, extension.variables[*id].slots(), index, value);
                }
                Action::Loop { test, body, step, .. }
                    if !nested(alone)
                        .any(|part| matches!(part, Action::Break | Action::Continue)) =>
                {
                    let goes_on = |effect: &mut Effect| effect.value(extension, test)?.constant();
                    while self.rounds < MOST_ROUNDS && goes_on(self).is_some_and(|truth| truth != 0)
                    {
                        self.rounds += 1;
                        [body, step].iter().for_each(|part| deeper(|| self.run(extension, part)));
                    }
                    if goes_on(self) != Some(0) {
                        self.forget_all(extension, alone);
                    }
                }
                Action::Evaluate(Code { kind: CodeKind::Call(function, arguments), .. })
                    if self.rounds < MOST_ROUNDS =>
                {
                    self.rounds += 1;
                    let function = &extension.functions[*function];
                    let values = arguments.iter().map(|argument| self.value(extension, argument));
                    for (&parameter, value) in
                        function.parameters.iter().zip(Vec::from_iter(values))
                    {
                        self.set(Place::Local(parameter), value);
                    }
                    deeper(|| self.run(extension, &function.body));
                }
                Action::If(test, then, otherwise) => match self.value(extension, test) {
                    Some(test) => deeper(|| self.branch(extension, test, [then, otherwise])),
                    None => self.forget_all(extension, alone),
                },
                _ => self.forget_all(extension, alone),
            }
        }
    }

    fn branch(&mut self, extension: &Extension, test: Code, [then, otherwise]: [&[Action]; 2]) {
        if let Some(value) = test.constant() {
            return self.run(extension, if value == 0 { otherwise } else { then });
        }
        let mut taken = self.clone();
        taken.run(extension, then);
        self.rounds = taken.rounds;
        self.run(extension, otherwise);
        let places = Vec::from_iter(taken.values.keys().chain(self.values.keys()).copied());
        let merged = |place: Place| {
            let value = |effect: &Effect| match (effect.values.get(&place), place) {
                (Some(value), _) => value.clone(),
                (None, Place::Slot(slot)) => Some(read_of(extension, slot)),
                (None, Place::Local(_)) => None,
            };
            (place, value(&taken).zip(value(self)).map(|(a, b)| choice(test.clone(), a, b)))
        };
        for (place, value) in Vec::from_iter(places.into_iter().map(merged)) {
            self.set(place, value);
        }
    }
}
