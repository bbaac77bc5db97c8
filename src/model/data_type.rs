//! Value types: ranges, enums, records, arrays, queues and sets, and how their values lie in slots.
//!
//! A value is stored as a structure of arrays. Each scalar field of a type is a *leaf*, and has one
//! scalar for each element of the arrays, queues and sets around it, in row-major order. So
//! `queue[3] of Frame` has the leaves `len`, `seq` and `colour`, with 1, 3 and 3 scalars. A variable
//! of such a type is one [`DataVariable`](super::DataVariable) for each leaf, and engines see only
//! those. The unused places of a queue hold default values, so equal contents are one state.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::scalar::{Type, Word, real, word};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DataType {
    /// With its least and greatest value, where it has them.
    Scalar(Type, [Option<Word>; 2]),
    /// Its values are numbered from 0.
    Enum(Arc<Enumeration>),
    Record(Arc<Record>),
    /// The type of the index, which is a finite scalar type, and that of the elements.
    Array(Arc<DataType>, Arc<DataType>),
    /// Its first leaf is its length. The element at position 0 is the oldest.
    Queue(usize, Arc<DataType>),
    /// One bool for each value of the members' type, in the order of [`DataType::nth`].
    Set(Arc<DataType>),
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enumeration {
    pub name: String,
    pub values: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub fields: Vec<(String, DataType)>,
}

#[derive(Clone, Debug)]
pub struct Leaf {
    /// The fields that lead to it, such as `.header.seq`.
    pub path: String,
    /// A `Scalar` or an `Enum`.
    pub ty: DataType,
    pub scalars: usize,
}

/// A variable as the user declared it. Its leaves are consecutive variables of the model.
#[derive(Debug)]
pub struct TypedVariable {
    pub name: String,
    pub ty: DataType,
}

/// Gives a scalar of a value, by its leaf and its position in that leaf.
pub type ScalarAt<'a> = &'a dyn Fn(usize, usize) -> Word;

impl DataType {
    pub const BOOL: DataType = DataType::Scalar(Type::Bool, [Some(0), Some(1)]);

    /// All values of `ty`.
    pub fn plain(ty: Type) -> DataType {
        if ty == Type::Bool { DataType::BOOL } else { DataType::Scalar(ty, [None; 2]) }
    }

    pub fn range(low: Word, high: Word) -> DataType {
        DataType::Scalar(Type::Int, [Some(low), Some(high)])
    }

    /// How a `Scalar` or an `Enum` is stored.
    pub fn scalar(&self) -> Option<(Type, [Option<Word>; 2])> {
        match self {
            DataType::Scalar(ty, bounds) => Some((*ty, *bounds)),
            DataType::Enum(enumeration) => {
                Some((Type::Int, [Some(0), Some(enumeration.values.len() as Word - 1)]))
            }
            _ => None,
        }
    }

    pub fn enumeration(&self) -> Option<Arc<Enumeration>> {
        if let DataType::Enum(enumeration) = self { Some(enumeration.clone()) } else { None }
    }

    /// The least and the greatest value of a finite scalar type.
    pub fn ends(&self) -> Option<[Word; 2]> {
        let (ty, [low, high]) = self.scalar()?;
        (ty != Type::Real).then_some([low?, high?])
    }

    /// The default value of a scalar type: 0, or else the bound that is nearest to it.
    pub fn default_scalar(&self) -> Word {
        match self.scalar() {
            Some((Type::Real, [low, high])) => {
                word(low.map_or(0.0, real).max(0.0).min(high.map_or(f64::MAX, real)))
            }
            Some((_, [low, high])) => low.unwrap_or(0).max(0).min(high.unwrap_or(Word::MAX)),
            None => 0,
        }
    }

    /// How many values it has. `None` if they cannot be listed, or are too many to count.
    pub fn cardinality(&self) -> Option<usize> {
        match self {
            DataType::Record(record) => record
                .fields
                .iter()
                .try_fold(1, |product: usize, field| product.checked_mul(field.1.cardinality()?)),
            DataType::Array(index, element) => {
                element.cardinality()?.checked_pow(index.cardinality()?.try_into().ok()?)
            }
            DataType::Set(member) => 2usize.checked_pow(member.cardinality()?.try_into().ok()?),
            _ => {
                let [low, high] = self.ends()?;
                usize::try_from(high.abs_diff(low)).ok()?.checked_add(1)
            }
        }
    }

