//! Compiles statements.

use super::code::Compiler;
use super::containers::checks_a_queue_index;
use super::folding::{
    any, apply, compare, constant, integer, negated, read_local, selected, to_truth,
};
use super::types::scalars_of;
use super::value::{Place, Storage, Value, scalar_type};
use crate::lang::syntax::Range;
use crate::lang::syntax::code::{Case, CodeForm, CodeTerm, Identifier, Statement, TypeAst};
use crate::model::code::{Action, Check, Code, CodeKind, LValue, Op, Type};
use crate::model::data_type::DataType;

/// An index into a local array becomes a search through all its elements.
const MOST_LOCAL_SCALARS: usize = 4096;

/// How the function that is being compiled gives its result.
pub struct FunctionResult {
    pub ty: DataType,
    pub local: usize,
    /// Where the type has several scalars: a hidden parameter, which says the one to return.
    pub wanted_scalar: Option<Code>,
}

/// What stands around a statement.
#[derive(Clone, Copy, Default)]
pub struct StatementContext<'r> {
    is_loop: bool,
    /// In a `switch` that has become a loop: the local that a `continue` sets before it leaves that.
    continues: Option<usize>,
    result: Option<&'r FunctionResult>,
}

impl<'r> StatementContext<'r> {
    pub fn in_function(result: Option<&'r FunctionResult>) -> Self {
        StatementContext { result, ..StatementContext::default() }
    }
}

/// Whether a `break` in `statements` leaves the loop or the `switch` around them.
pub fn breaks(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| match statement {
        Statement::Block(inner) => breaks(inner),
        Statement::If(_, then, otherwise) => breaks(then) || breaks(otherwise),
        _ => matches!(statement, Statement::Break(_)),
    })
}

/// The body of a case without its last `break`, if it has no other and does not fall through.
fn as_branch(body: &[Statement], is_last: bool) -> Option<&[Statement]> {
    let branch = match body {
        [Statement::Block(inner)] => return as_branch(inner, is_last),
        [branch @ .., Statement::Break(_)] => branch,
        [.., Statement::Return(..) | Statement::Continue(_)] => body,
        _ => is_last.then_some(body)?,
    };
    (!breaks(branch)).then_some(branch)
}

