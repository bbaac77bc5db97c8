//! Keeps the trees of texts that have been parsed. A language server reads a model again after each
//! keystroke, and nearly all of its guards and actions are then the same.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::error::ParseResult;

/// How much text one generation of trees may stand for.
const MOST_BYTES: usize = 1 << 19;
const BYTES_PER_ENTRY: usize = 16;

static IS_ON: AtomicBool = AtomicBool::new(false);

/// For the rest of this process. A command that reads each file once would only lose by it.
pub fn keep_parsed_trees() {
    IS_ON.store(true, Ordering::Relaxed);
}

pub fn keeps_trees() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// A tree that is not asked for during a whole generation is dropped.
struct Generations<T> {
    young: FxHashMap<String, T>,
    old: FxHashMap<String, T>,
    young_bytes: usize,
}

/// The trees of one parser.
pub struct Memo<T>(LazyLock<Mutex<Generations<T>>>);

impl<T: Clone> Memo<T> {
    pub const fn new() -> Memo<T> {
        Memo(LazyLock::new(|| {
            let (young, old) = Default::default();
            Mutex::new(Generations { young, old, young_bytes: 0 })
        }))
    }

    /// What `parse` gives must depend only on `text`.
    pub fn tree(&self, text: &str, parse: impl FnOnce() -> ParseResult<T>) -> ParseResult<T> {
        if !keeps_trees() || text.len() > MOST_BYTES {
            return parse();
        }
        // The lock is not held while parsing, since that may be slow and on an abandoned thread.
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tree) = lock().young.get(text) {
            return Ok(tree.clone());
        }
        let old = lock().old.remove(text);
        let (tree, mut kept) = (old.map_or_else(parse, Ok)?, lock());
        if kept.young_bytes > MOST_BYTES {
            (kept.old, kept.young_bytes) = (std::mem::take(&mut kept.young), 0);
        }
        kept.young_bytes += text.len() + BYTES_PER_ENTRY;
        kept.young.insert(text.to_owned(), tree.clone());
        Ok(tree)
    }
}
