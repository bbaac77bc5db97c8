//! The enums and records of a model as types of C, and where each scalar of a variable lies in them.

use std::sync::Arc;

use super::integer::Integer;
use super::names::{identifier, word};
use super::print::{comment, enumeration, structure, type_name};
use crate::base::unique_names::Names;
use crate::model::TypedInput;
use crate::model::code::{Type, Word};
use crate::model::data_type::{DataType, Enumeration, Record};

pub struct CEnum {
    pub source: Arc<Enumeration>,
    pub name: String,
    pub constants: Vec<String>,
    /// The signature of the function that gives the name of a value.
    pub name_function: String,
}

struct CRecord {
    source: Arc<Record>,
    name: String,
    fields: Vec<String>,
}

/// Where the scalars of one leaf are.
pub struct CPlace {
    /// With `[]` for each index, such as `data.items[].seq`.
    pub path: String,
    /// The size of each of those dimensions.
    pub sizes: Vec<usize>,
}

#[derive(Default)]
pub struct CTypes {
    /// An integer has the smallest type that holds its range, and not `int64_t`.
    pub is_narrow: bool,
    pub enums: Vec<CEnum>,
    /// Each comes after those that it contains.
    records: Vec<CRecord>,
}

impl CTypes {
    /// Names `ty` and the types in it.
    pub fn add(&mut self, ty: &DataType, prefix: &str, globals: &mut Names) {
        match ty {
            DataType::Enum(source) if self.position_of(ty).is_none() => {
                let name = globals.fresh(&format!("{prefix}_{}", word(&source.name)));
                let constant = |value: &String| format!("{name}_{}", word(value)).to_uppercase();
                let constants = source.values.iter().map(|value| globals.fresh(&constant(value)));
                let constants = constants.collect();
                let function = globals.fresh(&format!("{name}_name"));
                let name_function = format!("const char *{function}({name} value)");
                self.enums.push(CEnum { source: source.clone(), name, constants, name_function });
            }
            DataType::Record(source)
                if self.records.iter().all(|known| known.source != *source) =>
            {
                source.fields.iter().for_each(|field| self.add(&field.1, prefix, globals));
                let (mut names, fields) = (Names::default(), source.fields.iter());
                let fields = fields.map(|field| names.fresh(&identifier(&field.0))).collect();
                let name = globals.fresh(&format!("{prefix}_{}", word(&source.name)));
                self.records.push(CRecord { source: source.clone(), name, fields });
            }
            DataType::Array(index, element) => {
                self.add(index, prefix, globals);
                self.add(element, prefix, globals);
            }
            DataType::Queue(_, inner) | DataType::Set(inner) => self.add(inner, prefix, globals),
            _ => {}
        }
    }

    /// Among the enums.
    pub fn position_of(&self, ty: &DataType) -> Option<usize> {
        let DataType::Enum(source) = ty else { return None };
        self.enums.iter().position(|known| known.source == *source)
    }

    pub fn of_input(&self, input: &TypedInput) -> Option<&CEnum> {
        Some(&self.enums[self.position_of(&DataType::Enum(input.enumeration.clone()?))?])
    }

    fn record(&self, source: &Arc<Record>) -> &CRecord {
        self.records.iter().find(|known| known.source == *source).expect("it has been added")
    }

    /// Declares `name`, without the semicolon.
    pub fn declaration(&self, ty: &DataType, name: &str) -> String {
        let sized = |name: &str| format!("{name}[{}]", ty.capacity());
        match ty {
            DataType::Scalar(Type::Int, bounds) if self.is_narrow => {
                format!("{} {name}", Integer::holding(*bounds))
            }
            DataType::Scalar(scalar, _) => format!("{} {name}", type_name(*scalar)),
            DataType::Enum(_) => {
                format!(
                    "{} {name}",
                    self.enums[self.position_of(ty).expect("it has been added")].name
                )
            }
            DataType::Record(source) => format!("{} {name}", self.record(source).name),
            DataType::Array(_, element) => self.declaration(element, &sized(name)),
            DataType::Queue(_, element) => {
                let items = self.declaration(element, &sized("items"));
                let length = self.declaration(&DataType::range(0, ty.capacity() as Word), "len");
                format!("struct {{ {length}; {items}; }} {name}")
            }
            DataType::Set(_) => format!("bool {}", sized(name)),
        }
    }

    /// A member of a struct, with a comment that gives its name and type in the model.
    pub fn member(&self, ty: &DataType, name: &str, written: &str) -> String {
        format!("{}; {}", self.declaration(ty, name), comment(&format!("{written}: {ty}")))
    }

    /// One for each leaf of a value at `path`.
    pub fn places(&self, ty: &DataType, path: &str) -> Vec<CPlace> {
        let repeated = |element: &DataType, path: String| {
            let mut places = self.places(element, &format!("{path}[]"));
            places.iter_mut().for_each(|place| place.sizes.insert(0, ty.capacity()));
            places
        };
        let scalar = |path: String| CPlace { path, sizes: Vec::new() };
        match ty {
            DataType::Scalar(..) | DataType::Enum(_) => vec![scalar(path.to_owned())],
            DataType::Record(source) => (source.fields.iter().zip(&self.record(source).fields))
                .flat_map(|((_, ty), name)| self.places(ty, &format!("{path}.{name}")))
                .collect(),
            DataType::Array(_, element) => repeated(element, path.to_owned()),
            DataType::Queue(_, element) => std::iter::once(scalar(format!("{path}.len")))
                .chain(repeated(element, format!("{path}.items")))
                .collect(),
            DataType::Set(_) => repeated(&DataType::BOOL, path.to_owned()),
        }
    }

    pub fn definitions(
        &self,
        is_wanted: impl Fn(&DataType) -> bool + Copy,
    ) -> impl Iterator<Item = String> {
        let enums =
            self.enums.iter().filter(move |known| is_wanted(&DataType::Enum(known.source.clone())));
        let records = self
            .records
            .iter()
            .filter(move |known| is_wanted(&DataType::Record(known.source.clone())));
        enums.map(|known| enumeration(&known.name, &known.constants)).chain(records.map(|known| {
            let fields = known.source.fields.iter().zip(&known.fields);
            let members = fields.map(|((written, ty), name)| self.member(ty, name, written));
            structure(&known.name, &Vec::from_iter(members))
        }))
    }
}
