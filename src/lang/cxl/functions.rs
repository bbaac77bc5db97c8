//! Compiles each function when it is first called, and its calls.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::code::{CodeTables, Compiler, Effect};
use super::folding::{integer, read_local};
use super::items::WithText;
use super::scope::{ConstantEvaluator, Scope};
use super::statements::{FunctionResult, StatementContext, breaks};
use super::value::{Storage, Value, scalar_type};
use crate::base::Span;
use crate::lang::symbols::{SymbolKind, without_indices};
use crate::lang::syntax::Range;
use crate::lang::syntax::code::{CodeForm, CodeTerm, Definition, Number, Statement};
use crate::model::MachineId;
use crate::model::code::{Code, CodeKind, Function, Type};
use crate::model::data_type::DataType;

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
    /// Known once it is compiled.
    signature: Rc<Signature>,
}

#[derive(Default)]
struct Signature {
    parameters: Vec<DataType>,
    returns: Option<DataType>,
}

impl Signature {
    /// Such as `(n: int): bool`.
    fn text(&self, definition: &Definition) -> String {
        let parameters = definition.parameters.iter().zip(&self.parameters);
        let parameters: Vec<String> =
            parameters.map(|((name, _), ty)| format!("{}: {ty}", name.text)).collect();
        let returns = self.returns.as_ref().map(|ty| format!(": {ty}")).unwrap_or_default();
        format!("({}){returns}", parameters.join(", "))
    }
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
        self.entries.iter().map(|entry| entry.written.tree[entry.position].name.text.as_str())
    }

    pub fn name_span(&self, function: usize) -> Span {
        let DeclaredFunction { written, position, .. } = &self.entries[function];
        written.text.span_of(&written.tree[*position].name.range)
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
        for (position, definition) in written.tree.iter().enumerate() {
            let (name, range) = (&definition.name.text, &definition.name.range);
            let full = format!("{}{name}", scope.prefixes_for_code().next().unwrap_or_default());
            evaluator.record(|symbols| {
                let span = written.text.span_of(range);
                symbols.define(SymbolKind::Function, span, name);
                symbols.mention(SymbolKind::Function, without_indices(&full), span, name);
            });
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
                signature: Rc::default(),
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
        let entry_position = entry.position;
        let (written, scope, machine) = (entry.written.clone(), entry.scope.clone(), entry.machine);
        self.functions.open.push(CallCost { count: 1, depth: 1 });
        let mut compiler = Compiler {
            machine,
            ..Compiler::new(self, evaluator, &written.text, &scope, Effect::Write)
        };
        let compiled = compiler.definition(function, &written.tree[entry_position]);
        let (needs, calls) = (compiler.needs, self.functions.open.pop().unwrap_or_default());
        let span = self.functions.name_span(function);
        let entry = &mut self.functions.entries[function];
        entry.progress = CompileState::Failed;
        if let Some((compiled, signature)) = compiled {
            evaluator.record(|symbols| {
                if let Some(definition) = symbols.definition(span) {
                    definition
                        .signature
                        .get_or_insert_with(|| signature.text(&written.tree[entry_position]));
                }
            });
            (entry.progress, entry.signature) =
                (CompileState::Done(needs, calls), Rc::new(signature));
            self.extension.functions[function] = compiled;
        }
        entry.progress
    }
}

fn always_returns(statements: &[Statement]) -> bool {
    let is_true = |test: &CodeTerm| {
        matches!(&test.form, CodeForm::Name(word, _) if word.text == "true")
            || matches!(test.form, CodeForm::Number(Number::Int(1)))
    };
    statements.iter().any(|statement| match statement {
        Statement::Block(inner) => always_returns(inner),
        Statement::If(_, then, otherwise) => always_returns(then) && always_returns(otherwise),
        Statement::Loop { test, body, .. } => test.as_ref().is_none_or(is_true) && !breaks(body),
        Statement::Switch(_, cases) => {
            cases.iter().any(|case| case.default.is_some())
                && !cases.iter().any(|case| breaks(&case.body))
                && cases.last().is_some_and(|last| always_returns(&last.body))
        }
        _ => matches!(statement, Statement::Return(..)),
    })
}

