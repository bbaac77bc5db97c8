//! Prints the JSON of a batch. Small output is held back to the end, so that no warning or progress
//! bar lands in the middle of it. Large output is printed as it is made, and so takes no memory.

use std::io::Write;

use super::console;
use crate::check::Outcome;
use crate::check::analysis::Analysis;
use crate::report::fitting::has_large_json;
use crate::report::json::{DocumentWriter, unwritten_result};

const MOST_HELD_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct JsonPrinter {
    document: DocumentWriter,
    held: Vec<u8>,
}

impl JsonPrinter {
    pub fn add(&mut self, outcome: &Outcome, analysis: Option<&Analysis>) {
        self.document.begin_result(&mut self.held).expect("writing to memory does not fail");
        let result = unwritten_result(outcome, analysis);
        if self.held.len() > MOST_HELD_BYTES || has_large_json(outcome, analysis) {
            console::stream(|out| {
                out.write_all(&std::mem::take(&mut self.held))?;
                Ok(serde_json::to_writer(out, &result)?)
            });
        } else {
            serde_json::to_writer(&mut self.held, &result).expect("a result has only string keys");
        }
    }

    pub fn finish(self, shard: Option<&str>) {
        console::stream(|out| {
            out.write_all(&self.held)?;
            self.document.end(out, shard)
        });
    }
}
