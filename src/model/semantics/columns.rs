//! The columns of a trace as a reader sees them. A trace stores a column for each slot, and shows an
//! enum by its names, and a record, a queue or a set as one value. Each element of an array that is a
//! variable has its own column.

use std::borrow::Cow;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::shown_value::Value;
use super::typed_value::{Part, stored};
use crate::model::Network;
use crate::model::code::Word;
use crate::model::data_type::DataType;

/// A variable whose slots are not shown as they are, with the first of their columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TypedColumns {
    name: String,
    ty: DataType,
    first: usize,
}

impl TypedColumns {
    pub fn of(model: &Network) -> Vec<TypedColumns> {
        let typed = model.extension.variables.iter().filter_map(|variable| {
            let (whole, _) = variable.leaf_of.as_ref().filter(|(_, leaf)| *leaf == 0)?;
            let first = model.machines.len() + variable.first_slot;
            Some(TypedColumns { name: whole.name.clone(), ty: whole.ty.clone(), first })
        });
        typed.collect()
    }

    /// The first column of each leaf, and then the end of the last.
    fn starts(&self) -> Vec<usize> {
        let ends = self.ty.leaves().into_iter().scan(self.first, |end, leaf| {
            *end += leaf.scalars;
            Some(*end)
        });
        std::iter::once(self.first).chain(ends).collect()
    }

    /// The columns that hold an enum or the length of a queue, and so are no numbers to a reader.
    pub(super) fn uncounted(&self) -> Vec<usize> {
        fn mark(ty: &DataType, leaves: &mut Vec<bool>) {
            match ty {
                DataType::Record(record) => {
                    record.fields.iter().for_each(|field| mark(&field.1, leaves))
                }
                DataType::Array(_, element) | DataType::Queue(_, element) => {
                    leaves.extend(matches!(ty, DataType::Queue(..)).then_some(true));
                    mark(element, leaves)
                }
                _ => leaves.push(matches!(ty, DataType::Enum(_))),
            }
        }
        let (starts, mut leaves) = (self.starts(), Vec::new());
        mark(&self.ty, &mut leaves);
        let marked = starts.windows(2).zip(leaves).filter(|(_, is_marked)| *is_marked);
        marked.flat_map(|(ends, _)| ends[0]..ends[1]).collect()
    }
}

/// One value that is shown.
#[derive(Clone)]
pub struct Column {
    pub name: String,
    /// The stored column of its first scalar.
    pub first: usize,
    typed: Option<TypedPart>,
}

#[derive(Clone)]
struct TypedPart {
    ty: DataType,
    leaf: usize,
    row: usize,
    /// By leaf of the whole variable, its first stored column.
    starts: Rc<[usize]>,
}

impl TypedPart {
    fn part(&self) -> Part<'_> {
        Part { ty: &self.ty, leaf: self.leaf, row: self.row }
    }
}

impl Column {
    fn of_part(name: String, Part { ty, leaf, row }: Part<'_>, starts: Rc<[usize]>) -> Column {
        let first = starts[leaf] + row * ty.leaves()[0].scalars;
        Column { name, first, typed: Some(TypedPart { ty: ty.clone(), leaf, row, starts }) }
    }

    /// `None` if it is a stored column as it stands.
    pub fn ty(&self) -> Option<&DataType> {
        self.typed.as_ref().map(|typed| &typed.ty)
    }

    pub fn value(&self, state: &[Value]) -> Value {
        let Some(typed) = &self.typed else { return state[self.first].clone() };
        typed.part().read(&|leaf, position| stored(&state[typed.starts[leaf] + position]))
    }

    /// Gives `store` each stored column of `value`. `None` unless that is of the column's type.
    pub(super) fn write(&self, value: &Value, mut store: impl FnMut(usize, Word)) -> Option<()> {
        let typed = self.typed.as_ref()?;
        let mut sink = |leaf: usize, position, scalar| store(typed.starts[leaf] + position, scalar);
        typed.part().write(value, &mut sink)
    }

