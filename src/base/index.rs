//! Typed indices, so that a node's number cannot be used as a machine's.

/// Declares an index type, and lets it index a `Vec` of its element.
macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident $(for $element:ty)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            pub fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        $(impl std::ops::Index<$name> for Vec<$element> {
            type Output = $element;
            fn index(&self, id: $name) -> &$element {
                &self[id.index()]
            }
        }

        impl std::ops::IndexMut<$name> for Vec<$element> {
            fn index_mut(&mut self, id: $name) -> &mut $element {
                &mut self[id.index()]
            }
        })?
    };
}

pub(crate) use index_type;
