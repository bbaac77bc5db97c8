//! Compiles statements, and each function when it is first called.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::code::{CodeTables, Compiler, Effect, constant, to_truth};
use super::items::WithText;
use super::scope::{ConstantEvaluator, Scope};
use crate::lang::syntax::Range;
use crate::lang::syntax::code::{CodeForm, CodeTerm, Definition, Statement};
use crate::model::MachineId;
use crate::model::code::{Action, Code, CodeKind, Function, LValue, Type};

/// Limits on the depth and the size of the call tree of one call, with each loop counted once.
const MOST_CALL_DEPTH: usize = 100;
const MOST_CALLS: usize = 1_000_000;

#[derive(Clone, Copy)]
enum CompileState {
    Waiting,
    Compiling,
    Failed,
    Done(Effect, CallCost),
}

/// The size and depth of a function's call tree, the function itself included.
#[derive(Clone, Copy, Default)]
struct CallCost {
    count: usize,
    depth: usize,
}

struct DeclaredFunction {
    /// All the definitions in its `<function>` element. This one is at `position`.
    written: Rc<WithText<Vec<Definition>>>,
    position: usize,
    scope: Scope,
    machine: Option<MachineId>,
    progress: CompileState,
}

#[derive(Default)]
pub struct Functions {
    entries: Vec<DeclaredFunction>,
    by_name: BTreeMap<String, usize>,
    /// The stack of functions being compiled, each with the cost of the calls met so far.
    open: Vec<CallCost>,
}

impl Functions {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.written.tree[entry.position].name.as_str())
    }

    pub fn find(&self, name: &str, scope: &Scope) -> Option<usize> {
        scope
            .prefixes_for_code()
            .find_map(|prefix| self.by_name.get(&format!("{prefix}{name}")).copied())
    }
}

impl CodeTables {
    pub fn declare_functions(
        &mut self,
        evaluator: &mut ConstantEvaluator,
        written: &Rc<WithText<Vec<Definition>>>,
        scope: &Scope,
        machine: Option<MachineId>,
    ) {
        for (position, Definition { name, range, .. }) in written.tree.iter().enumerate() {
            let full = format!("{}{name}", scope.prefixes_for_code().next().unwrap_or_default());
            if self.functions.by_name.insert(full, self.functions.entries.len()).is_some() {
                evaluator.diagnostics.error(
                    written.text.span_of(range),
                    format!("the function `{name}` is declared twice"),
                );
            }
            self.functions.entries.push(DeclaredFunction {
                written: written.clone(),
                position,
                scope: scope.clone(),
                machine,
                progress: CompileState::Waiting,
            });
            self.extension.functions.push(Function::default());
        }
    }

    /// Compiles the functions that nothing has called yet, so that their errors are reported too.
    pub fn compile_functions(&mut self, evaluator: &mut ConstantEvaluator) {
        (0..self.functions.entries.len())
            .for_each(|function| _ = self.compile(evaluator, function));
    }

    fn compile(&mut self, evaluator: &mut ConstantEvaluator, function: usize) -> CompileState {
        let entry = &mut self.functions.entries[function];
        if !matches!(entry.progress, CompileState::Waiting) {
            return entry.progress;
        }
        entry.progress = CompileState::Compiling;
        let (written, scope, machine) = (entry.written.clone(), entry.scope.clone(), entry.machine);
        let Definition { name, range, returns, parameters, body } = &written.tree[entry.position];
        self.functions.open.push(CallCost { count: 1, depth: 1 });
        let mut compiler = Compiler {
            machine,
            ..Compiler::new(self, evaluator, &written.text, &scope, Effect::Write)
        };
        let parameters = parameters.iter().map(|(name, ty)| compiler.local(name, *ty)).collect();
        let result = compiler.local("", returns.unwrap_or(Type::Int));
        let mut actions = compiler
            .block(body, StatementContext { is_loop: false, result: Some((result, *returns)) });
        if returns.is_some() && !always_returns(body) {
            actions = compiler.fail(range, format!("`{name}` can end without a `return`"));
        }
        let (needs, calls) = (compiler.needs, self.functions.open.pop().unwrap_or_default());
        let progress =
            actions.as_ref().map_or(CompileState::Failed, |_| CompileState::Done(needs, calls));
        self.extension.functions[function] = Function {
            name: name.clone(),
            returns: *returns,
            parameters,
            result,
            body: actions.unwrap_or_default(),
        };
        self.functions.entries[function].progress = progress;
        progress
    }
}

