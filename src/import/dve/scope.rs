//! The model that is being built, and what its names mean.

use std::sync::Arc;

use indexmap::IndexMap;

use super::syntax::{Mistake, OrMistake, Token};
use crate::base::cancellation::checkpoint;
use crate::base::{Diagnostics, Span, nearest};
use crate::model::code::{Code, DataVariableId, Word};
use crate::model::{Channel, MachineId, Network, NodeId};

/// The most parts that all guards and actions together may have.
const MOST_TERMS: usize = 4_000_000;

pub type Names<'a, T> = IndexMap<&'a str, T, rustc_hash::FxBuildHasher>;

#[derive(Clone, Copy)]
pub enum Data {
    Constant(Word),
    Variable(DataVariableId),
    /// A variable of the model that nothing may write.
    ConstantArray(DataVariableId),
}

pub struct DeclaredChannel {
    /// The range of each value of a message, if the channel has types.
    pub types: Option<Vec<[Word; 2]>>,
    /// The variable for the length of its buffer. One for each value of a message follows it.
    pub buffer: Option<DataVariableId>,
    /// Made by its first rendezvous, which also tells how many values an untyped channel carries.
    pub rendezvous: Option<Arc<Channel>>,
}

pub struct Process<'a> {
    /// `None` for the property process.
    pub machine: Option<MachineId>,
    pub token: Token<'a>,
    pub locals: Names<'a, Data>,
    pub states: Names<'a, NodeId>,
    pub initial: NodeId,
    /// By state.
    pub is_committed: Vec<bool>,
}

pub struct Scope<'a> {
    pub model: Network,
    pub diagnostics: &'a mut Diagnostics,
    pub globals: Names<'a, Data>,
    pub channels: Names<'a, DeclaredChannel>,
    pub processes: Names<'a, Process<'a>>,
    /// The position of the process that is being read.
    pub current: Option<usize>,
    /// By text: the position among the model's predicates.
    pub predicates: rustc_hash::FxHashMap<String, usize>,
    terms: usize,
}

pub fn unknown<'n>(kind: &str, name: &Token<'_>, known: impl Iterator<Item = &'n str>) -> Mistake {
    name.mistake(format!("unknown {kind} `{}`", name.text())).with_help(nearest(name.text(), known))
}

/// The position of `name` among `names`.
pub fn look_up<T>(kind: &str, name: &Token<'_>, names: &Names<'_, T>) -> OrMistake<usize> {
    names.get_index_of(name.text()).ok_or_else(|| unknown(kind, name, names.keys().copied()))
}

pub fn declared_twice(name: &Token<'_>) -> Mistake {
    name.mistake(format!("`{}` is declared twice", name.text()))
}

impl Process<'_> {
    pub fn state(&self, name: &Token<'_>) -> OrMistake<NodeId> {
        Ok(self.states[look_up("state", name, &self.states)?])
    }
}

impl<'a> Scope<'a> {
    pub fn new(model: Network, diagnostics: &'a mut Diagnostics) -> Scope<'a> {
        let (globals, channels, processes, predicates) = Default::default();
        let (current, terms) = (None, 0);
        Scope { model, diagnostics, globals, channels, processes, current, predicates, terms }
    }

    pub fn process(&self) -> &Process<'a> {
        &self.processes[self.current.expect("a process is being read")]
    }

    /// Runs `read`, and reports its mistake. Past the limit on size, nothing more is read.
    pub fn reporting<T>(&mut self, read: impl FnOnce(&mut Self) -> OrMistake<T>) -> Option<T> {
        (self.terms <= MOST_TERMS).then_some(())?;
        read(self).map_err(|mistake| mistake.report(self.diagnostics)).ok()
    }

    /// Counts parts of guards and actions towards their limit.
    pub fn charge(&mut self, terms: usize, span: Span) -> OrMistake<()> {
        self.terms = self.terms.saturating_add(terms);
        if self.terms > MOST_TERMS {
            let message = format!("the guards and effects expand to more than {MOST_TERMS} terms");
            return Err(Mistake::new(span, message));
        }
        checkpoint(terms * size_of::<Code>());
        Ok(())
    }
}
