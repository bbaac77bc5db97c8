//! Reaches the scalars of variables. The model gives a scalar one row-major position, and C has an
//! index for each array, queue and set around it.

use super::body::BodyBuilder;
use super::runtime::Helper;
use super::symbols::Symbols;
use super::syntax::{CExpr, CExprKind, Precedence, Record};
use crate::model::code::{Code, CodeKind, DataVariableId, LValue, Op, Type, Word};

impl Symbols {
    pub fn element(&self, record: Record, id: DataVariableId, indices: Vec<CExpr>) -> CExpr {
        let name = match record {
            Record::Now | Record::Next => &self.places[id.index()].path,
            _ => &self.variables[id.index()],
        };
        CExpr::new(CExprKind::Field(record, name.clone()), indices)
    }

    /// The indices of the scalar of `id` at a constant position.
    pub fn indices_of(&self, id: DataVariableId, position: usize) -> Vec<CExpr> {
        constant_indices(position, &self.places[id.index()].sizes)
    }

    /// Such as `data.items[2].seq`.
    pub fn slot_in_state(&self, id: DataVariableId, position: usize) -> String {
        path_with(&self.places[id.index()].path, self.indices_of(id, position)).to_string()
    }

    /// `value`, to be stored in `id`, with the constants of an enum in place of its numbers.
    pub fn in_names(&self, id: DataVariableId, mut value: CExpr) -> CExpr {
        let Some(constants) = self.constants_of(id) else { return value };
        match &value.kind {
            CExprKind::Leaf(text) => {
                let constant = text.parse().ok().and_then(|number: usize| constants.get(number));
                constant.map_or(value, CExpr::leaf)
            }
            CExprKind::Conditional => {
                let branches = value.operands.split_off(1).into_iter();
                value.operands.extend(branches.map(|branch| self.in_names(id, branch)));
                value
            }
            _ => value,
        }
    }
}

/// The indices go where `path` has `[]`, or else after it.
pub fn path_with(path: &str, indices: Vec<CExpr>) -> CExpr {
    CExpr::new(CExprKind::Field(Record::Named, path.to_owned()), indices)
}

pub fn constant_indices(position: usize, sizes: &[usize]) -> Vec<CExpr> {
    let index = |at: usize| position / sizes[at + 1..].iter().product::<usize>() % sizes[at];
    (0..sizes.len()).map(|at| CExpr::leaf(index(at))).collect()
}

/// The indices for a position that is known to be in range.
pub fn spread(position: CExpr, sizes: &[usize]) -> Vec<CExpr> {
    let by = |sign, left, right: usize| {
        CExpr::infix(sign, Precedence::Product, [left, CExpr::leaf(right)])
    };
    let index = |at: usize| {
        let row = match sizes[at + 1..].iter().product() {
            1 => position.clone(),
            inner => by("/", position.clone(), inner),
        };
        if at == 0 { row } else { by("%", row, sizes[at]) }
    };
    (0..sizes.len()).map(index).collect()
}

/// `row`, if `code` is `row * size`.
fn row_of(code: &Code, size: Word) -> Option<Code> {
    match &code.kind {
        CodeKind::Constant(product) if product % size == 0 => {
            Some(Code { kind: CodeKind::Constant(product / size), ..code.clone() })
        }
        CodeKind::Apply(Op::Multiply, factors) if factors[1].constant() == Some(size) => {
            Some(factors[0].clone())
        }
        _ => None,
    }
}

impl<'a> BodyBuilder<'a> {
    pub fn indices(&mut self, id: DataVariableId, place: &LValue) -> Vec<CExpr> {
        let symbols = self.symbols;
        match place {
            LValue::Slot(_, slot) => {
                symbols.indices_of(id, slot - self.model.extension.variables[id].first_slot)
            }
            LValue::Element(_, position) => self.split(position, &symbols.places[id.index()].sizes),
            LValue::Local(_) => Vec::new(),
        }
    }

    /// The indices for `position`. Where that is `row * size + index`, they are those that the user wrote.
    fn split(&mut self, position: &Code, sizes: &[usize]) -> Vec<CExpr> {
        let has_effects = sizes.len() > 1 && self.has_effects(std::slice::from_ref(position));
        if let [outer @ .., size] = sizes
            && !outer.is_empty()
            && !has_effects
            && let Some((row, index)) = self.row_and_index(position, *size as Word)
        {
            let mut indices = self.split(&row, outer);
            indices.extend(self.split(&index, &[*size]));
            return indices;
        }
        let size: usize = sizes.iter().product();
        let checked = match self.value(position) {
            value if self.is_within(position, &value, [0.0, size as f64 - 1.0]) => value,
            value => CExpr::helper(Helper::InArray, [value, CExpr::leaf(size)]),
        };
        spread(if has_effects { self.temporary(checked, Type::Int) } else { checked }, sizes)
    }

    fn row_and_index(&self, position: &Code, size: Word) -> Option<(Code, Code)> {
        let CodeKind::Apply(Op::Add, terms) = &position.kind else {
            let first = Code { kind: CodeKind::Constant(0), ..position.clone() };
            return Some((row_of(position, size)?, first));
        };
        [[0, 1], [1, 0]].into_iter().find_map(|[row, index]| {
            let [least, most] = self.model.extension.range(&terms[index]);
            let row = row_of(&terms[row], size).filter(|_| least >= 0.0 && most < size as f64)?;
            Some((row, terms[index].clone()))
        })
    }

    /// The constants of an enum, if `code` reads a variable or an input of one.
    pub fn enum_read_by(&self, code: &Code) -> Option<&'a [String]> {
        match code.kind {
            CodeKind::Read(LValue::Slot(id, _) | LValue::Element(id, _)) => {
                self.symbols.constants_of(id)
            }
            CodeKind::Input(input) => {
                Some(&self.symbols.types.of_input(&self.model.extension.inputs[input])?.constants)
            }
            _ => None,
        }
    }
}
