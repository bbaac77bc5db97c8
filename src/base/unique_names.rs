//! Generates distinct identifiers for exported code and diagrams, by adding `_2`, `_3` and so on.

use rustc_hash::FxHashMap;

/// Names that are in use, each with the last number that was put after it.
#[derive(Clone, Default)]
pub struct Names(FxHashMap<String, usize>);

impl Names {
    pub fn fresh(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.0.contains_key(&name) {
            let number = self.0.entry(wanted.to_owned()).and_modify(|last| *last += 1).or_default();
            name = format!("{wanted}_{number}");
        }
        self.0.insert(name.clone(), 1);
        name
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn taken(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }
}
