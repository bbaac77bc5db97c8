//! The result cache of `--cache`, and the digests that say whether a stored result still applies.
//!
//! The cache is content-addressed: a file's name is a SHA-256 digest of the model's text, the
//! options and csmv's binary. So an entry is never stale, and a damaged one counts as missing.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::Finished;
use crate::base::cancellation::checkpoint;
use crate::base::limited_writer::write_json_within;
use crate::base::limits::{Limits, Stop};
use crate::base::{Diagnostics, Sources};
use crate::check::Outcome;
use crate::check::trimming::{FEW_VALUES, held_values, size_of_evidence};
use crate::import;
use crate::lang::Overrides;
use crate::model::semantics::Value;

pub fn digest<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part.as_ref());
    }
    hexadecimal(hasher)
}

fn hexadecimal(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A digest of the text of a file and of all that it includes.
pub fn fingerprint(path: &Path, overrides: &Overrides) -> String {
    digest(import::prescan(path, overrides).sources.texts())
}

/// A digest of the text of a file that includes nothing, such as a variable order.
pub fn fingerprint_of_text(path: &Path) -> String {
    let mut sources = Sources::default();
    // The job reports a file that cannot be read.
    _ = sources.load(path, &mut Diagnostics::default());
    digest(sources.texts())
}

/// The JSON of `value`, preceded by its digest so that damage is noticed.
pub fn to_checksummed_json(value: &impl Serialize) -> String {
    with_checksum(serde_json::to_string(value).expect("a result has only plain keys"))
}

fn with_checksum(mut json: String) -> String {
    json.insert_str(0, &(digest([&json]) + " "));
    json
}

/// [`to_checksummed_json`] within a job's `limits`, for a caller that will spend time and memory
/// on as many `copies` of it. A result with short traces is always within them.
pub fn to_stored_result(finished: &Finished, limits: &Limits, copies: u32) -> Result<String, Stop> {
    let values = size_of_evidence(&finished.outcome, None, held_values);
    if values <= FEW_VALUES {
        return Ok(to_checksummed_json(finished));
    }
    let room = limits.memory.saturating_sub(values * size_of::<Value>() as u64);
    let (mut json, limits) = (Vec::new(), limits.with_grace().for_first_of(copies));
    write_json_within(&mut json, finished, &limits, room / u64::from(copies))?;
    Ok(with_checksum(String::from_utf8(json).expect("JSON is UTF-8")))
}

/// `None` if the text is damaged.
pub fn from_checksummed_json<T: DeserializeOwned>(stored: &str) -> Option<T> {
    let (_, json) = stored.split_once(' ').filter(|(sum, json)| *sum == digest([json]))?;
    let mut reader = serde_json::Deserializer::from_str(json);
    // A critical tree can be deeper than the usual limit.
    reader.disable_recursion_limit();
    T::deserialize(&mut reader).ok()
}

/// Tells apart builds that have the same version.
pub fn digest_of_the_binary() -> std::io::Result<String> {
    let mut binary = std::fs::File::open(std::env::current_exe()?)?;
    let (mut hasher, mut piece) = (Sha256::new(), Vec::new());
    while binary.by_ref().take(1 << 16).read_to_end(&mut piece)? > 0 {
        hasher.update(&piece);
        piece.clear();
    }
    Ok(hexadecimal(hasher))
}

pub struct ResultCache {
    folder: PathBuf,
    /// The digest of the binary.
    build: String,
}

impl ResultCache {
    pub fn at(folder: &Path) -> Result<ResultCache, String> {
        std::fs::create_dir_all(folder)
            .map_err(|error| format!("cannot make the cache {}: {error}", folder.display()))?;
        let build = digest_of_the_binary().map_err(|error| {
            format!("cannot use the cache, since csmv cannot read its binary: {error}")
        })?;
        Ok(ResultCache { folder: folder.to_owned(), build })
    }

    fn path_of(&self, job: &str) -> PathBuf {
        self.folder.join(digest([&self.build, job])).with_extension("result")
    }

    /// `job` is a digest of the model and the options. An entry that cannot be read within
    /// `limits` counts as missing.
    pub fn find(&self, job: &str, limits: &Limits) -> Option<Finished> {
        let path = self.path_of(job);
        let bytes = path.metadata().ok()?.len() as usize;
        let read = move |path: &Path| {
            checkpoint(bytes);
            from_checksummed_json(&std::fs::read_to_string(path).ok()?)
        };
        import::within(&path, limits, read).ok()?
    }

    /// For a result that [`is_final`].
    pub fn store(&self, job: &str, finished: &Finished, limits: &Limits) -> Result<(), String> {
        // The second copy is the file.
        let stored = to_stored_result(finished, limits, 2)
            .map_err(|stop| format!("the result is not stored in the cache: {stop}"))?;
        crate::base::disk::write_text(&self.path_of(job), &stored)
    }
}

/// False if a limit or an error cut a part of the result short, so that another try may do better.
pub fn is_final(outcome: &Outcome) -> bool {
    let is_cut_short = [outcome.stop, outcome.uncounted]
        .iter()
        .flatten()
        .any(|stop| !matches!(stop, Stop::Unsupported | Stop::Inexact | Stop::Unbounded));
    let lacks_evidence = outcome
        .answers
        .iter()
        .any(|answer| matches!(answer.stop, Some(Stop::Time | Stop::Memory | Stop::Interrupted)));
    !is_cut_short && !lacks_evidence && !outcome.has_errors()
}

#[test]
fn the_wording_of_a_reason_does_not_decide_whether_a_result_is_final() {
    let text = r#"<cxl><machine name="M"><node name="A"/></machine></cxl>"#;
    let mut outcome = crate::crosscheck::check_text(import::Format::Cxl, text);
    outcome.answers[0].reason = Some(Stop::Time.to_string());
    assert!(is_final(&outcome));
    (outcome.answers[0].reason, outcome.answers[0].stop) = (None, Some(Stop::Memory));
    assert!(!is_final(&outcome));
}
