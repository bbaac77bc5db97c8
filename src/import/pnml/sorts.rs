//! The declarations of a symmetric net: its sorts, constants and variables.
//!
//! Every sort is flattened to a product of *classes*, and a variable to one variable for each class.
//! A colour is a number whose digits are its components, the first as the most significant.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::document::{Element, Result};
use super::labels::text_of;
use super::objects::named;
use crate::base::cancellation::checkpoint;

/// How deeply sorts and terms may be nested. A chain of one associative operator counts once.
pub const MOST_NESTING: usize = 200;
const MOST_COMPONENTS: usize = 64;

/// An enumeration, a range of integers, or the parts of a partition. Its values count from 0.
pub struct Class {
    pub size: u32,
    pub is_cyclic: bool,
    values: Values,
}

enum Values {
    Named(Vec<String>),
    IntegersFrom(i64),
}

impl Class {
    fn of_names(names: Vec<String>, is_cyclic: bool) -> Rc<Class> {
        Rc::new(Class { size: names.len() as u32, is_cyclic, values: Values::Named(names) })
    }

    pub fn text(&self, value: u32) -> String {
        match &self.values {
            Values::Named(names) => names[value as usize].clone(),
            Values::IntegersFrom(start) => (start + i64::from(value)).to_string(),
        }
    }

    pub fn value_of(&self, text: &str) -> Option<u32> {
        let value = match &self.values {
            Values::Named(names) => names.iter().position(|name| name == text)? as i64,
            Values::IntegersFrom(start) => text.parse::<i64>().ok()?.checked_sub(*start)?,
        };
        u32::try_from(value).ok().filter(|&value| value < self.size)
    }
}

/// Two ranges with the same ends are one class. An enumeration equals only itself.
impl PartialEq for Class {
    fn eq(&self, other: &Class) -> bool {
        match (&self.values, &other.values) {
            (Values::IntegersFrom(a), Values::IntegersFrom(b)) => (a, self.size) == (b, other.size),
            _ => std::ptr::eq(self, other),
        }
    }
}

/// `dot` is the empty product.
pub type Sort = Vec<Rc<Class>>;

/// How many colours it has. [`Declarations::sort`] has checked that this fits.
pub fn cardinality(sort: &[Rc<Class>]) -> u64 {
    sort.iter().map(|class| u64::from(class.size)).product()
}

/// The components of a colour, as text.
pub fn components(sort: &[Rc<Class>], mut colour: u64) -> Vec<String> {
    let mut texts = Vec::from_iter(sort.iter().rev().map(|class| {
        let digit = colour % u64::from(class.size);
        colour /= u64::from(class.size);
        class.text(digit as u32)
    }));
    texts.reverse();
    texts
}

pub struct Variable {
    pub name: String,
    pub sort: Sort,
    /// The positions of its components in a binding.
    pub positions: Range<usize>,
}

pub struct Partition {
    pub whole: Rc<Class>,
    pub parts: Rc<Class>,
    /// By value of `whole`.
    pub part_of: Rc<[u32]>,
}

/// What a `<useroperator>` refers to.
#[derive(Clone)]
pub enum Operator<'a> {
    Constant(Rc<Class>, u32),
    Part(Rc<Partition>, u32),
    /// A `<namedoperator>`.
    Defined(Element<'a>),
}

pub struct Declarations<'a> {
    written_sorts: FxHashMap<&'a str, Element<'a>>,
    sorts: FxHashMap<&'a str, Sort>,
    pub partitions: FxHashMap<&'a str, Rc<Partition>>,
    pub operators: FxHashMap<&'a str, Operator<'a>>,
    pub variable_ids: FxHashMap<&'a str, usize>,
    pub variables: Vec<Variable>,
    /// By position in a binding, the size of its class.
    pub sizes: Vec<u32>,
    pub booleans: Rc<Class>,
}

fn declare<'a, T>(
    table: &mut FxHashMap<&'a str, T>,
    element: Element<'a>,
    meaning: T,
) -> Result<()> {
    checkpoint(size_of::<T>() + size_of::<&str>());
    let id = element.required("id")?;
    let earlier = table.insert(id, meaning);
    earlier.map_or(Ok(()), |_| Err(element.refusal(format!("the id `{id}` is used twice"))))
}

