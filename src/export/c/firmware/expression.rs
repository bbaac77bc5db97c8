//! Translates the model's expressions, apart from their operators.

use super::interval::Interval;
use super::layout::CType;
use super::logic::{all, any, constant_of, not};
use super::translator::{Operand, Translator};
use crate::base::limits::deeper;
use crate::export::c::integer::Integer;
use crate::export::c::places::{constant_indices, spread};
use crate::export::c::symbols::message_field;
use crate::export::c::syntax::{CExpr, CExprKind, CStatement, Record};
use crate::model::code::{Code, CodeKind, DataVariableId, LValue, Op, Type, Word};

/// A position among the scalars of an array.
#[derive(Clone, Copy)]
enum Position<'c> {
    Known(Word),
    Computed(&'c Code),
}

/// `row`, if `code` is `row * size`.
fn row_of(code: &Code, size: Word) -> Option<Position<'_>> {
    match &code.kind {
        CodeKind::Constant(product) if product % size == 0 => Some(Position::Known(product / size)),
        CodeKind::Apply(Op::Multiply, factors) if factors[1].constant() == Some(size) => {
            Some(Position::Computed(&factors[0]))
        }
        _ => None,
    }
}

fn positions(count: usize) -> Interval {
    Interval::between([0, count as Word - 1])
}

