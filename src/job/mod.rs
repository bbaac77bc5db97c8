//! Whole jobs on one model, for every front door.

pub mod cache;
mod order_file;
pub mod product;
mod run;

pub use run::{Checking, Engine, Finished, Job, Setup, Task, failed};

/// Whether `name` fits `pattern`, in which `*` stands for any text.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}
