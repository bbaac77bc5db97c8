//! Converts between the scalars that store a value of a type, and the value as a trace shows it.

use super::shown_value::{Compound, Value};
use crate::model::code::{Type, Word};
use crate::model::data_type::{DataType, ScalarAt};

/// A part of a value: the first of its leaves, and the row-major number of its element.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub ty: &'a DataType,
    pub leaf: usize,
    pub row: usize,
}

/// Takes a leaf, a position in it, and a scalar.
type ScalarSink<'a> = &'a mut dyn FnMut(usize, usize, Word);

impl<'a> Part<'a> {
    pub fn whole(ty: &'a DataType) -> Self {
        Part { ty, leaf: 0, row: 0 }
    }

    /// The fields of a record, or the places of an array or a queue.
    pub fn inner(self) -> Vec<Part<'a>> {
        let Part { ty: whole, leaf, row } = self;
        match whole {
            DataType::Record(record) => (record.with_first_leaves())
                .map(|(_, ty, first)| Part { ty, leaf: leaf + first, row })
                .collect(),
            DataType::Array(_, ty) | DataType::Queue(_, ty) => {
                let leaf = leaf + usize::from(matches!(whole, DataType::Queue(..)));
                let places = whole.capacity();
                (0..places).map(|at| Part { ty, leaf, row: row * places + at }).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn read(self, scalar: ScalarAt<'_>) -> Value {
        let first = scalar(self.leaf, self.row);
        let values = self.inner().into_iter().map(|part| part.read(scalar));
        match self.ty {
            DataType::Scalar(ty, _) => Value::of(*ty, first),
            DataType::Enum(enumeration) => (enumeration.values.get(first as usize))
                .map_or(Value::Number(first), |name| Value::Name(name.as_str().into())),
            DataType::Record(record) => {
                let names = record.fields.iter().map(|field| field.0.clone());
                Compound::Record(names.zip(values).collect()).into()
            }
            DataType::Array(..) => Compound::List(values.collect()).into(),
            DataType::Queue(..) => Compound::List(values.take(first as usize).collect()).into(),
            DataType::Set(member) => {
                let size = self.ty.capacity();
                let present = (0..size).filter(|at| scalar(self.leaf, self.row * size + at) != 0);
                Compound::Set(present.map(|at| Value::nth(member, at)).collect()).into()
            }
        }
    }

    /// The inverse of [`Part::read`]. It also takes the text of a value, and the number of a value of
    /// an enum. `None` if the type has no such value.
    pub fn write(self, value: &Value, sink: ScalarSink<'_>) -> Option<()> {
        let Part { ty, leaf, row } = self;
        let inner = self.inner();
        match (ty, value) {
            (DataType::Scalar(..) | DataType::Enum(_), _) => sink(leaf, row, scalar_of(ty, value)?),
            (_, Value::Name(text)) => {
                let mut rest = &**text;
                let parsed = parse(ty, &mut rest).filter(|_| rest.trim().is_empty())?;
                self.write(&parsed, sink)?
            }
            (DataType::Record(record), Value::Compound(compound))
                if let Compound::Record(fields) = &**compound
                    && fields.len() == inner.len() =>
            {
                for (part, (name, _)) in inner.into_iter().zip(&record.fields) {
                    part.write(&fields.iter().find(|field| field.0 == *name)?.1, sink)?;
                }
            }
            (DataType::Record(_), _) => return None,
            (DataType::Set(member), _) => {
                self.clear(sink);
                for value in value.elements()? {
                    sink(leaf, row * ty.capacity() + number_of(member, value)?, 1);
                }
            }
            (DataType::Array(..) | DataType::Queue(..), _) => {
                let (elements, is_queue) = (value.elements()?, matches!(ty, DataType::Queue(..)));
                (elements.len() == inner.len() || is_queue && elements.len() < inner.len())
                    .then_some(())?;
                if is_queue {
                    self.clear(sink);
                    sink(leaf, row, elements.len() as Word);
                }
                inner.iter().zip(elements).try_for_each(|(part, value)| part.write(value, sink))?;
            }
        }
        Some(())
    }

    fn clear(self, sink: ScalarSink<'_>) {
        for (offset, leaf) in self.ty.leaves().iter().enumerate() {
            for position in self.row * leaf.scalars..(self.row + 1) * leaf.scalars {
                sink(self.leaf + offset, position, leaf.ty.default_scalar());
            }
        }
    }
}

impl Value {
    pub fn typed(ty: &DataType, scalar: ScalarAt<'_>) -> Value {
        Part::whole(ty).read(scalar)
    }

    /// As [`DataType::nth`].
    fn nth(ty: &DataType, number: usize) -> Value {
        let leaves = ty.nth(number);
        Value::typed(ty, &|leaf, position| leaves[leaf][position])
    }
}

fn scalar_of(ty: &DataType, value: &Value) -> Option<Word> {
    let by_name = match ty {
        DataType::Enum(enumeration) => {
            let text = value.to_string();
            enumeration.values.iter().position(|name| *name == text)
        }
        _ => None,
    };
    let scalar = by_name.map(|number| number as Word).or(value.as_word(ty.scalar()?.0))?;
    ty.ends().is_none_or(|[low, high]| (low..=high).contains(&scalar)).then_some(scalar)
}

/// The inverse of [`Value::nth`].
fn number_of(ty: &DataType, value: &Value) -> Option<usize> {
    let mut leaves = ty.nth(0);
    Part::whole(ty).write(value, &mut |leaf, position, scalar| leaves[leaf][position] = scalar)?;
    let mut number = 0;
    for (leaf, scalars) in ty.leaves().iter().zip(leaves) {
        let (radix, [low, _]) = (leaf.ty.cardinality()?, leaf.ty.ends()?);
        number = scalars.iter().fold(number, |sum, scalar| sum * radix + (scalar - low) as usize);
    }
    Some(number)
}

fn skip(text: &mut &str, token: &str) -> Option<()> {
    *text = text.trim_start().strip_prefix(token)?;
    Some(())
}

/// Takes a value off the start of `text`, as it is displayed.
fn parse(ty: &DataType, text: &mut &str) -> Option<Value> {
    let mut list = |[open, close]: [&str; 2], element: &DataType| {
        skip(text, open)?;
        let mut elements = Vec::new();
        while skip(text, close).is_none() {
            skip(text, if elements.is_empty() { "" } else { "," })?;
            elements.push(parse(element, text)?);
        }
        Some(Compound::List(elements).into())
    };
    match ty {
        DataType::Array(_, element) | DataType::Queue(_, element) => list(["[", "]"], element),
        DataType::Set(member) => list(["{", "}"], member),
        DataType::Record(record) => {
            let mut fields = Vec::new();
            for (name, ty) in &record.fields {
                let before = if fields.is_empty() { "{" } else { "," };
                [before, name, ":"].into_iter().try_for_each(|token| skip(text, token))?;
                fields.push((name.clone(), parse(ty, text)?));
            }
            skip(text, "}").map(|()| Compound::Record(fields).into())
        }
        DataType::Enum(enumeration) => {
            let names = enumeration.values.iter();
            let fitting = names.filter(|name| text.trim_start().starts_with(name.as_str()));
            let name = fitting.max_by_key(|name| name.len())?;
            skip(text, name).map(|()| Value::Name(name.as_str().into()))
        }
        DataType::Scalar(..) => {
            let scalar;
            (scalar, *text) = text.split_at(text.find([',', ']', '}']).unwrap_or(text.len()));
            Some(Value::of_text(scalar.trim()))
        }
    }
}

/// How [`Part::read`] takes the value of a slot.
pub fn stored(value: &Value) -> Word {
    [Type::Int, Type::Bool, Type::Real].iter().find_map(|&ty| value.as_word(ty)).unwrap_or_default()
}