    /// The fields of a record, or the elements of an array.
    fn inner(&self) -> Vec<Column> {
        let Some(typed) = &self.typed else { return Vec::new() };
        let selectors: Vec<String> = match &typed.ty {
            DataType::Record(record) => {
                record.fields.iter().map(|field| format!(".{}", field.0)).collect()
            }
            DataType::Array(index, _) => {
                (0..typed.ty.capacity()).map(|at| format!("[{}]", index.nth_text(at))).collect()
            }
            _ => return Vec::new(),
        };
        let column = |(selector, part): (String, Part<'_>)| {
            Column::of_part(self.name.clone() + &selector, part, typed.starts.clone())
        };
        selectors.into_iter().zip(typed.part().inner()).map(column).collect()
    }

    fn add_split(self, splits: fn(&DataType) -> bool, columns: &mut Vec<Column>) {
        match self.ty().is_some_and(splits) {
            true => self.inner().into_iter().for_each(|inner| inner.add_split(splits, columns)),
            false => columns.push(self),
        }
    }

    /// Its parts that differ between two states, with their new values. If all do, it is named whole.
    pub fn changes(&self, before: &[Value], after: &[Value]) -> Vec<(String, Value)> {
        let value = self.value(after);
        if self.value(before) == value {
            return Vec::new();
        }
        let inner = Vec::from_iter(self.inner().iter().map(|inner| inner.changes(before, after)));
        match inner.iter().any(Vec::is_empty) {
            true => inner.concat(),
            false => vec![(self.name.clone(), value)],
        }
    }
}

pub struct Columns {
    pub shown: Vec<Column>,
    has_types: bool,
    is_of_a_net: bool,
}

impl Columns {
    /// `names` are those of the stored columns.
    pub fn new(names: &[String], types: &[TypedColumns]) -> Columns {
        let plain = |first: usize| Column { name: names[first].clone(), first, typed: None };
        let (mut shown, mut next) = (Vec::new(), 0);
        for variable in types {
            let starts = variable.starts();
            shown.extend((next..variable.first).map(plain));
            next = starts[starts.len() - 1];
            Column::of_part(variable.name.clone(), Part::whole(&variable.ty), starts.into())
                .add_split(|ty| matches!(ty, DataType::Array(..)), &mut shown);
        }
        shown.extend((next..names.len()).map(plain));
        Columns { shown, has_types: !types.is_empty(), is_of_a_net: false }
    }

    /// A net shows its places, and not the machine that fires its transitions.
    pub fn of_a_net_if(mut self, is_of_a_net: bool) -> Columns {
        self.shown.retain(|column| !is_of_a_net || column.first > 0);
        Columns { is_of_a_net, ..self }
    }

    /// With a column for each field of a record too. Only queues and sets stay whole.
    pub fn in_fields(self) -> Columns {
        let mut shown = Vec::new();
        for column in self.shown {
            column.add_split(
                |ty| matches!(ty, DataType::Array(..) | DataType::Record(_)),
                &mut shown,
            );
        }
        Columns { shown, ..self }
    }

    pub fn names(&self) -> Vec<String> {
        self.shown.iter().map(|column| column.name.clone()).collect()
    }

    pub fn values<'v>(&self, state: &'v [Value]) -> Cow<'v, [Value]> {
        match self.has_types || self.is_of_a_net {
            true => self.shown.iter().map(|column| column.value(state)).collect(),
            false => Cow::Borrowed(state),
        }
    }

    /// Of a net only the marked places are named, unless there are none.
    pub fn named(&self, state: &[Value]) -> Vec<(String, Value)> {
        let is_marked = |column: &Column| state[column.first] != Value::Number(0);
        let names_all = !self.is_of_a_net || !self.shown.iter().any(is_marked);
        let named = self.shown.iter().filter(|column| names_all || is_marked(column));
        named.map(|column| (column.name.clone(), column.value(state))).collect()
    }
}
