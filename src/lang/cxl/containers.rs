//! Compiles the operations of queues and sets.

use super::code::{Compiler, Effect};
use super::folding::{
    all, any, apply, by_number, compare, constant, integer, negated, read_local, sum,
};
use super::places::element_at;
use super::value::{Place, Value};
use crate::base::near_miss;
use crate::lang::syntax::Range;
use crate::lang::syntax::code::{CodeForm, CodeTerm, Identifier, Selector};
use crate::model::code::{
    Action, Check, Code, CodeKind, LValue, Op, Site, Type, Word, expressions,
};
use crate::model::data_type::DataType;

/// `pop` moves the elements of a longer queue in a loop, which stops at its length.
const MOST_MOVES_UNROLLED: usize = 16;

/// Each operation, how many arguments it takes, and whether it changes its container.
const OPERATIONS: [(&str, usize, bool); 9] = [
    ("len", 0, false),
    ("empty", 0, false),
    ("full", 0, false),
    ("contains", 1, false),
    ("push", 1, true),
    ("pop", 0, true),
    ("add", 1, true),
    ("remove", 1, true),
    ("clear", 0, true),
];

pub fn operations_of(ty: &DataType) -> &'static [&'static str] {
    match ty {
        DataType::Queue(..) => &["len", "empty", "full", "contains", "push", "pop", "clear"],
        DataType::Set(_) => &["len", "empty", "full", "contains", "add", "remove", "clear"],
        DataType::Array(..) => &["len"],
        _ => &[],
    }
}

/// `container.name(arguments)`, which may also be written `name(container, arguments)`.
pub struct MethodCall<'t> {
    pub container: CodeTerm,
    pub name: &'t Identifier,
    pub arguments: &'t [CodeTerm],
}

impl MethodCall<'_> {
    pub fn changes_container(&self) -> bool {
        OPERATIONS.iter().any(|operation| operation.0 == self.name.text && operation.2)
    }
}

