//! Functions that the hardware provides. To everything but firmware they are ordinary functions.
//!
//! One without a result is a *command*. One with a result is a *sensor*: it stands for a typed input for
//! each list of arguments.

use std::ops::Range;

use super::code::Word;
use super::data_type::DataType;
use crate::base::Span;

#[derive(Clone, Debug)]
pub struct External {
    pub function: usize,
    pub parameters: Vec<(String, DataType)>,
    pub returns: Option<DataType>,
    /// Those of a sensor, with its last argument counting fastest.
    pub inputs: Range<usize>,
    pub span: Span,
}

impl External {
    /// By parameter of a sensor, its least value and how many it has.
    pub fn domains(&self) -> Vec<(Word, usize)> {
        let domain = |(_, ty): &(String, DataType)| {
            (ty.ends().unwrap_or_default()[0], ty.cardinality().unwrap_or(1))
        };
        self.parameters.iter().map(domain).collect()
    }

    /// The arguments for the input at this position among its own.
    pub fn arguments(&self, mut position: usize) -> Vec<Word> {
        let mut arguments = Vec::new();
        for (least, count) in self.domains().into_iter().rev() {
            arguments.insert(0, least + (position % count) as Word);
            position /= count;
        }
        arguments
    }
}