impl Translator<'_> {
    /// Where a local is kept. One that carries a message outlives its action, and so is in `work`.
    pub fn local(&self, local: usize) -> Option<CExpr> {
        match self.layout.extension.message_locals.binary_search(&local) {
            Ok(position) => Some(CExpr::field(Record::Work, &message_field(position))),
            Err(_) => self.body.locals.get(&local).map(CExpr::leaf),
        }
    }

    pub fn operand(&mut self, code: &Code) -> Operand {
        let only_value = self.ranges.of_code(code).only_value();
        let has_effect = |part: &Code| {
            part.constant().is_none() && self.ranges.may_fault(part)
                || matches!(part.kind, CodeKind::Call(..))
        };
        if let Some(value) = only_value
            && !code.parts().any(has_effect)
        {
            return Operand::Known(value);
        }
        let layout = self.layout;
        let operand = deeper(|| match &code.kind {
            CodeKind::Constant(value) => {
                Operand::Typed(layout.literal(*value, CType::Real), CType::Real)
            }
            CodeKind::Input(input) => Operand::Typed(
                layout.typed_input(*input),
                layout.c_type(&layout.input_places[input].ty),
            ),
            CodeKind::Read(LValue::Local(local)) => self
                .local(*local)
                .map_or(Operand::Known(0), |name| Operand::Typed(name, self.local_type(*local))),
            CodeKind::Read(place @ (LValue::Slot(id, _) | LValue::Element(id, _))) => {
                let record =
                    if self.body.written.contains(id) { Record::Next } else { Record::Now };
                Operand::Typed(
                    layout.variable(record, *id, self.indices(*id, place)),
                    layout.variable_type(*id),
                )
            }
            // A whole weight needs no floating point.
            CodeKind::Apply(Op::Weighs, weight)
                if let CodeKind::Apply(Op::ToReal, whole) = &weight[0].kind
                    && self.ranges.of_code(&whole[0]).low >= 0 =>
            {
                let ty = CType::computing(self.ranges.of_code(&whole[0]));
                Operand::Typed(
                    self.value(&whole[0], ty).compare(">", layout.literal(0, ty)),
                    CType::Bool,
                )
            }
            CodeKind::Apply(Op::ToReal, codes) => {
                Operand::Typed(self.value(&codes[0], CType::Real), CType::Real)
            }
            CodeKind::Apply(op, codes) => {
                let mut operands = self.operands(&codes[..]);
                let operands = [operands.remove(0), operands.remove(0)];
                match op {
                    _ if op.is_comparison() => {
                        Operand::Typed(self.comparison(*op, codes, operands), CType::Bool)
                    }
                    _ if codes[0].ty == Type::Real => self.real_operation(*op, operands),
                    _ => self.integer_operation(code, *op, codes, operands),
                }
            }
            CodeKind::Choose(codes) => {
                let ty = match code.ty {
                    Type::Bool => CType::Bool,
                    Type::Int => CType::computing(self.ranges.of_code(code)),
                    Type::Real => CType::Real,
                };
                Operand::Typed(self.conditional(codes, ty), ty)
            }
            CodeKind::Call(function, arguments) => self.call(*function, arguments),
            CodeKind::Draw(..) => unreachable!("a controller has no draws"),
        });
        only_value.map_or(operand, Operand::Known)
    }

    /// An operand is put aside if a later one may change what it reads.
    pub fn operands(&mut self, codes: &[Code]) -> Vec<Operand> {
        let last_writer = codes.iter().skip(1).rposition(|code| self.ranges.writes(code));
        let translate = |(position, code): (usize, &Code)| match self.operand(code) {
            Operand::Typed(value, ty) if Some(position) <= last_writer => {
                Operand::Typed(self.temporary(value, ty), ty)
            }
            operand => operand,
        };
        codes.iter().enumerate().map(translate).collect()
    }

    /// `ty` holds all values of `code`.
    pub fn value(&mut self, code: &Code, ty: CType) -> CExpr {
        match &code.kind {
            CodeKind::Choose(codes)
                if code.ty != Type::Bool && self.ranges.of_code(code).only_value().is_none() =>
            {
                deeper(|| self.conditional(codes, ty))
            }
            _ => {
                let operand = self.operand(code);
                self.converted(operand, ty)
            }
        }
    }

    fn conditional(&mut self, [test, then, otherwise]: &[Code; 3], ty: CType) -> CExpr {
        let test = self.value(test, CType::Bool);
        if let Some(truth) = constant_of(&test) {
            return self.value(if truth { then } else { otherwise }, ty);
        }
        let branches =
            [then, otherwise].map(|branch| self.capture(|translator| translator.value(branch, ty)));
        // What a branch must do first, it does only if it is taken.
        if branches.iter().any(|branch| !branch.1.is_empty()) {
            let name = self.local_name("value");
            let [then, otherwise] = branches.map(|(value, before)| {
                [before, vec![CStatement::assign(CExpr::leaf(&name), value)]].concat()
            });
            self.push(CStatement::Declare(format!("{} {name}", self.layout.type_name(ty)), None));
            self.push(CStatement::If(test, then, otherwise));
            return CExpr::leaf(name);
        }
        let [(then, _), (otherwise, _)] = branches;
        match (constant_of(&then), constant_of(&otherwise)) {
            (_, Some(false)) => all([test, then]),
            (Some(true), _) => any([test, otherwise]),
            (Some(false), _) => all([not(test), otherwise]),
            (_, Some(true)) => any([not(test), then]),
            _ => {
                // GCC does not look into a nested choice to see that it fits a narrow type.
                let is_nested = [&then, &otherwise]
                    .iter()
                    .any(|branch| matches!(branch.kind, CExprKind::Conditional));
                let choice = CExpr::new(CExprKind::Conditional, [test, then, otherwise]);
                match ty {
                    CType::Integer(integer) if is_nested && integer.bits < 32 => {
                        CExpr::new(CExprKind::Cast(self.layout.type_name(ty)), [choice])
                    }
                    _ => choice,
                }
            }
        }
    }

    pub fn indices(&mut self, id: DataVariableId, place: &LValue) -> Vec<CExpr> {
        let position = match place {
            LValue::Slot(_, slot) => {
                Position::Known((slot - self.layout.extension.variables[id].first_slot) as Word)
            }
            LValue::Element(_, position) => Position::Computed(position),
            LValue::Local(_) => return Vec::new(),
        };
        self.split(position, &self.layout.symbols.places[id.index()].sizes)
    }

    /// The indices for `position`. Where that is `row * size + index`, they are those that the user wrote.
    fn split(&mut self, position: Position<'_>, sizes: &[usize]) -> Vec<CExpr> {
        let code = match position {
            Position::Known(position) => return constant_indices(position as usize, sizes),
            Position::Computed(code) => code,
        };
        let (count, values) = (sizes.iter().product(), self.ranges.of_code(code));
        if !positions(count).includes(values) {
            let ty = CType::computing(values);
            let value = self.value(code, ty);
            return spread(self.below([value, CExpr::leaf(count)], ty, "BAD_INDEX"), sizes);
        }
        if let [outer @ .., size] = sizes
            && !outer.is_empty()
            && !self.ranges.writes(code)
            && let Some([row, index]) = self.row_and_index(code, *size)
        {
            return [self.split(row, outer), self.split(index, &[*size])].concat();
        }
        match self.operand(code) {
            Operand::Known(position) => constant_indices(position as usize, sizes),
            Operand::Typed(index, ty) if sizes.len() == 1 && ty != CType::Bool => vec![index],
            position => spread(self.converted(position, CType::Integer(Integer::INT32)), sizes),
        }
    }

    fn row_and_index<'c>(&self, position: &'c Code, size: usize) -> Option<[Position<'c>; 2]> {
        let CodeKind::Apply(Op::Add, terms) = &position.kind else {
            return Some([row_of(position, size as Word)?, Position::Known(0)]);
        };
        [[0, 1], [1, 0]].into_iter().find_map(|[row, index]| {
            let row = row_of(&terms[row], size as Word)
                .filter(|_| positions(size).includes(self.ranges.of_code(&terms[index])))?;
            Some([row, Position::Computed(&terms[index])])
        })
    }
}
