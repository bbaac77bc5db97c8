//! Compiles names with their indices and fields to places, and reads from and writes to those.

use super::code::{CodeTables, Compiler, Effect};
use super::folding::{apply, by_number, compare, constant, integer, read_local, selected};
use super::scope::{Argument, Binding, ExpandedName};
use super::value::{Place, Storage, Value, scalar_type};
use crate::base::{near_miss, nearest};
use crate::lang::symbols::SymbolKind;
use crate::lang::syntax::code::{CodeForm, CodeTerm, Identifier, Number, Selector};
use crate::lang::syntax::{Name, Range};
use crate::model::Notation;
use crate::model::code::{
    Action, Check, Code, CodeKind, DataVariableId, LValue, Op, Site, Type, Word, word,
};
use crate::model::data_type::DataType;

/// A place and the selectors that remain to be applied to it, or else the name that is unknown.
type Root<'s> = Result<(Place, &'s [Selector]), ExpandedName>;

fn number_place(number: Number, site: Site) -> Place {
    let code = match number {
        Number::Int(value) => integer(value, site),
        Number::Real(value) => constant(word(value), Type::Real, site),
    };
    Value::of(code).into_place(site)
}

impl Compiler<'_> {
    /// `expected` tells the enum of a bare name, and the type of a list.
    pub fn place(&mut self, term: &CodeTerm, expected: Option<&DataType>) -> Option<Place> {
        let site = self.site(&term.range);
        if let Some(&(_, is_present)) = self.assumed.iter().find(|signal| signal.0 == term.range) {
            return Some(Value::of(constant(is_present.into(), Type::Bool, site)).into_place(site));
        }
        let (whole, selectors) = match &term.form {
            CodeForm::Name(head, selectors) => {
                match self.root(head, selectors, &term.range, expected)? {
                    Ok(found) => found,
                    Err(name) => return self.unknown(&name, &term.range),
                }
            }
            CodeForm::Select(whole, selectors) => (self.place(whole, None)?, &selectors[..]),
            _ => {
                let (value, has_effect) =
                    self.with_effect(|compiler| compiler.value(term, expected))?;
                (Place { has_effect, ..value.into_place(site) }, &[][..])
            }
        };
        selectors
            .iter()
            .try_fold(Place { site, ..whole }, |place, selector| self.select(place, selector))
    }

    /// Whether `term` starts with the name of a variable, a parameter or an enum's value.
    pub fn names_data(&mut self, term: &CodeTerm) -> bool {
        let CodeForm::Name(head, selectors) = &term.form else { return true };
        let root = self.quietly(|compiler| compiler.root(head, selectors, &term.range, None));
        !matches!(root, Some(Err(_)))
    }

    fn root<'s>(
        &mut self,
        head: &Identifier,
        selectors: &'s [Selector],
        range: &Range,
        expected: Option<&DataType>,
    ) -> Option<Root<'s>> {
        let (site, scope, word) = (self.site(range), self.scope, head.text.as_str());
        let takes_selectors = |ty: &DataType| selectors.is_empty() || ty.scalar().is_none();
        let found = |place: Place| Some(Ok((place, selectors)));
        if let Some((_, local)) = self.locals.iter().rfind(|local| local.0 == word)
            && takes_selectors(&local.ty)
        {
            self.note_local(head);
            return found(local.clone());
        }
        let binding = scope.find(word);
        if matches!(
            (binding, selectors),
            (Some(Binding::Number(_) | Binding::Real(_)), []) | (Some(Binding::Argument(_)), _)
        ) {
            self.note_bound(head);
        }
        if let Some(Binding::Number(_) | Binding::Value(_)) = binding {
            self.warn_of_hidden_variable(head);
        }
        match (binding, selectors) {
            (Some(Binding::Number(value)), []) => {
                return found(self.parameter(word, Number::Int((*value)?), site));
            }
            (Some(Binding::Real(value)), []) => {
                return found(number_place(Number::Real(*value), site));
            }
            (Some(Binding::Value(known)), _) if takes_selectors(&known.ty) => {
                let value = self.enum_value(head, expected, site);
                if value.is_none() {
                    self.note_bound(head);
                }
                return found(value.unwrap_or_else(|| known.compiled(site)).into_place(site));
            }
            (Some(Binding::Received(place)), _) if takes_selectors(&place.ty) => {
                self.note_bound(head);
                self.need(Effect::Read, range)?;
                return found(place.clone());
            }
            (Some(Binding::Argument(argument)), []) => {
                return found(self.argument(word, argument, range, expected)?);
            }
            (Some(Binding::Argument(argument)), _) => {
                let bound = self.quietly(|compiler| compiler.argument(word, argument, range, None));
                if let Some(place) = bound.filter(|place| takes_selectors(&place.ty)) {
                    return found(place);
                }
            }
            (_, []) if matches!(word, "true" | "false") && !head.is_quoted() => {
                return found(
                    Value::of(constant((word == "true").into(), Type::Bool, site)).into_place(site),
                );
            }
            _ => {}
        }
        let name = match self.variable(head, selectors, range)? {
            Ok(variable) => return Some(Ok(variable)),
            Err(name) => name,
        };
        if let (Some(&value), []) = (self.evaluator.parameters.get(word), selectors) {
            self.note_root_parameter(head);
            return found(self.parameter(word, value?, site));
        }
        let qualified = match selectors {
            [Selector::Member(value)] => {
                self.evaluator.named_type(word, scope).flatten().map(|ty| (ty, value))
            }
            _ => None,
        };
        let value = match (
            &qualified,
            selectors,
            self.evaluator.enum_values.get(word).map(Vec::as_slice),
        ) {
            (Some((ty, value)), ..) => {
                self.enum_value(value, Some(ty), site).inspect(|_| self.note_type(head))
            }
            (_, [], _) if let Some(value) = self.enum_value(head, expected, site) => Some(value),
            (_, [], Some([only])) => {
                self.note_member(&only.ty, head);
                Some(only.compiled(site))
            }
            (_, [], Some([first, ..])) => {
                let message =
                    format!("several enums have `{word}`; say which, as in `{}.{word}`", first.ty);
                return self.fail(range, message);
            }
            _ => None,
        };
        Some(value.map(|value| (value.into_place(site), &[][..])).ok_or(name))
    }

    /// `name` means a loop's variable, a local parameter or a value of a local enum.
    fn warn_of_hidden_variable(&mut self, name: &Identifier) {
        let own = self.scope.machine().map(|machine| format!("{machine}.{}", name.text));
        if own.iter().chain([&name.text]).any(|full| self.data.variables.contains_key(full)) {
            let message = format!(
                "here `{}` is a constant, and not the variable of that name; rename one",
                name.text
            );
            self.evaluator.diagnostics.warning(self.text.span_of(&name.range), message);
        }
    }

    fn enum_value(&self, name: &Identifier, ty: Option<&DataType>, site: Site) -> Option<Value> {
        let word = name.text.as_str();
        let DataType::Enum(enumeration) = ty? else { return None };
        // A loop's variable hides an enum's value of its name.
        let is_hidden =
            matches!(self.scope.find(word), Some(Binding::Value(known)) if known.text() != word);
        let mut declared = self.evaluator.enum_values.get(word).into_iter().flatten();
        let known = declared.find(|known| matches!(&known.ty, DataType::Enum(own) if std::sync::Arc::ptr_eq(own, enumeration)));
        let search = || enumeration.values.iter().position(|value| value == word);
        let number = known
            .map(|known| known.leaves[0][0] as usize)
            .or_else(search)
            .filter(|_| !is_hidden)?;
        self.note_member(ty?, name);
        Some(Value { ty: ty?.clone(), leaves: vec![vec![integer(number as Word, site)]] })
    }

    fn parameter(&mut self, name: &str, value: Number, site: Site) -> Place {
        if let Number::Int(value) = value {
            self.note_parameter(name, value, site);
        }
        number_place(value, site)
    }

    fn argument(
        &mut self,
        word: &str,
        argument: &Argument,
        range: &Range,
        expected: Option<&DataType>,
    ) -> Option<Place> {
        let span = self.text.span_of(range);
        self.evaluator.admit_argument(argument)?;
        self.evaluator.charge(1, 0, || span)?;
        let Ok(term) = &argument.value.tree.code else {
            return self
                .fail(range, format!("`{word}` is bound to a guard, which code cannot read"));
        };
        let (text, scope) = (&argument.value.text, &argument.scope);
        let mut inner = Compiler::new(self.data, self.evaluator, text, scope, self.allowed);
        inner.divides_exactly = self.divides_exactly;
        let (place, needs) =
            (inner.place(term, expected).or_else(|| inner.given_up(term)), inner.needs);
        self.need(needs, range).and(place)
    }

    fn unknown<T>(&mut self, name: &ExpandedName, range: &Range) -> Option<T> {
        let variables = self.data.variables.keys().chain(self.data.inputs.keys());
        let variables = variables.map(|full_name| name.shorten(full_name));
        let machine = self.scope.machine().map(|machine| format!("{machine}.")).unwrap_or_default();
        let own =
            self.data.variables.keys().filter_map(|full_name| full_name.strip_prefix(&machine));
        let unqualified = (self.locals.iter().map(|local| &local.0))
            .chain(self.evaluator.parameters.keys())
            .chain(self.evaluator.enum_values.keys())
            .map(String::as_str);
        let known: Vec<&str> =
            variables.chain(own).chain(unqualified).chain(self.scope.words()).collect();
        let is_constant = self.allowed == Effect::Constant;
        let only_data = match self.data.notation {
            Notation::Cxl => {
                "code reads only variables and parameters; a signal is tested in a guard"
            }
            Notation::Csm => {
                "an action reads only variables and parameters; a signal is tested after `when`"
            }
        };
        let stem = name.text.split_once('[').map(|(stem, _)| format!("{stem}["));
        let namesakes: Vec<&str> = known
            .iter()
            .copied()
            .filter(|known| stem.as_ref().is_some_and(|stem| known.starts_with(stem)))
            .collect();
        let what = if is_constant { "parameter" } else { "variable or parameter" };
        self.evaluator.diagnostics.error_with_help(
            self.text.span_of(range),
            format!("unknown {what} `{}`", name.text),
            || match self.allowed {
                _ if let [only] = namesakes[..] => Some(format!(
                    "`{only}` is one variable with an index in its name; an array has a type such as `array[3] of bool`"
                )),
                Effect::Write => {
                    near_miss(&name.text, known).or_else(|| Some(only_data.to_owned()))
                }
                _ => nearest(&name.text, known),
            },
        );
        None
    }

    /// Finds the variable whose name is `head` and some of the selectors, as in `P[2].count`.
    fn variable<'s>(
        &mut self,
        head: &Identifier,
        selectors: &'s [Selector],
        range: &Range,
    ) -> Option<Root<'s>> {
        let bare = Name {
            range: range.clone(),
            head: head.text.clone(),
            is_quoted: false,
            rest: Vec::new(),
        };
        let mut name = self.evaluator.expand_name(&bare, self.text, self.scope)?;
        let owner = self.scope.machine().map(|machine| format!("{machine}."));
        let mut found = None;
        for position in 0..=selectors.len() {
            let (rest, in_machine) =
                (&selectors[position..], owner.iter().map(|owner| format!("{owner}{}", name.text)));
            let CodeTables { variables, inputs, .. } = &*self.data;
            let full = in_machine
                .chain(name.candidates())
                .find(|full| variables.contains_key(full) || inputs.contains_key(full));
            if let Some(full) = &full
                && let Some(mut input) = inputs.get(full).cloned()
            {
                self.note_path(SymbolKind::Variable, full, head, &selectors[..position]);
                let site = self.site(range);
                input.leaves.iter_mut().flatten().for_each(|code| code.site = site);
                self.need(Effect::Read, range)?;
                return Some(Ok((input.into_place(site), rest)));
            }
            let variable = full.and_then(|full| variables.get(&full));
            if variable.is_none() && self.is_invalid(&owner, &name) {
                return None;
            }
            if let Some((id, ty)) = variable {
                found = Some((*id, ty.clone(), rest));
                // A plain variable may share its name with the start of a longer one.
                let is_plain = self.data.extension.variables[*id].leaf_of.is_none();
                if ty.scalar().is_none() && (!is_plain || matches!(rest, [Selector::Index(_)])) {
                    break;
                }
            }
            match rest.first() {
                Some(Selector::Member(member)) => name.text += &format!(".{}", member.text),
                Some(Selector::Index(index)) => match self
                    .operand(index, Type::Int, false)?
                    .constant()
                {
                    Some(at) => name.text += &format!("[{at}]"),
                    None if found.is_some() => break,
                    None => {
                        let message =
                            format!("`{}` is no array, so its index must be a constant", name.text);
                        return self.fail(&index.range, message);
                    }
                },
                _ => break,
            }
        }
        let Some((id, ty, rest)) = found else { return Some(Err(name)) };
        self.note_variable(id, head, &selectors[..selectors.len() - rest.len()]);
        self.need(Effect::Read, range)?;
        Some(Ok((Place::whole(ty, Storage::Variables(id), self.site(range)), rest)))
    }

    /// Whether the declaration of such a variable has an error, which is reported there.
    fn is_invalid(&self, owner: &Option<String>, name: &ExpandedName) -> bool {
        let invalid = &self.data.invalid_variables;
        let in_machine = owner.iter().map(|owner| format!("{owner}{}", name.text));
        !invalid.is_empty()
            && in_machine.chain(name.candidates()).any(|full| invalid.contains(&full))
    }

    fn select(&mut self, place: Place, selector: &Selector) -> Option<Place> {
        match (&place.ty, selector) {
            (DataType::Record(record), Selector::Member(member)) => {
                let field = record.with_first_leaves().find(|field| field.0 == member.text);
                if field.is_none() {
                    self.evaluator.diagnostics.error_with_help(
                        self.text.span_of(&member.range),
                        format!("`{}` has no field `{}`", record.name, member.text),
                        || nearest(&member.text, record.fields.iter().map(|field| &field.0)),
                    );
                }
                field.iter().for_each(|_| self.note_member(&place.ty, member));
                field.map(|(_, ty, first)| place.part(ty.clone(), first))
            }
            (DataType::Array(..) | DataType::Queue(..), Selector::Index(index)) => {
                self.indexed(place, index)
            }
            (ty, Selector::Index(index)) => self.fail(
                &index.range,
                format!("only an array or a queue has an index, and this is of type `{ty}`"),
            ),
            (_, Selector::Member(name) | Selector::Method(name, _)) => Some(
                Value::of(self.query(&place, name, selector.operands())?).into_place(place.site),
            ),
        }
    }

    fn indexed(&mut self, place: Place, index: &CodeTerm) -> Option<Place> {
        let domain = match &place.ty {
            DataType::Array(domain, _) => (**domain).clone(),
            _ => DataType::plain(Type::Int),
        };
        let outer = std::mem::replace(&mut self.divides_exactly, false);
        let compiled = self.with_effect(|compiler| match domain {
            DataType::Enum(_) => compiler.typed(index, &domain)?.leaves.remove(0).pop(),
            _ => compiler.operand(index, Type::Int, false),
        });
        self.divides_exactly = outer;
        let (position, has_effect) = compiled?;
        let site = position.site;
        // The interpreter checks the index of a plain array, and its message names the array.
        let is_checked_anyway = matches!(place.storage, Storage::Variables(id) if self.data.extension.variables[id].leaf_of.is_none());
        let position = match domain.ends() {
            _ if is_checked_anyway => position,
            Some(ends) => self.offset_in(position, ends, Check::ArrayIndex),
            None => {
                self.reusable(&place)?;
                self.afford(1, &place.row)?;
                apply(Op::Below(Check::QueueIndex), position, self.length(&place)?, Type::Int, site)
            }
        };
        let element = element_at(&place, position);
        Some(Place { has_effect: element.has_effect || has_effect, ..element })
    }

    /// Whether interval analysis shows that `code` lies between the two.
    pub fn is_within(&self, code: &Code, [low, high]: [Word; 2]) -> bool {
        let [least, most] = self.data.extension.range(code);
        least >= low as f64 && most <= high as f64
    }

    /// `code - low`, which is a fault unless `code` lies between the two.
    pub fn offset_in(&self, code: Code, [low, high]: [Word; 2], check: Check) -> Code {
        let (is_safe, site) = (self.is_within(&code, [low, high]), code.site);
        let offset = by_number(Op::Subtract, code, low);
        let size = integer(high.saturating_sub(low).saturating_add(1), site);
        if is_safe { offset } else { apply(Op::Below(check), offset, size, Type::Int, site) }
    }

    /// `code`, which is a fault unless it is a value of the scalar type `ty`.
    pub fn in_range(&self, code: Code, ty: &DataType) -> Code {
        match ty.ends().filter(|&ends| !self.is_within(&code, ends)) {
            Some(ends) => by_number(Op::Add, self.offset_in(code, ends, Check::Range), ends[0]),
            None => code,
        }
    }

    /// Fails if finding the place draws or writes, since it is about to be evaluated several times.
    pub fn reusable(&mut self, place: &Place) -> Option<()> {
        self.refuse_effect(place.has_effect, place.site)
    }

    fn slot_of(&self, first: DataVariableId, leaf: usize, position: Code) -> LValue {
        let id = DataVariableId::from_index(first.index() + leaf);
        let slots = self.data.extension.variables[id].slots();
        match position.constant().and_then(|at| slots.clone().nth(usize::try_from(at).ok()?)) {
            Some(slot) => LValue::Slot(id, slot),
            None => LValue::Element(id, Box::new(position)),
        }
    }

    pub fn read(&mut self, place: &Place) -> Option<Value> {
        let (leaves, site) = (place.ty.leaves(), place.site);
        let scalars: usize = leaves.iter().map(|leaf| leaf.scalars).sum();
        let is_once = match &place.storage {
            Storage::Variables(_) => scalars == 1,
            Storage::Locals(stored) | Storage::Computed(stored) => {
                place.row.constant().is_some()
                    && stored.iter().map(Vec::len).sum::<usize>() == scalars
            }
        };
        if !is_once {
            self.reusable(place)?;
        }
        let mut value = Value { ty: place.ty.clone(), leaves: Vec::new() };
        for (number, leaf) in (place.leaf..).zip(&leaves) {
            let mut codes = Vec::new();
            for offset in 0..leaf.scalars {
                let code = match (&place.storage, place.row.constant()) {
                    (Storage::Variables(first), _) => {
                        let slot =
                            self.slot_of(*first, number, position_of(place, leaf.scalars, offset));
                        Code { kind: CodeKind::Read(slot), ty: scalar_type(leaf), site }
                    }
                    (Storage::Locals(stored), Some(row)) => Code {
                        site,
                        ..stored[number][row as usize * leaf.scalars + offset].clone()
                    },
                    (Storage::Computed(stored), Some(row)) => {
                        stored[number][row as usize * leaf.scalars + offset].clone()
                    }
                    (Storage::Locals(stored) | Storage::Computed(stored), None) => {
                        let rows = stored[number].iter().skip(offset).step_by(leaf.scalars);
                        let rows: Vec<Code> = rows.cloned().collect();
                        self.afford(rows.len(), &place.row)?;
                        selected(&place.row, &rows, site)
                    }
                };
                if !is_once {
                    self.afford(1, &code)?;
                }
                codes.push(code);
            }
            value.leaves.push(codes);
        }
        Some(value)
    }

    /// Keeps the value of `code` in a new local, and gives the read of that.
    pub fn held(&mut self, code: Code, actions: &mut Vec<Action>) -> Code {
        if code.constant().is_some() {
            return code;
        }
        let (local, ty, site) = (self.new_local("", code.ty), code.ty, code.site);
        actions.push(Action::Assign(LValue::Local(local), code, site));
        read_local(local, ty, site)
    }

    /// The place that `target` names, if it may be assigned. Its indices are worked out once, and first.
    pub fn assignable(&mut self, target: &CodeTerm, actions: &mut Vec<Action>) -> Option<Place> {
        let place = self.place(target, None).or_else(|| self.given_up(target))?;
        match &place.storage {
            Storage::Computed(scalars) if matches!(scalars[0][0].kind, CodeKind::Input(_)) => {
                return self.fail(&target.range, "an input cannot be assigned");
            }
            Storage::Computed(_) if matches!(&target.form, CodeForm::Name(head, _) if matches!(self.scope.find(&head.text), Some(Binding::Received(_)))) =>
            {
                return self.fail(
                    &target.range,
                    "a received value cannot be changed; copy it to a local or a variable",
                );
            }
            Storage::Computed(_)
                if place.ty.scalar().is_none()
                    || matches!(&target.form, CodeForm::Name(head, _) if self.locals.iter().any(|local| local.0 == head.text)) =>
            {
                return self.fail(&target.range, "this cannot be changed; a function gets only a copy of an array, a queue or a set");
            }
            Storage::Computed(_) => {
                return self.fail(&target.range, "only a variable can be assigned");
            }
            Storage::Locals(_) => {}
            Storage::Variables(id) => {
                self.need(Effect::Write, &target.range)?;
                let variable = &self.data.extension.variables[*id];
                if variable.owner.is_some_and(|owner| Some(owner) != self.machine) {
                    let name =
                        variable.leaf_of.as_ref().map_or(&variable.name, |(whole, _)| &whole.name);
                    let message =
                        format!("`{name}` belongs to a machine, and others may only read it");
                    return self.fail(&target.range, message);
                }
            }
        }
        Some(Place { row: self.held(place.row.clone(), actions), has_effect: false, ..place })
    }

    /// `value` has the type of `place`, whose row reads no variable.
    pub fn write(
        &mut self,
        place: &Place,
        mut value: Value,
        site: Site,
        actions: &mut Vec<Action>,
    ) -> Option<()> {
        if value.scalars().nth(1).is_some() && value.scalars().any(|code| may_read(code, place)) {
            value
                .leaves
                .iter_mut()
                .flatten()
                .for_each(|code| *code = self.held(code.clone(), actions));
        }
        self.write_apart(place, value, site, actions)
    }

    /// As [`Compiler::write`], for a value that does not read the place.
    pub fn write_apart(
        &mut self,
        place: &Place,
        mut value: Value,
        site: Site,
        actions: &mut Vec<Action>,
    ) -> Option<()> {
        let leaves = place.ty.leaves();
        if matches!(place.storage, Storage::Locals(_)) {
            value = self.checked(value, &place.ty);
        }
        for ((number, leaf), codes) in (place.leaf..).zip(&leaves).zip(value.leaves) {
            for (offset, code) in codes.into_iter().enumerate() {
                let assign = |local: &Code, code: Code| match &local.kind {
                    CodeKind::Read(local) => Action::Assign(local.clone(), code, site),
                    _ => unreachable!("the storage of a local holds only reads"),
                };
                match (&place.storage, place.row.constant()) {
                    (Storage::Variables(first), _) => {
                        let slot =
                            self.slot_of(*first, number, position_of(place, leaf.scalars, offset));
                        actions.push(Action::Assign(slot, code, site));
                    }
                    (Storage::Locals(stored) | Storage::Computed(stored), Some(row)) => {
                        actions.push(assign(
                            &stored[number][row as usize * leaf.scalars + offset],
                            code,
                        ));
                    }
                    (Storage::Locals(stored) | Storage::Computed(stored), None) => {
                        let code = self.held(code, actions);
                        self.afford(stored[number].len() / leaf.scalars, &code)?;
                        for (row, local) in
                            (0..).zip(stored[number].iter().skip(offset).step_by(leaf.scalars))
                        {
                            let is_meant =
                                compare(Op::Equal, place.row.clone(), integer(row, site), site);
                            actions.push(Action::If(
                                is_meant,
                                vec![assign(local, code.clone())],
                                Vec::new(),
                            ));
                        }
                    }
                }
            }
        }
        Some(())
    }

    /// `value` with a check of each scalar against its range in `ty`. Only a variable checks itself.
    pub fn checked(&self, mut value: Value, ty: &DataType) -> Value {
        for (leaf, codes) in ty.leaves().iter().zip(&mut value.leaves) {
            if matches!(leaf.ty, DataType::Scalar(Type::Int, _)) {
                *codes = codes.drain(..).map(|code| self.in_range(code, &leaf.ty)).collect();
            }
        }
        value
    }
}

