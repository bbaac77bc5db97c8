//! Reads the elements that declare types: `type`, `enum` and `record`.

use super::element_reader::{ElementReader, is_identifier};
use super::items::{Item, Parsed, TypeDefinition, TypeItem};
use crate::lang::syntax::code::{TypeAst, parse_type};
use crate::lang::syntax::parse_names;
use crate::lang::xml::{Element, Text};

impl ElementReader<'_> {
    pub fn type_declaration(&mut self) -> Option<Item> {
        let name = self.identifier("name");
        let definition = match self.element.name.as_str() {
            "type" => TypeDefinition::Alias(self.parse_required("is", parse_type)),
            "enum" => {
                let values = self.parse_required("values", parse_names)?;
                for value in
                    values.tree.iter().filter(|value| !value.word().is_some_and(is_identifier))
                {
                    let message = "a value of an enum is one word of letters, digits and `_`";
                    self.diagnostics.error(values.text.span_of(&value.range), message);
                }
                TypeDefinition::Enum(values)
            }
            _ => {
                let children = std::mem::take(&mut self.element.children).into_iter();
                TypeDefinition::Record(children.filter_map(|child| self.field(child)).collect())
            }
        };
        Some(Item::Type(TypeItem { name: name?, definition }))
    }

    fn field(&mut self, element: Element) -> Option<(Text, Option<Parsed<TypeAst>>)> {
        if element.name != "field" {
            self.diagnostics.error(element.span, "a `<record>` holds only `<field>` elements");
            return None;
        }
        let mut reader = ElementReader { element, diagnostics: self.diagnostics };
        reader.check_attributes(&["name", "type"]);
        reader.check_nothing_is_left();
        let ty = reader.parse_required("type", parse_type);
        Some((reader.identifier("name")?, ty))
    }
}