impl<'a> Declarations<'a> {
    pub fn of(labels: &[Element<'a>]) -> Result<Declarations<'a>> {
        let mut declarations = Declarations {
            written_sorts: FxHashMap::default(),
            sorts: FxHashMap::default(),
            partitions: FxHashMap::default(),
            operators: FxHashMap::default(),
            variable_ids: FxHashMap::default(),
            variables: Vec::new(),
            sizes: Vec::new(),
            booleans: Class::of_names(vec!["false".to_owned(), "true".to_owned()], false),
        };
        let (mut sorts, mut variables) = (Vec::new(), Vec::new());
        for &label in labels {
            let Some(structure) = label.child("structure") else {
                if text_of(label).is_empty() {
                    continue;
                }
                return Err(label.unsupported("without a `<structure>`"));
            };
            for element in structure.children().flat_map(Element::children) {
                match element.name() {
                    "namedsort" | "partition" => {
                        declare(&mut declarations.written_sorts, element, element)?;
                        sorts.push(element);
                    }
                    "namedoperator" => {
                        declare(&mut declarations.operators, element, Operator::Defined(element))?;
                    }
                    "variabledecl" => variables.push(element),
                    _ => return Err(element.unsupported("as a declaration")),
                }
            }
        }
        for sort in sorts {
            declarations.named_sort(sort, sort.required("id")?, 0)?;
        }
        for variable in named(&variables) {
            let sort = declarations.sort(variable.element.only_child()?)?;
            let Declarations { variable_ids, variables, sizes, .. } = &mut declarations;
            declare(variable_ids, variable.element, variables.len())?;
            let positions = sizes.len()..sizes.len() + sort.len();
            sizes.extend(sort.iter().map(|class| class.size));
            variables.push(Variable { name: variable.name, sort, positions });
        }
        Ok(declarations)
    }

    pub fn sort(&mut self, element: Element<'a>) -> Result<Sort> {
        self.nested_sort(element, 0)
    }

    fn named_sort(&mut self, user: Element<'a>, id: &'a str, depth: usize) -> Result<Sort> {
        if let Some(known) = self.sorts.get(id) {
            return Ok(known.clone());
        }
        let sort = match self.written_sorts.get(id) {
            None => return Err(user.refusal(format!("no sort has the id `{id}`"))),
            Some(&written) if written.name() == "partition" => {
                let partition = self.partition(written, depth)?;
                self.partitions.insert(id, partition.clone());
                vec![partition.parts.clone()]
            }
            Some(&written) => self.nested_sort(written.only_child()?, depth + 1)?,
        };
        self.sorts.insert(id, sort.clone());
        Ok(sort)
    }

    fn nested_sort(&mut self, element: Element<'a>, depth: usize) -> Result<Sort> {
        if depth > MOST_NESTING {
            return Err(element.refusal("this sort is nested too deeply, or is defined by itself"));
        }
        match element.name() {
            "dot" => Ok(Sort::new()),
            "bool" => Ok(vec![self.booleans.clone()]),
            "usersort" => self.named_sort(element, element.required("declaration")?, depth),
            "finiteintrange" => Ok(vec![integer_range(element)?]),
            "cyclicenumeration" | "finiteenumeration" => {
                let constants = members(element, element.children(), "feconstant")?;
                let class = class_of(&constants, element.name() == "cyclicenumeration");
                for (&constant, value) in constants.iter().zip(0..) {
                    declare(
                        &mut self.operators,
                        constant,
                        Operator::Constant(class.clone(), value),
                    )?;
                }
                Ok(vec![class])
            }
            "productsort" => {
                let mut product = Sort::new();
                for factor in element.children() {
                    product.extend(self.nested_sort(factor, depth + 1)?);
                    let mut sizes = product.iter().map(|class| u64::from(class.size));
                    if product.len() > MOST_COMPONENTS
                        || sizes.try_fold(1, u64::checked_mul).is_none()
                    {
                        return Err(element.refusal(format!(
                            "a product may have {MOST_COMPONENTS} components, and fewer than 2^64 colours"
                        )));
                    }
                }
                Ok(product)
            }
            _ => Err(element.unsupported("as a sort")),
        }
    }

    fn partition(&mut self, element: Element<'a>, depth: usize) -> Result<Rc<Partition>> {
        let is_part = |child: &Element<'_>| child.name() == "partitionelement";
        let sort = element.children().find(|child| !is_part(child));
        let sort = sort.map(|sort| self.nested_sort(sort, depth + 1)).transpose()?;
        let Some([whole]) = sort.as_deref() else {
            return Err(element.refusal("a partition must divide an enumeration or a range"));
        };
        let parts = members(element, element.children().filter(is_part), "partitionelement")?;
        let mut part_of = Vec::new();
        for (part, number) in parts.iter().zip(0..) {
            for member in part.children() {
                let constant = self.constant(member)?.filter(|(class, _)| class == whole);
                let foreign = || member.refusal("this is no constant of the sort that is divided");
                part_of.push((constant.ok_or_else(foreign)?.1, number));
            }
        }
        part_of.sort_unstable();
        if !part_of.iter().map(|member| member.0).eq(0..whole.size) {
            return Err(element.refusal("a partition must have each colour in exactly one part"));
        }
        let partition = Rc::new(Partition {
            whole: whole.clone(),
            parts: class_of(&parts, false),
            part_of: part_of.into_iter().map(|member| member.1).collect(),
        });
        for (&part, number) in parts.iter().zip(0..) {
            declare(&mut self.operators, part, Operator::Part(partition.clone(), number))?;
        }
        Ok(partition)
    }

    pub fn operator(&self, user: Element<'a>) -> Result<Operator<'a>> {
        let id = user.required("declaration")?;
        let unknown = || user.refusal(format!("no constant or operator has the id `{id}`"));
        self.operators.get(id).cloned().ok_or_else(unknown)
    }

    /// The class and the value of a term, if it is a constant of one class.
    pub fn constant(&mut self, term: Element<'a>) -> Result<Option<(Rc<Class>, u32)>> {
        let class = match term.name() {
            "useroperator" => {
                return Ok(match self.operator(term)? {
                    Operator::Constant(class, value) => Some((class, value)),
                    Operator::Part(partition, number) => Some((partition.parts.clone(), number)),
                    Operator::Defined(_) => None,
                });
            }
            "booleanconstant" => self.booleans.clone(),
            "finiteintrangeconstant" => integer_range(term.only_child()?)?,
            _ => return Ok(None),
        };
        let text = term.required("value")?;
        let value = class.value_of(text);
        let value = value.ok_or_else(|| term.refusal(format!("its sort has no value `{text}`")))?;
        Ok(Some((class, value)))
    }
}

/// `children`, of which there must be some, all with this name.
fn members<'a>(
    parent: Element<'a>,
    children: impl Iterator<Item = Element<'a>>,
    name: &str,
) -> Result<Vec<Element<'a>>> {
    let members = Vec::from_iter(children);
    match members.iter().find(|member| member.name() != name) {
        Some(other) => Err(other.unsupported(&format!("in `<{}>`", parent.name()))),
        None if members.is_empty() => Err(parent.refusal(format!("this needs a `<{name}>`"))),
        None => Ok(members),
    }
}

fn class_of(members: &[Element<'_>], is_cyclic: bool) -> Rc<Class> {
    Class::of_names(named(members).into_iter().map(|member| member.name).collect(), is_cyclic)
}

fn integer_range(element: Element<'_>) -> Result<Rc<Class>> {
    let end = |name: &str| {
        let text = element.required(name)?;
        text.parse::<i64>().map_err(|_| element.refusal(format!("`{text}` is not an integer")))
    };
    let (start, end) = (end("start")?, end("end")?);
    let size = u32::try_from(i128::from(end) - i128::from(start) + 1).ok().filter(|&size| size > 0);
    let size =
        size.ok_or_else(|| element.refusal("a range must have from 1 to 2^32 - 1 values"))?;
    Ok(Rc::new(Class { size, is_cyclic: false, values: Values::IntegersFrom(start) }))
}