/// The element of an array or a queue, or the bool of a set, at a position that counts from 0.
pub fn element_at(container: &Place, position: Code) -> Place {
    let element = match &container.ty {
        DataType::Array(_, element) => container.part((**element).clone(), 0),
        DataType::Queue(_, element) => container.part((**element).clone(), 1),
        _ => container.part(DataType::BOOL, 0),
    };
    let site = position.site;
    let row = match by_number(Op::Multiply, element.row.clone(), container.ty.capacity() as Word) {
        first if first.constant() == Some(0) => position,
        first => apply(Op::Add, first, position, Type::Int, site),
    };
    Place { row, ..element }
}

fn position_of(place: &Place, scalars: usize, offset: usize) -> Code {
    by_number(Op::Add, by_number(Op::Multiply, place.row.clone(), scalars as Word), offset as Word)
}

fn may_read(code: &Code, place: &Place) -> bool {
    code.parts().any(|part| match (&part.kind, &place.storage) {
        (
            CodeKind::Read(LValue::Slot(id, _) | LValue::Element(id, _)),
            Storage::Variables(first),
        ) => {
            let first = first.index() + place.leaf;
            (first..first + place.ty.leaf_count()).contains(&id.index())
        }
        (CodeKind::Read(LValue::Local(_)), Storage::Locals(_)) | (CodeKind::Call(..), _) => true,
        _ => false,
    })
}
