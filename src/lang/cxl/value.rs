//! A compiled value of any type, and a place that holds one. Both are taken apart into the scalars
//! of their type's leaves, as [`crate::model::data_type`] lays them out.

use std::rc::Rc;

use super::folding::{constant, integer};
use crate::model::code::{Code, DataVariableId, Site, Type, Word};
use crate::model::data_type::{DataType, Leaf};

#[derive(Clone)]
pub struct Value {
    pub ty: DataType,
    pub leaves: Vec<Vec<Code>>,
}

/// A value that is known when the model is read, such as that of a loop's variable.
pub struct KnownValue {
    pub ty: DataType,
    pub leaves: Vec<Vec<Word>>,
}

#[derive(Clone)]
pub enum Storage {
    /// The variable of the first leaf.
    Variables(DataVariableId),
    /// Each scalar is the read of a local.
    Locals(Rc<[Vec<Code>]>),
    /// It cannot be assigned.
    Computed(Rc<[Vec<Code>]>),
}

/// A part of a variable, of a local or of a computed value.
#[derive(Clone)]
pub struct Place {
    pub ty: DataType,
    pub storage: Storage,
    /// Its first leaf, among those of the storage.
    pub leaf: usize,
    /// Its row-major number among the elements of the arrays and queues around it.
    pub row: Code,
    /// Whether `row` or a computed scalar draws or writes, so that it may be evaluated only once.
    pub has_effect: bool,
    pub site: Site,
}

pub fn scalar_type(leaf: &Leaf) -> Type {
    leaf.ty.scalar().map_or(Type::Int, |(ty, _)| ty)
}

impl Value {
    pub fn of(code: Code) -> Value {
        Value { ty: DataType::plain(code.ty), leaves: vec![vec![code]] }
    }

    /// What a variable starts with if it is given nothing else.
    pub fn default_of(ty: &DataType, site: Site) -> Value {
        let leaf = |leaf: &Leaf| {
            vec![constant(leaf.ty.default_scalar(), scalar_type(leaf), site); leaf.scalars]
        };
        Value { ty: ty.clone(), leaves: ty.leaves().iter().map(leaf).collect() }
    }

    pub fn scalars(&self) -> impl Iterator<Item = &Code> {
        self.leaves.iter().flatten()
    }

    pub fn into_place(self, site: Site) -> Place {
        Place::whole(self.ty, Storage::Computed(self.leaves.into()), site)
    }
}

impl KnownValue {
    pub fn compiled(&self, site: Site) -> Value {
        let leaf = |(leaf, words): (&Leaf, &Vec<Word>)| {
            words.iter().map(|&word| constant(word, scalar_type(leaf), site)).collect()
        };
        let leaves = self.ty.leaves().iter().zip(&self.leaves).map(leaf).collect();
        Value { ty: self.ty.clone(), leaves }
    }

    pub fn text(&self) -> String {
        self.ty.value_text(&|leaf, position| self.leaves[leaf][position])
    }
}

impl Place {
    pub fn whole(ty: DataType, storage: Storage, site: Site) -> Place {
        Place { ty, storage, leaf: 0, row: integer(0, site), has_effect: false, site }
    }

    /// The part that starts `leaves` further on, such as a field.
    pub fn part(&self, ty: DataType, leaves: usize) -> Place {
        Place { ty, leaf: self.leaf + leaves, ..self.clone() }
    }
}

/// Whether a value of the type `from` can be assigned to a place of the type `to`.
pub fn conforms(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Scalar(..) | DataType::Enum(_), DataType::Scalar(..)) => true,
        (DataType::Array(_, given), DataType::Array(_, wanted)) => {
            from.capacity() == to.capacity() && conforms(given, wanted)
        }
        _ => from == to,
    }
}
