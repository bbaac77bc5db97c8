//! Compiles the declarations of external functions, and the calls of those that are sensors.

use super::code::{Compiler, Effect};
use super::folding::{apply, by_number, integer, read_local, selected};
use crate::lang::syntax::code::Definition;
use crate::model::code::{Action, Code, CodeKind, LValue, Op, Site, Type, Word};
use crate::model::data_type::DataType;
use crate::model::{External, MOST_INPUT_SCALARS, TypedInput};

/// Among the inputs of `sensor`.
fn position_of(sensor: &External, arguments: Vec<Code>, site: Site) -> Code {
    let add_digit = |position: Code, (argument, (least, count)): (Code, (Word, usize))| {
        let row = by_number(Op::Multiply, position, count as Word);
        apply(Op::Add, row, by_number(Op::Subtract, argument, least), Type::Int, site)
    };
    arguments.into_iter().zip(sensor.domains()).fold(integer(0, site), add_digit)
}

impl Compiler<'_> {
    /// How many inputs it stands for, or what is wrong with it.
    fn inputs_of_external(
        &self,
        definition: &Definition,
        parameters: &[DataType],
        returns: Option<&DataType>,
    ) -> Result<usize, String> {
        let name = &definition.name.text;
        if self.scope.prefixes_for_code().count() > 1 {
            return Err(
                "an external function is declared outside all machines and templates".to_owned()
            );
        }
        if let Some(ty) = parameters.iter().chain(returns).find(|ty| ty.scalar().is_none()) {
            return Err(format!(
                "an external function takes and returns numbers, enums and bools, and not `{ty}`"
            ));
        }
        let Some(returns) = returns else { return Ok(0) };
        if let Some(ty) = parameters.iter().chain([returns]).find(|ty| ty.ends().is_none()) {
            Err(format!(
                "`{name}` returns a value, so it is an input, and its types are ranges such as `(0..255)`, enums or bools, and not `{ty}`"
            ))
        } else if !definition.body.is_empty() {
            Err(format!(
                "`{name}` may return any value of its type, so it has no body; an `assume` can say more about it"
            ))
        } else if self.data.extension.continuous.is_some() {
            Err(format!("`{name}` has a value for each step, and here time is continuous"))
        } else {
            let count = parameters
                .iter()
                .try_fold(1, |count: usize, ty| count.checked_mul(ty.cardinality()?));
            count.filter(|&count| count <= MOST_INPUT_SCALARS).ok_or_else(|| {
                format!("`{name}` is an input for each list of arguments, and there are more than {MOST_INPUT_SCALARS}")
            })
        }
    }

    pub fn declare_external(
        &mut self,
        function: usize,
        definition: &Definition,
        parameters: &[DataType],
        returns: Option<&DataType>,
    ) -> Option<()> {
        let name = &definition.name;
        let count = match self.inputs_of_external(definition, parameters, returns) {
            Ok(count) => count,
            Err(problem) => return self.fail(&name.range, problem),
        };
        self.need(if returns.is_some() { Effect::Read } else { Effect::Write }, &name.range)?;
        let (names, first) = (
            definition.parameters.iter().map(|(name, _)| name.text.clone()),
            self.data.extension.inputs.len(),
        );
        let external = External {
            function,
            parameters: names.zip(parameters.iter().cloned()).collect(),
            returns: returns.cloned(),
            inputs: first..first + count,
            span: self.text.span_of(&name.range),
        };
        for position in 0..count {
            let arguments = parameters.iter().zip(external.arguments(position));
            let arguments =
                Vec::from_iter(arguments.map(|(ty, value)| ty.value_text(&|_, _| value)));
            self.data.extension.inputs.push(TypedInput::of_type(
                format!("{}({})", name.text, arguments.join(",")),
                returns?,
            ));
        }
        self.data.extension.externals.push(external);
        Some(())
    }

    fn read_input(&self, input: usize, site: Site) -> Code {
        Code { kind: CodeKind::Input(input), ty: self.data.extension.inputs[input].ty, site }
    }

    /// It puts the input that its `parameters` pick in the local `result`.
    pub fn sensor_body(
        &self,
        function: usize,
        parameters: &[usize],
        result: usize,
        site: Site,
    ) -> Option<Vec<Action>> {
        let (sensor, locals) =
            (self.data.extension.external(function)?, &self.data.extension.locals);
        let arguments = parameters.iter().map(|&local| read_local(local, locals[local].1, site));
        let inputs =
            Vec::from_iter(sensor.inputs.clone().map(|input| self.read_input(input, site)));
        let value = selected(&position_of(sensor, arguments.collect(), site), &inputs, site);
        Some(vec![Action::Assign(LValue::Local(result), value, site), Action::Return])
    }

    /// The input that a call stands for, if it is one of a sensor with constant arguments.
    pub fn sensed(&self, function: usize, arguments: &[Code], site: Site) -> Option<Code> {
        let sensor = self.data.extension.external(function)?;
        let position = position_of(sensor, arguments.to_vec(), site).constant()?;
        Some(self.read_input(sensor.inputs.clone().nth(position.try_into().ok()?)?, site))
    }
}
