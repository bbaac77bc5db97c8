//! A value as a trace shows it, in text and in stored results.

use std::fmt;
use std::sync::Arc;

use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use crate::model::code::{Type, Word, real, word};

/// A stored set is an object with this one key, which no field of a record has.
const SET_KEY: &str = "";

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Truth(bool),
    Number(i64),
    Real(f64),
    /// A node, or a value of an enum.
    Name(Arc<str>),
    Compound(Arc<Compound>),
}

#[derive(Debug, PartialEq)]
pub enum Compound {
    /// An array, or a queue with its oldest element first.
    List(Vec<Value>),
    Set(Vec<Value>),
    Record(Vec<(String, Value)>),
}

impl From<Compound> for Value {
    fn from(compound: Compound) -> Value {
        Value::Compound(Arc::new(compound))
    }
}

impl Serialize for Compound {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Compound::List(elements) => serializer.collect_seq(elements),
            Compound::Set(members) => serializer.collect_map([(SET_KEY, members)]),
            Compound::Record(fields) => {
                serializer.collect_map(fields.iter().map(|(name, value)| (name, value)))
            }
        }
    }
}

impl Value {
    pub fn of(ty: Type, word: Word) -> Value {
        match ty {
            Type::Bool => Value::Truth(word != 0),
            Type::Int => Value::Number(word),
            Type::Real => Value::Real(real(word)),
        }
    }

    /// The inverse of [`Value::of`]. An integer will do for a real.
    pub fn as_word(&self, ty: Type) -> Option<Word> {
        match (ty, self) {
            (Type::Real, &Value::Real(real)) => Some(word(real)),
            (Type::Real, &Value::Number(integer)) => Some(word(integer as f64)),
            (Type::Int, &Value::Number(integer)) => Some(integer),
            (Type::Bool, &Value::Truth(truth)) => Some(truth.into()),
            _ => None,
        }
    }

    /// What is displayed as `text`. Anything but a truth value or a number is left as a name.
    pub fn of_text(text: &str) -> Value {
        match (text, text.parse(), text.parse::<f64>()) {
            ("TRUE" | "FALSE", ..) => Value::Truth(text == "TRUE"),
            (_, Ok(integer), _) => Value::Number(integer),
            (.., Ok(real)) if real.is_finite() => Value::Real(real),
            _ => Value::Name(text.into()),
        }
    }

    /// The elements of a list or the members of a set, which JSON does not tell apart.
    pub fn elements(&self) -> Option<&[Value]> {
        match self {
            Value::Compound(compound)
                if let Compound::List(elements) | Compound::Set(elements) = &**compound =>
            {
                Some(elements)
            }
            _ => None,
        }
    }
}

/// Not derived, since that builds an error for each variant that it tries, and a long trace has
/// millions of values.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a truth value, a number or a name, or a list or a record of those")
    }

    fn visit_bool<E: de::Error>(self, truth: bool) -> Result<Value, E> {
        Ok(Value::Truth(truth))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Number(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        Ok(number.try_into().map_or(Value::Real(number as f64), Value::Number))
    }

    fn visit_f64<E: de::Error>(self, real: f64) -> Result<Value, E> {
        Ok(Value::Real(real))
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Value, E> {
        Ok(Value::Name(name.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let elements = std::iter::from_fn(|| list.next_element().transpose());
        Ok(Compound::List(elements.collect::<Result<_, _>>()?).into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let fields = std::iter::from_fn(|| map.next_entry().transpose());
        let fields: Vec<(String, Value)> = fields.collect::<Result<_, _>>()?;
        Ok(match &fields[..] {
            [(key, members)]
                if key == SET_KEY
                    && let Some(members) = members.elements() =>
            {
                Compound::Set(members.to_vec()).into()
            }
            _ => Compound::Record(fields).into(),
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Truth(value) => f.write_str(if *value { "TRUE" } else { "FALSE" }),
            Value::Number(value) => value.fmt(f),
            Value::Real(value) => value.fmt(f),
            Value::Name(name) => f.write_str(name),
            Value::Compound(compound) => compound.fmt(f),
        }
    }
}

impl fmt::Display for Compound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts = |values: &[Value]| Vec::from_iter(values.iter().map(Value::to_string));
        match self {
            Compound::List(elements) => write!(f, "[{}]", texts(elements).join(", ")),
            Compound::Set(members) => write!(f, "{{{}}}", texts(members).join(", ")),
            Compound::Record(fields) => {
                let fields = fields.iter().map(|(name, value)| format!("{name}: {value}"));
                write!(f, "{{{}}}", Vec::from_iter(fields).join(", "))
            }
        }
    }
}