fn always_returns(statements: &[Statement]) -> bool {
    fn breaks(statements: &[Statement]) -> bool {
        statements.iter().any(|statement| match statement {
            Statement::Block(inner) => breaks(inner),
            Statement::If(_, then, otherwise) => breaks(then) || breaks(otherwise),
            _ => matches!(statement, Statement::Break(_)),
        })
    }
    let is_true = |test: &CodeTerm| {
        matches!(&test.form, CodeForm::Name(word, _) if word == "true")
            || matches!(test.form, CodeForm::Number(crate::lang::syntax::code::Number::Int(1)))
    };
    statements.iter().any(|statement| match statement {
        Statement::Block(inner) => always_returns(inner),
        Statement::If(_, then, otherwise) => always_returns(then) && always_returns(otherwise),
        Statement::Loop { test, body, .. } => test.as_ref().is_none_or(is_true) && !breaks(body),
        _ => matches!(statement, Statement::Return(..)),
    })
}

/// What stands around a statement.
#[derive(Clone, Copy, Default)]
pub struct StatementContext {
    is_loop: bool,
    /// In a function: the local for its result, and its type.
    result: Option<(usize, Option<Type>)>,
}

impl Compiler<'_> {
    fn local(&mut self, name: &str, ty: Type) -> usize {
        let number = self.data.extension.locals.len();
        self.data.extension.locals.push((name.to_owned(), ty));
        self.locals.push((name.to_owned(), number, ty));
        number
    }

    pub fn call_function(
        &mut self,
        function: usize,
        arguments: &[CodeTerm],
        range: &Range,
        needs_value: bool,
    ) -> Option<Code> {
        let entry = &self.data.functions.entries[function];
        let written = entry.written.clone();
        let Definition { name, returns, parameters, .. } = &written.tree[entry.position];
        let too_deep = || format!("calls are nested more than {MOST_CALL_DEPTH} deep");
        if arguments.len() != parameters.len() {
            return self.fail(
                range,
                format!("`{name}` takes {} arguments, not {}", parameters.len(), arguments.len()),
            );
        } else if needs_value && returns.is_none() {
            return self.fail(range, format!("`{name}` returns nothing"));
        } else if self.data.functions.open.len() >= MOST_CALL_DEPTH {
            return self.fail(range, too_deep());
        }
        let (needs, calls) = match self.data.compile(self.evaluator, function) {
            CompileState::Done(_, calls) if calls.depth > MOST_CALL_DEPTH => {
                return self.fail(range, too_deep());
            }
            CompileState::Done(_, calls) if calls.count > MOST_CALLS => {
                return self.fail(range, format!("this comes to more than {MOST_CALLS} calls"));
            }
            CompileState::Done(needs, calls) => (needs, calls),
            CompileState::Compiling => {
                return self.fail(range, format!("`{name}` calls itself; write a loop"));
            }
            _ => return None,
        };
        if let Some(caller) = self.data.functions.open.last_mut() {
            *caller = CallCost {
                count: caller.count + calls.count,
                depth: caller.depth.max(calls.depth + 1),
            };
        }
        self.need(needs, range)?;
        let exact = self.divides_exactly;
        let argument = |(argument, (_, ty)): (&CodeTerm, &(String, Type))| {
            self.operand(argument, *ty, exact && *ty == Type::Real)
        };
        let arguments = arguments.iter().zip(parameters).map(argument).collect::<Option<_>>()?;
        Some(Code {
            kind: CodeKind::Call(function, arguments),
            ty: returns.unwrap_or(Type::Int),
            site: self.site(range),
        })
    }

    pub fn block(
        &mut self,
        statements: &[Statement],
        within: StatementContext,
    ) -> Option<Vec<Action>> {
        let outer = self.locals.len();
        let compiled: Vec<_> = statements
            .iter()
            .map(|statement| crate::base::limits::deeper(|| self.statement(statement, within)))
            .collect();
        self.locals.truncate(outer);
        Some(compiled.into_iter().collect::<Option<Vec<_>>>()?.concat())
    }

    fn statement(
        &mut self,
        statement: &Statement,
        within: StatementContext,
    ) -> Option<Vec<Action>> {
        Some(vec![match statement {
            Statement::Block(inner) => return self.block(inner, within),
            Statement::Assign { target, operator, value } => {
                return self.assignment(target, operator.as_deref(), value);
            }
            Statement::Local { range, ty: None, .. } => {
                return self.fail(range, "a local cannot be `void`");
            }
            Statement::Local { range, ty: Some(ty), name, value } => {
                let site = self.site(range);
                let value = value
                    .as_ref()
                    .map_or(Some(constant(0, *ty, site)), |value| self.operand(value, *ty, false));
                Action::Assign(LValue::Local(self.local(name, *ty)), value?, site)
            }
            Statement::Call(CodeTerm { range, form: CodeForm::Call(name, arguments) })
                if let Some(function) = self.data.functions.find(name, self.scope) =>
            {
                Action::Evaluate(self.call_function(function, arguments, range, false)?)
            }
            Statement::Call(call) => {
                return self
                    .term(call)
                    .and_then(|_| self.fail(&call.range, "the result of this is not used"));
            }
            Statement::If(test, then, otherwise) => {
                let (test, then, otherwise) =
                    (self.term(test), self.block(then, within), self.block(otherwise, within));
                Action::If(to_truth(test?), then?, otherwise?)
            }
            Statement::Loop { range, test, body, step } => {
                let site = self.site(range);
                let test = test
                    .as_ref()
                    .map_or(Some(constant(1, Type::Bool, site)), |test| self.term(test));
                let (body, step) = (
                    self.block(body, StatementContext { is_loop: true, ..within }),
                    self.block(step, within),
                );
                Action::Loop { test: to_truth(test?), body: body?, step: step?, site }
            }
            Statement::Break(range) | Statement::Continue(range) if !within.is_loop => {
                return self.fail(range, "this belongs in a loop");
            }
            Statement::Break(_) => Action::Break,
            Statement::Continue(_) => Action::Continue,
            Statement::Return(range, value) => match (value, within.result) {
                (Some(value), Some((result, Some(ty)))) => {
                    let value = self.operand(value, ty, false)?;
                    return Some(vec![
                        Action::Assign(LValue::Local(result), value, self.site(range)),
                        Action::Return,
                    ]);
                }
                (None, None | Some((_, None))) => Action::Return,
                (Some(_), _) => {
                    return self.fail(
                        range,
                        "nothing is returned here; a function says what it `returns`",
                    );
                }
                (None, _) => return self.fail(range, "this needs a value to return"),
            },
        }])
    }

    fn assignment(
        &mut self,
        target: &CodeTerm,
        operator: Option<&str>,
        value: &CodeTerm,
    ) -> Option<Vec<Action>> {
        let (old, new, site) = (
            self.term(target),
            self.term(value),
            self.site(&(target.range.start..value.range.end)),
        );
        let (Code { kind: CodeKind::Read(mut place), ty, .. }, mut actions) = (old?, Vec::new())
        else {
            return self.fail(&target.range, "only a variable can be assigned");
        };
        if let LValue::Slot(id, _) | LValue::Element(id, _) = place {
            self.need(Effect::Write, &target.range)?;
            let variable = &self.data.extension.variables[id];
            if variable.owner.is_some_and(|owner| Some(owner) != self.machine) {
                let message = format!(
                    "`{}` belongs to a machine, and others may only read it",
                    variable.name
                );
                return self.fail(&target.range, message);
            }
        }
        // The index is worked out once, and first.
        if let LValue::Element(_, index) = &mut place {
            let held = LValue::Local(self.local("", Type::Int));
            let read = Code { kind: CodeKind::Read(held.clone()), ty: Type::Int, site: index.site };
            actions.push(Action::Assign(held, std::mem::replace(index, read), site));
        }
        let old = Code { kind: CodeKind::Read(place.clone()), ty, site };
        let new = match operator {
            Some(sign) => self.operator(sign, vec![old, new?], site)?,
            None => new?,
        };
        actions.push(Action::Assign(place, self.converted(new, ty)?, site));
        Some(actions)
    }
}