    /// How many elements an array or a queue has room for, or how many members a set has.
    pub fn capacity(&self) -> usize {
        match self {
            DataType::Array(domain, _) | DataType::Set(domain) => {
                domain.cardinality().unwrap_or(usize::MAX)
            }
            DataType::Queue(capacity, _) => *capacity,
            _ => 1,
        }
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        let leaf =
            |path: &str, ty: DataType, scalars: usize| Leaf { path: path.into(), ty, scalars };
        let repeated = |element: &DataType| {
            let leaves = element.leaves().into_iter();
            leaves
                .map(|leaf| Leaf { scalars: leaf.scalars.saturating_mul(self.capacity()), ..leaf })
        };
        match self {
            DataType::Scalar(..) | DataType::Enum(_) => vec![leaf("", self.clone(), 1)],
            DataType::Record(record) => (record.fields.iter())
                .flat_map(|(name, ty)| {
                    let leaves = ty.leaves().into_iter();
                    leaves.map(move |leaf| Leaf { path: format!(".{name}{}", leaf.path), ..leaf })
                })
                .collect(),
            DataType::Array(_, element) => repeated(element).collect(),
            DataType::Queue(capacity, element) => {
                let length = leaf(".len", DataType::range(0, *capacity as Word), 1);
                std::iter::once(length).chain(repeated(element)).collect()
            }
            DataType::Set(_) => vec![leaf("", DataType::BOOL, self.capacity())],
        }
    }

    pub fn leaf_count(&self) -> usize {
        match self {
            DataType::Record(record) => {
                record.fields.iter().map(|field| field.1.leaf_count()).sum()
            }
            DataType::Array(_, element) => element.leaf_count(),
            DataType::Queue(_, element) => 1 + element.leaf_count(),
            _ => 1,
        }
    }

    /// How many types are nested in it, itself included.
    pub fn depth(&self) -> usize {
        1 + match self {
            DataType::Record(record) => {
                record.fields.iter().map(|field| field.1.depth()).max().unwrap_or(0)
            }
            DataType::Array(_, inner) | DataType::Queue(_, inner) | DataType::Set(inner) => {
                inner.depth()
            }
            _ => 0,
        }
    }

    /// The value with this number, leaf by leaf, of a type that has a [`DataType::cardinality`].
    /// The scalars are the digits of the number, the most significant first.
    pub fn nth(&self, mut number: usize) -> Vec<Vec<Word>> {
        let mut digit = |ty: &DataType| {
            let (radix, [low, _]) = (ty.cardinality().unwrap_or(1), ty.ends().unwrap_or_default());
            let digit = number % radix;
            number /= radix;
            low + digit as Word
        };
        let mut value: Vec<Vec<Word>> = (self.leaves().iter().rev())
            .map(|leaf| (0..leaf.scalars).map(|_| digit(&leaf.ty)).collect())
            .collect();
        value.reverse();
        value.iter_mut().for_each(|scalars| scalars.reverse());
        value
    }

    pub fn nth_text(&self, number: usize) -> String {
        let value = self.nth(number);
        self.value_text(&|leaf, position| value[leaf][position])
    }

    /// A value as code would write it, such as `[Frame { seq: 1, colour: Red }]`.
    pub fn value_text(&self, scalar: ScalarAt<'_>) -> String {
        self.part_text(scalar, 0, 0)
    }

    /// The part of a value that starts at `leaf`, in the element with the row-major number `row`.
    fn part_text(&self, scalar: ScalarAt<'_>, leaf: usize, row: usize) -> String {
        let elements = |element: &DataType, leaf: usize, count: usize| {
            let text = |at: usize| element.part_text(scalar, leaf, row * self.capacity() + at);
            format!("[{}]", (0..count).map(text).collect::<Vec<_>>().join(", "))
        };
        match self {
            DataType::Scalar(Type::Bool, _) => (scalar(leaf, row) != 0).to_string(),
            DataType::Scalar(Type::Int, _) => scalar(leaf, row).to_string(),
            DataType::Scalar(Type::Real, _) => real(scalar(leaf, row)).to_string(),
            DataType::Enum(enumeration) => {
                let number = scalar(leaf, row);
                let name = enumeration.values.get(number as usize);
                name.cloned().unwrap_or_else(|| number.to_string())
            }
            DataType::Record(record) => {
                let fields = record.with_first_leaves().map(|(name, ty, first)| {
                    format!("{name}: {}", ty.part_text(scalar, leaf + first, row))
                });
                format!("{} {{ {} }}", record.name, fields.collect::<Vec<_>>().join(", "))
            }
            DataType::Array(_, element) => elements(element, leaf, self.capacity()),
            DataType::Queue(capacity, element) => {
                elements(element, leaf + 1, (scalar(leaf, row) as usize).min(*capacity))
            }
            DataType::Set(member) => {
                let size = self.capacity();
                let present = (0..size).filter(|at| scalar(leaf, row * size + at) != 0);
                let members: Vec<String> = present.map(|at| member.nth_text(at)).collect();
                format!("{{{}}}", members.join(", "))
            }
        }
    }