impl Compiler<'_> {
    pub fn new_local(&mut self, name: &str, ty: Type) -> usize {
        self.data.extension.locals.push((name.to_owned(), ty));
        self.data.extension.locals.len() - 1
    }

    /// Brings a new local of any type into scope. It must be written before it is read.
    pub fn declare_local(&mut self, name: &Identifier, ty: DataType) -> Option<Place> {
        let site = self.site(&name.range);
        if scalars_of(&ty) > MOST_LOCAL_SCALARS {
            return self
                .fail(&name.range, format!("a local holds at most {MOST_LOCAL_SCALARS} numbers"));
        }
        let mut leaves = Vec::new();
        for (number, leaf) in ty.leaves().iter().enumerate() {
            let read = |position: usize| {
                let name = name.text.clone() + &ty.scalar_path(number, position);
                read_local(self.new_local(&name, scalar_type(leaf)), scalar_type(leaf), site)
            };
            leaves.push((0..leaf.scalars).map(read).collect());
        }
        let place = Place::whole(ty, Storage::Locals(leaves.into()), site);
        self.locals.push((name.text.clone(), place.clone()));
        Some(place)
    }

    pub fn block(
        &mut self,
        statements: &[Statement],
        within: StatementContext<'_>,
    ) -> Option<Vec<Action>> {
        let (outer, mut actions, mut is_right) = (self.locals.len(), Vec::new(), true);
        for statement in statements {
            is_right &=
                crate::base::limits::deeper(|| self.statement(statement, within, &mut actions))
                    .is_some();
        }
        self.locals.truncate(outer);
        is_right.then_some(actions)
    }

    fn statement(
        &mut self,
        statement: &Statement,
        within: StatementContext<'_>,
        actions: &mut Vec<Action>,
    ) -> Option<()> {
        match statement {
            Statement::Block(inner) => actions.extend(self.block(inner, within)?),
            Statement::Assign { target, operator, value } => {
                self.assignment(target, operator.as_deref(), value, actions)?
            }
            Statement::Local { ty, name, value } => {
                self.local(ty, name, value.as_ref(), actions)?
            }
            Statement::Call(call) => {
                self.call_statement(call, actions).or_else(|| self.given_up(call))?
            }
            Statement::If(test, then, otherwise) => {
                let (test, then, otherwise) =
                    (self.condition(test), self.block(then, within), self.block(otherwise, within));
                actions.push(Action::If(to_truth(test?), then?, otherwise?));
            }
            Statement::Loop { range, test, body, step } => {
                let site = self.site(range);
                let test = test
                    .as_ref()
                    .map_or(Some(constant(1, Type::Bool, site)), |test| self.condition(test));
                let inside = StatementContext { is_loop: true, continues: None, ..within };
                let (body, step) = (self.block(body, inside), self.block(step, within));
                actions.push(Action::Loop {
                    test: to_truth(test?),
                    body: body?,
                    step: step?,
                    site,
                });
            }
            Statement::Switch(selector, cases) => self.switch(selector, cases, within, actions)?,
            Statement::Break(_) if within.is_loop || within.continues.is_some() => {
                actions.push(Action::Break)
            }
            Statement::Continue(range) if within.is_loop => {
                actions.extend(self.continuation(within, range))
            }
            Statement::Break(range) | Statement::Continue(range) => {
                return self.fail(range, "this belongs in a loop");
            }
            Statement::Return(range, value) => {
                match (value, within.result) {
                    (Some(value), Some(result)) => self.result(value, result, range, actions)?,
                    (None, None) => {}
                    (Some(_), None) => {
                        return self.fail(
                            range,
                            "only a function with a type other than `void` returns a value",
                        );
                    }
                    (None, Some(_)) => return self.fail(range, "this needs a value to return"),
                }
                actions.push(Action::Return);
            }
        }
        Some(())
    }

    fn continuation(&self, within: StatementContext<'_>, range: &Range) -> Vec<Action> {
        let site = self.site(range);
        match within.continues {
            Some(flag) => vec![
                Action::Assign(LValue::Local(flag), constant(1, Type::Bool, site), site),
                Action::Break,
            ],
            None => vec![Action::Continue],
        }
    }

    fn result(
        &mut self,
        value: &CodeTerm,
        result: &FunctionResult,
        range: &Range,
        actions: &mut Vec<Action>,
    ) -> Option<()> {
        let (value, site) = (self.typed(value, &result.ty)?, self.site(range));
        let mut scalars: Vec<Code> = self.checked(value, &result.ty).leaves.concat();
        let code = match &result.wanted_scalar {
            Some(wanted) => {
                // A scalar that is not wanted may be a fault all the same.
                let may_fail = |code: &&Code| {
                    !matches!(
                        code.kind,
                        CodeKind::Constant(_) | CodeKind::Read(LValue::Local(_) | LValue::Slot(..))
                    )
                };
                actions.extend(scalars.iter().filter(may_fail).cloned().map(Action::Evaluate));
                Code { ty: Type::Int, ..selected(wanted, &scalars, site) }
            }
            None => scalars.pop()?,
        };
        actions.push(Action::Assign(LValue::Local(result.local), code, site));
        Some(())
    }

    fn call_statement(&mut self, call: &CodeTerm, actions: &mut Vec<Action>) -> Option<()> {
        let site = self.site(&call.range);
        match &call.form {
            CodeForm::Call(name, arguments)
                if let Some(function) = self.data.functions.find(&name.text, self.scope) =>
            {
                self.note_function(name);
                let mut value = self.call_function(function, arguments, &call.range, false)?;
                actions.push(Action::Evaluate(value.leaves[0].remove(0)));
            }
            CodeForm::Call(name, arguments) if name.text == "assert" => {
                let [condition] = &arguments[..] else {
                    return self.fail(&call.range, "`assert` takes one condition");
                };
                let holds = to_truth(self.condition(condition)?);
                let check =
                    apply(Op::Below(Check::Assertion), integer(0, site), holds, Type::Int, site);
                actions.extend(check.constant().is_none().then_some(Action::Evaluate(check)));
            }
            _ => match self.as_method_call(call).filter(|method| method.changes_container()) {
                Some(method) => _ = self.change(&method, false, actions)?,
                None => {
                    return self
                        .value(call, None)
                        .and_then(|_| self.fail(&call.range, "the result of this is not used"));
                }
            },
        }
        Some(())
    }

    /// The right side of an assignment, which alone among expressions may be a `pop`.
    pub fn assigned(
        &mut self,
        term: &CodeTerm,
        ty: Option<&DataType>,
        actions: &mut Vec<Action>,
    ) -> Option<Value> {
        match self.as_method_call(term).filter(|method| method.name.text == "pop") {
            Some(method) => self.change(&method, true, actions)?,
            None => self.value(term, ty),
        }
    }

    fn local(
        &mut self,
        ty: &TypeAst,
        name: &Identifier,
        value: Option<&CodeTerm>,
        actions: &mut Vec<Action>,
    ) -> Option<()> {
        let (ty, site) = (self.data_type(ty), self.site(&name.range));
        let value = value.zip(ty.as_ref()).map(|(term, ty)| {
            let value = self.assigned(term, Some(ty), actions)?;
            self.coerced(value, ty, &term.range)
        });
        self.note_new_local(name, ty.as_ref());
        let place = self.declare_local(name, ty.clone().unwrap_or(DataType::plain(Type::Int)))?;
        let value = value.unwrap_or_else(|| Some(Value::default_of(&ty?, site)))?;
        self.write_apart(&place, value, site, actions)
    }

    fn assignment(
        &mut self,
        target: &CodeTerm,
        operator: Option<&str>,
        term: &CodeTerm,
        actions: &mut Vec<Action>,
    ) -> Option<()> {
        let site = self.site(&(target.range.start..term.range.end));
        let earlier = actions.len();
        let place = self.assignable(target, actions);
        let is_in_a_queue = checks_a_queue_index(&actions[earlier..]);
        if place.is_none() && matches!(term.form, CodeForm::List(_) | CodeForm::Record(None, _)) {
            return None;
        }
        let value = self.keeping_places(is_in_a_queue, &term.range, |compiler| {
            compiler.assigned(term, place.as_ref().map(|place| &place.ty), actions)
        });
        let (place, mut value) = (place?, value?);
        if let Some(sign) = operator {
            let old = self.read(&place)?;
            let operands = vec![self.scalar(old, &target.range)?, self.scalar(value, &term.range)?];
            value = Value::of(self.operator(sign, operands, site)?);
        }
        let value = self.coerced(value, &place.ty, &term.range)?;
        self.write(&place, value, site, actions)
    }

    /// Without a fall through, each case becomes an `if`. Any other becomes a loop that runs
    /// once, so that `break` leaves it.
    fn switch(
        &mut self,
        selector: &CodeTerm,
        cases: &[Case],
        within: StatementContext<'_>,
        actions: &mut Vec<Action>,
    ) -> Option<()> {
        let (value, site) = (self.value(selector, None)?, self.site(&selector.range));
        let (ty, code) = (value.ty.clone(), self.scalar(value, &selector.range)?);
        let code = self.converted(code, Type::Int)?;
        let code = self.held(code, actions);
        let earlier = cases.iter().rev().skip(1).flat_map(|case| &case.body);
        for statement in earlier {
            if let Statement::Local { name, .. } = statement {
                return self
                    .fail(&name.range, "a local of a `case` needs braces around its statements");
            }
        }
        let tests = self.case_tests(&code, &ty, cases);
        let branches =
            cases.iter().enumerate().map(|(at, case)| as_branch(&case.body, at + 1 == cases.len()));
        if let Some(branches) = branches.collect::<Option<Vec<_>>>() {
            let bodies: Vec<_> =
                branches.into_iter().map(|branch| self.block(branch, within)).collect();
            for (test, body) in tests?.into_iter().zip(bodies) {
                actions.push(Action::If(test, body?, Vec::new()));
            }
            return Some(());
        }
        let [entered, continues] =
            ["entered", "continues"].map(|name| self.new_local(name, Type::Bool));
        let set = |flag: usize, value: bool| {
            Action::Assign(LValue::Local(flag), constant(value.into(), Type::Bool, site), site)
        };
        let inside = StatementContext { continues: Some(continues), ..within };
        let bodies: Vec<_> = cases.iter().map(|case| self.block(&case.body, inside)).collect();
        let mut body = Vec::new();
        for (test, statements) in tests?.into_iter().zip(bodies) {
            let runs = any(vec![read_local(entered, Type::Bool, site), test], site);
            body.push(Action::If(
                runs,
                [vec![set(entered, true)], statements?].concat(),
                Vec::new(),
            ));
        }
        body.push(Action::Break);
        let once =
            Action::Loop { test: constant(1, Type::Bool, site), body, step: Vec::new(), site };
        actions.extend([set(entered, false), set(continues, false), once]);
        if within.is_loop {
            let continuation = self.continuation(within, &selector.range);
            actions.push(Action::If(
                read_local(continues, Type::Bool, site),
                continuation,
                Vec::new(),
            ));
        }
        Some(())
    }

    /// By case, the condition that the `switch` starts there. Exactly one holds, or none.
    fn case_tests(&mut self, selector: &Code, ty: &DataType, cases: &[Case]) -> Option<Vec<Code>> {
        let (site, mut seen, mut tests) =
            (selector.site, rustc_hash::FxHashSet::default(), Vec::new());
        let ty =
            if matches!(ty, DataType::Enum(_)) { ty.clone() } else { DataType::plain(Type::Int) };
        for case in cases {
            let mut matches = Vec::new();
            for label in &case.labels {
                let value = self.typed(label, &ty)?.leaves.remove(0).remove(0);
                match value.constant() {
                    None => return self.fail(&label.range, "a `case` needs a constant"),
                    Some(known) if !seen.insert(known) => {
                        return self.fail(&label.range, "an earlier `case` has this value");
                    }
                    Some(_) => matches.push(compare(Op::Equal, selector.clone(), value, site)),
                }
            }
            tests.push(any(matches, site));
        }
        let mut defaults =
            cases.iter().enumerate().filter_map(|(at, case)| Some((at, case.default.as_ref()?)));
        if let Some((at, _)) = defaults.next() {
            tests.remove(at);
            tests.insert(at, negated(any(tests.clone(), site)));
        }
        match defaults.next() {
            Some((_, second)) => self.fail(second, "a `switch` has only one `default`"),
            None => Some(tests),
        }
    }
}