impl Compiler<'_> {
    pub fn as_method_call<'t>(&self, term: &'t CodeTerm) -> Option<MethodCall<'t>> {
        match &term.form {
            CodeForm::Name(head, selectors) => {
                let (Selector::Method(name, arguments), path) = selectors.split_last()? else {
                    return None;
                };
                let range = head.range.start..name.range.start - ".".len();
                let container =
                    CodeTerm { range, form: CodeForm::Name(head.clone(), path.to_vec()) };
                Some(MethodCall { container, name, arguments })
            }
            CodeForm::Call(name, arguments)
                if OPERATIONS.iter().any(|operation| operation.0 == name.text)
                    && self.data.functions.find(&name.text, self.scope).is_none() =>
            {
                let (container, arguments) = arguments.split_first()?;
                Some(MethodCall { container: container.clone(), name, arguments })
            }
            _ => None,
        }
    }

    /// Checks that `ty` has the operation, and says whether it changes its container.
    fn operation(&mut self, ty: &DataType, name: &Identifier, arguments: usize) -> Option<bool> {
        let (word, offered) = (name.text.as_str(), operations_of(ty));
        self.note_built_in(name);
        match OPERATIONS.iter().find(|operation| operation.0 == word && offered.contains(&word)) {
            Some(&(_, takes, changes)) if takes == arguments => Some(changes),
            Some((_, 0, _)) => self.fail(&name.range, format!("`{word}` takes no argument")),
            Some(_) => self.fail(&name.range, format!("`{word}` takes one argument")),
            None => {
                let help = || {
                    let all = || format!("it has `{}`", offered.join("`, `"));
                    near_miss(word, offered).or_else(|| (!offered.is_empty()).then(all))
                };
                let message = format!("a value of type `{ty}` has no `{word}`");
                self.evaluator.diagnostics.error_with_help(
                    self.text.span_of(&name.range),
                    message,
                    help,
                );
                None
            }
        }
    }

    pub fn length(&mut self, container: &Place) -> Option<Code> {
        match &container.ty {
            DataType::Queue(..) => self.read(&length_place(container))?.leaves.remove(0).pop(),
            DataType::Set(_) => Some(sum(self.read(container)?.leaves.remove(0), container.site)),
            array => Some(integer(array.capacity() as Word, container.site)),
        }
    }

    /// An operation that gives a value and changes nothing.
    pub fn query(
        &mut self,
        container: &Place,
        name: &Identifier,
        arguments: &[CodeTerm],
    ) -> Option<Code> {
        let (site, word) = (container.site, name.text.as_str());
        if self.operation(&container.ty, name, arguments.len())? {
            let or_assigned =
                if word == "pop" { ", or all that is assigned, as in `x = q.pop();`" } else { "" };
            return self.fail(
                &name.range,
                format!("`{word}` must be a statement of its own{or_assigned}"),
            );
        }
        self.reusable(container)?;
        let capacity = container.ty.capacity() as Word;
        Some(match (word, &container.ty) {
            ("len", _) => self.length(container)?,
            ("empty", DataType::Set(_)) => {
                negated(any(self.read(container)?.leaves.remove(0), site))
            }
            ("full", DataType::Set(_)) => all(self.read(container)?.leaves.remove(0), site),
            ("empty", _) => compare(Op::Equal, self.length(container)?, integer(0, site), site),
            ("full", _) => {
                compare(Op::Equal, self.length(container)?, integer(capacity, site), site)
            }
            (_, DataType::Set(member)) => {
                let sought = self.pure(|compiler| compiler.typed(&arguments[0], member), site)?;
                sought.scalars().try_for_each(|code| self.afford(3, code))?;
                let bit = element_at(container, self.member_number(sought.clone(), member));
                let is_present = self.read(&bit)?.leaves.remove(0).remove(0);
                all(vec![self.is_of_type(&sought, member), is_present], site)
            }
            _ => {
                let (length, mut matches) = (self.length(container)?, Vec::new());
                let ty = element_at(container, integer(0, site)).ty;
                let sought = self.pure(|compiler| compiler.typed(&arguments[0], &ty), site)?;
                for position in (0..capacity).map(|position| integer(position, site)) {
                    sought.scalars().try_for_each(|code| self.afford(1, code))?;
                    let element = self.read(&element_at(container, position.clone()))?;
                    let is_held = compare(Op::Less, position, length.clone(), site);
                    matches
                        .push(all(vec![is_held, are_equal(element, sought.clone(), site)], site));
                }
                any(matches, site)
            }
        })
    }

    /// Whether each scalar of `value` lies in its range in `ty`.
    pub fn is_of_type(&self, value: &Value, ty: &DataType) -> Code {
        let (site, mut tests) = (value.leaves[0][0].site, Vec::new());
        for (leaf, codes) in ty.leaves().iter().zip(&value.leaves) {
            let [low, high] = leaf.ty.ends().unwrap_or_default();
            for code in codes.iter().filter(|code| !self.is_within(code, [low, high])) {
                tests.push(compare(Op::AtLeast, code.clone(), integer(low, site), site));
                tests.push(compare(Op::AtMost, code.clone(), integer(high, site), site));
            }
        }
        all(tests, site)
    }

    /// The inverse of [`DataType::nth`]. A scalar that is out of its range is a fault.
    pub fn member_number(&self, value: Value, ty: &DataType) -> Code {
        let site = value.leaves[0][0].site;
        let mut number = integer(0, site);
        for (leaf, codes) in ty.leaves().iter().zip(value.leaves) {
            let [low, high] = leaf.ty.ends().unwrap_or_default();
            for code in codes {
                let digit =
                    self.offset_in(Code { ty: Type::Int, ..code }, [low, high], Check::Range);
                number = match by_number(Op::Multiply, number, high - low + 1) {
                    shifted if shifted.constant() == Some(0) => digit,
                    shifted => apply(Op::Add, shifted, digit, Type::Int, site),
                };
            }
        }
        number
    }

    /// Compiles what is written to a place. A place in a queue has been found already, and a write
    /// could leave it past the queue's end.
    pub fn keeping_places<T>(
        &mut self,
        is_in_a_queue: bool,
        range: &Range,
        compile: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let (compiled, effect) = self.effect_of(compile);
        if is_in_a_queue && effect == Effect::Write {
            return self.fail(
                range,
                "this may change the queue that it is put into; keep its result in a local first",
            );
        }
        compiled
    }

    /// An operation that changes its container. With `keeps_head`, `pop` gives what it removes.
    pub fn change(
        &mut self,
        call: &MethodCall<'_>,
        keeps_head: bool,
        actions: &mut Vec<Action>,
    ) -> Option<Option<Value>> {
        let earlier = actions.len();
        let container = self.assignable(&call.container, actions)?;
        let is_in_a_queue = checks_a_queue_index(&actions[earlier..]);
        self.operation(&container.ty, call.name, call.arguments.len())?;
        let site = self.site(&(call.container.range.start..call.name.range.end));
        let mut argument = |compiler: &mut Self, ty: &DataType| {
            let given = &call.arguments[0];
            let mut value = compiler.keeping_places(is_in_a_queue, &given.range, |compiler| {
                compiler.typed(given, ty)
            })?;
            for code in value.leaves.iter_mut().flatten() {
                // A call may change the container, so it runs before the container is read.
                if code.parts().any(|part| {
                    !matches!(
                        part.kind,
                        CodeKind::Constant(_) | CodeKind::Read(_) | CodeKind::Apply(..)
                    )
                }) {
                    *code = compiler.held(code.clone(), actions);
                }
            }
            Some(value)
        };
        match (call.name.text.as_str(), &container.ty) {
            ("push", DataType::Queue(capacity, element)) => {
                let (value, length) = (argument(self, element)?, self.length(&container)?);
                let room = integer(*capacity as Word, site);
                let end = apply(Op::Below(Check::QueueHasRoom), length, room, Type::Int, site);
                let end = self.held(end, actions);
                self.write(&element_at(&container, end.clone()), value, site, actions)?;
                let length = Value::of(by_number(Op::Add, end, 1));
                self.write(&length_place(&container), length, site, actions)?;
            }
            (word @ ("add" | "remove"), DataType::Set(member)) => {
                let (value, mut update) = (argument(self, member)?, Vec::new());
                let is_possible = match word {
                    "add" => constant(1, Type::Bool, site),
                    _ => self.is_of_type(&value, member),
                };
                let number = self.member_number(value, member);
                let bit = element_at(&container, self.held(number, &mut update));
                let is_present = Value::of(constant((word == "add").into(), Type::Bool, site));
                self.write(&bit, is_present, site, &mut update)?;
                match is_possible.constant() {
                    Some(1) => actions.extend(update),
                    _ => actions.push(Action::If(is_possible, update, Vec::new())),
                }
            }
            ("pop", _) => return self.pop(&container, keeps_head, site, actions),
            (_, ty) => {
                self.afford(super::types::scalars_of(ty), &container.row)?;
                self.write(&container, Value::default_of(ty, site), site, actions)?;
            }
        }
        Some(None)
    }

    /// Moves all elements forward and clears the place that becomes free, so that the state depends
    /// only on the contents.
    fn pop(
        &mut self,
        queue: &Place,
        keeps_head: bool,
        site: Site,
        actions: &mut Vec<Action>,
    ) -> Option<Option<Value>> {
        let (length, capacity) = (self.length(queue)?, queue.ty.capacity());
        let check = Op::Below(Check::QueueHasElement);
        actions.push(Action::Evaluate(apply(
            check,
            integer(0, site),
            length.clone(),
            Type::Int,
            site,
        )));
        let at = |position: Code| element_at(queue, position);
        let mut head = if keeps_head { Some(self.read(&at(integer(0, site)))?) } else { None };
        for code in head.iter_mut().flat_map(|head| &mut head.leaves).flatten() {
            *code = self.held(code.clone(), actions);
        }
        let shorter = by_number(Op::Subtract, length, 1);
        let freed = if capacity <= MOST_MOVES_UNROLLED {
            for position in 1..capacity as Word {
                self.move_forward(queue, integer(position - 1, site), actions)?;
            }
            integer(capacity as Word - 1, site)
        } else {
            let (counter, mut body) = (self.new_local("", Type::Int), Vec::new());
            let position = read_local(counter, Type::Int, site);
            let set = |value: Code| Action::Assign(LValue::Local(counter), value, site);
            self.move_forward(queue, position.clone(), &mut body)?;
            let test = compare(Op::Less, position.clone(), shorter.clone(), site);
            let step = vec![set(by_number(Op::Add, position.clone(), 1))];
            actions.extend([set(integer(0, site)), Action::Loop { test, body, step, site }]);
            position
        };
        let freed = at(freed);
        self.write(&freed, Value::default_of(&freed.ty, site), site, actions)?;
        self.write(&length_place(queue), Value::of(shorter), site, actions)?;
        Some(head)
    }

    fn move_forward(&mut self, queue: &Place, to: Code, actions: &mut Vec<Action>) -> Option<()> {
        let (site, source) = (to.site, element_at(queue, by_number(Op::Add, to.clone(), 1)));
        let value = self.read(&source)?;
        self.write_apart(&element_at(queue, to), value, site, actions)
    }
}

pub fn checks_a_queue_index(actions: &[Action]) -> bool {
    let mut parts = expressions(actions).flat_map(Code::parts);
    parts.any(|part| matches!(part.kind, CodeKind::Apply(Op::Below(Check::QueueIndex), ..)))
}

fn length_place(queue: &Place) -> Place {
    queue.part(DataType::range(0, queue.ty.capacity() as Word), 0)
}

/// The two have types that conform.
pub fn are_equal(a: Value, b: Value, site: Site) -> Code {
    let pairs = a.leaves.into_iter().flatten().zip(b.leaves.into_iter().flatten());
    all(pairs.map(|(a, b)| compare(Op::Equal, a, b, site)).collect(), site)
}