impl Compiler<'_> {
    /// A function whose result has several scalars is called once for each.
    fn definition(
        &mut self,
        function: usize,
        definition: &Definition,
    ) -> Option<(Function, Signature)> {
        let Definition { is_external, name, returns, parameters, body } = definition;
        let (site, mut signature) = (self.site(&name.range), Signature::default());
        let first_local = self.data.extension.locals.len();
        for (name, ty) in parameters {
            let ty =
                ty.as_ref().map_or(Some(DataType::plain(Type::Int)), |ty| self.data_type(ty))?;
            self.note_new_local(name, Some(&ty));
            let mut place = self.declare_local(name, ty.clone())?;
            // In C a change to such a parameter would reach the caller.
            if let (
                Storage::Locals(scalars),
                DataType::Array(..) | DataType::Queue(..) | DataType::Set(_),
            ) = (&place.storage, &ty)
            {
                place.storage = Storage::Computed(scalars.clone());
                self.locals.push((name.text.clone(), place));
            }
            signature.parameters.push(ty);
        }
        signature.returns = match returns {
            Some(ty) => Some(self.data_type(ty)?),
            None => None,
        };
        let is_compound = signature.returns.as_ref().is_some_and(|ty| ty.scalar().is_none());
        let wanted_scalar =
            is_compound.then(|| read_local(self.new_local("part", Type::Int), Type::Int, site));
        let parameters = Vec::from_iter(first_local..self.data.extension.locals.len());
        let returned =
            signature.returns.as_ref().map(|ty| ty.scalar().map_or(Type::Int, |(ty, _)| ty));
        let local = self.new_local("", returned.unwrap_or(Type::Int));
        if *is_external {
            self.declare_external(
                function,
                definition,
                &signature.parameters,
                signature.returns.as_ref(),
            )?;
            if returns.is_some() {
                let body = self.sensor_body(function, &parameters, local, site)?;
                return Some((
                    Function {
                        name: name.text.clone(),
                        returns: returned,
                        parameters,
                        result: local,
                        body,
                    },
                    signature,
                ));
            }
        }
        let result =
            signature.returns.clone().map(|ty| FunctionResult { ty, local, wanted_scalar });
        let actions = self.block(body, StatementContext::in_function(result.as_ref()));
        let has_reals = || {
            signature
                .returns
                .iter()
                .flat_map(DataType::leaves)
                .any(|leaf| scalar_type(&leaf) == Type::Real)
        };
        if returns.is_some() && !always_returns(body) {
            let has_switch =
                body.iter().any(|statement| matches!(statement, Statement::Switch(..)));
            let help =
                || has_switch.then(|| "a `switch` that returns needs a `default`".to_owned());
            let message = format!("`{}` can end without a `return`", name.text);
            self.evaluator.diagnostics.error_with_help(
                self.text.span_of(&name.range),
                message,
                help,
            );
            return None;
        } else if is_compound && (self.needs > Effect::Read || has_reals()) {
            let message = "a function that returns a record, an array, a queue or a set may not draw, write a variable or return a real in it";
            return self.fail(&name.range, message);
        }
        let function = Function {
            name: name.text.clone(),
            returns: returned,
            parameters,
            result: local,
            body: actions?,
        };
        Some((function, signature))
    }

    pub fn call_function(
        &mut self,
        function: usize,
        arguments: &[CodeTerm],
        range: &Range,
        needs_value: bool,
    ) -> Option<Value> {
        let entry = &self.data.functions.entries[function];
        let written = entry.written.clone();
        let Definition { name, returns, parameters, .. } = &written.tree[entry.position];
        let name = &name.text;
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
        let signature = self.data.functions.entries[function].signature.clone();
        let ty = signature.returns.clone().unwrap_or(DataType::plain(Type::Int));
        let (leaves, site) = (ty.leaves(), self.site(range));
        let scalars: usize = leaves.iter().map(|leaf| leaf.scalars).sum();
        if let Some(caller) = self.data.functions.open.last_mut() {
            *caller = CallCost {
                count: caller.count.saturating_add(calls.count * scalars),
                depth: caller.depth.max(calls.depth + 1),
            };
        }
        self.need(needs, range)?;
        let (arguments, has_effect) =
            self.with_effect(|compiler| compiler.arguments(arguments, &signature.parameters))?;
        let call = |arguments: Vec<Code>, ty: Type| Code {
            kind: CodeKind::Call(function, arguments),
            ty,
            site,
        };
        if let Some((scalar, _)) = ty.scalar() {
            let code =
                self.sensed(function, &arguments, site).unwrap_or_else(|| call(arguments, scalar));
            return Some(Value { ty, leaves: vec![vec![code]] });
        }
        self.refuse_effect(has_effect, site)?;
        arguments.iter().try_for_each(|argument| self.afford(scalars, argument))?;
        let (mut value, mut wanted) = (Value { ty, leaves: Vec::new() }, 0..);
        for leaf in &leaves {
            let calls = wanted
                .by_ref()
                .take(leaf.scalars)
                .map(|at| call([&arguments[..], &[integer(at, site)]].concat(), Type::Int));
            value.leaves.push(
                calls.map(|call| self.converted(call, scalar_type(leaf))).collect::<Option<_>>()?,
            );
        }
        Some(value)
    }

    /// The scalars of all arguments.
    fn arguments(&mut self, arguments: &[CodeTerm], types: &[DataType]) -> Option<Vec<Code>> {
        let (exact, mut scalars) = (self.divides_exactly, Vec::new());
        for (argument, ty) in arguments.iter().zip(types) {
            self.divides_exactly = exact && matches!(ty, DataType::Scalar(Type::Real, _));
            let value = self.typed(argument, ty);
            self.divides_exactly = exact;
            scalars.extend(self.checked(value?, ty).leaves.into_iter().flatten());
        }
        Some(scalars)
    }
}