    /// What selects one scalar of a leaf, such as `[2].seq`.
    pub fn scalar_path(&self, leaf: usize, position: usize) -> String {
        // Each level learns from the one below how many scalars one of its elements has.
        fn path(ty: &DataType, leaf: usize, position: usize) -> (String, usize) {
            let indexed = |element: &DataType, leaf: usize, index: &dyn Fn(usize) -> String| {
                let (rest, row) = path(element, leaf, position);
                (format!("[{}]{rest}", index(row % ty.capacity())), row / ty.capacity())
            };
            match ty {
                DataType::Scalar(..) | DataType::Enum(_) => (String::new(), position),
                DataType::Record(record) => {
                    let fields = record.with_first_leaves().take_while(|field| field.2 <= leaf);
                    let (name, ty, first) = fields.last().expect("a record has a field");
                    let (rest, row) = path(ty, leaf - first, position);
                    (format!(".{name}{rest}"), row)
                }
                DataType::Array(index, element) => indexed(element, leaf, &|at| index.nth_text(at)),
                DataType::Queue(..) if leaf == 0 => (".len".to_owned(), position),
                DataType::Queue(_, element) => indexed(element, leaf - 1, &|at| at.to_string()),
                DataType::Set(member) => indexed(&DataType::BOOL, 0, &|at| member.nth_text(at)),
            }
        }
        path(self, leaf, position).0
    }
}

impl Record {
    /// Each field with the number of its first leaf.
    pub fn with_first_leaves(&self) -> impl Iterator<Item = (&str, &DataType, usize)> {
        self.fields.iter().scan(0, |next, (name, ty)| {
            Some((name.as_str(), ty, std::mem::replace(next, *next + ty.leaf_count())))
        })
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            DataType::Scalar(Type::Bool, _) => f.write_str("bool"),
            DataType::Scalar(Type::Real, _) => f.write_str("real"),
            DataType::Scalar(_, [Some(low), Some(high)]) => write!(f, "{low}..{high}"),
            DataType::Scalar(..) => f.write_str("int"),
            DataType::Enum(enumeration) => f.write_str(&enumeration.name),
            DataType::Record(record) => f.write_str(&record.name),
            DataType::Array(index, element) => match **index {
                DataType::Scalar(Type::Int, [Some(0), _]) => {
                    write!(f, "array[{}] of {element}", self.capacity())
                }
                _ => write!(f, "array[{index}] of {element}"),
            },
            DataType::Queue(capacity, element) => write!(f, "queue[{capacity}] of {element}"),
            DataType::Set(member) => write!(f, "set of {member}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_of_records_names_its_scalars_and_shows_only_its_contents() {
        let values = ["White", "Red"].map(String::from).into();
        let colour = DataType::Enum(Arc::new(Enumeration { name: "Colour".into(), values }));
        let marks = DataType::Array(Arc::new(DataType::range(1, 2)), Arc::new(DataType::BOOL));
        let fields = vec![("colour".into(), colour.clone()), ("marks".into(), marks)];
        let frame = DataType::Record(Arc::new(Record { name: "Frame".into(), fields }));
        assert_eq!(frame.cardinality(), Some(8));
        assert_eq!(frame.nth(5), [vec![1], vec![0, 1]]);

        let queue = DataType::Queue(3, Arc::new(frame));
        let leaves = queue.leaves();
        let shape: Vec<_> = leaves.iter().map(|leaf| (leaf.path.as_str(), leaf.scalars)).collect();
        assert_eq!(shape, [(".len", 1), (".colour", 3), (".marks", 6)]);
        assert_eq!(queue.scalar_path(2, 5), "[2].marks[2]");
        let value = [vec![1], vec![1, 0, 0], vec![0, 1, 0, 0, 0, 0]];
        assert_eq!(
            queue.value_text(&|leaf, position| value[leaf][position]),
            "[Frame { colour: Red, marks: [false, true] }]"
        );
        assert_eq!(DataType::Set(Arc::new(colour)).value_text(&|_, at| at as Word), "{Red}");
    }
}
