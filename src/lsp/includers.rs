//! Finds the files that may include a given one. An included file can use the names of its
//! includer, so it is read as a part of that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::{DirEntry, WalkDir};

use super::documents::Documents;
use crate::base::disk::{canonical, folder_of};
use crate::base::{decode, read_bounded};
use crate::import::extension;

/// The search of one folder ends after this many files and folders.
const MOST_ENTRIES: usize = 50_000;
const MOST_FILE_BYTES: u64 = 16 << 20;

/// The files that `text` names in quotes after the word `include`. It needs no parser, and may
/// find too many.
fn included_by(file: &Path, text: &str) -> Vec<PathBuf> {
    let href = |(at, word): (usize, &str)| {
        let rest = &text[at + word.len()..];
        let tag = &rest[..rest.floor_char_boundary(4096)];
        let tag = tag.split_once('>').map_or(tag, |(tag, _)| tag);
        let rest = tag
            .split_once("href")
            .and_then(|(_, rest)| rest.trim_start().strip_prefix('='))
            .unwrap_or(tag);
        let rest = rest.trim_start();
        let quote = rest.chars().next().filter(|quote| "\"'".contains(*quote))?;
        let (href, _) = rest[1..].split_once(quote)?;
        Some(canonical(&folder_of(file).join(href.trim().replace("&amp;", "&").replace('\\', "/"))))
    };
    text.match_indices("include").filter_map(href).collect()
}

#[derive(Default)]
pub struct Includers {
    /// Each model file on disk, with its time and what it includes.
    on_disk: BTreeMap<PathBuf, (Option<SystemTime>, Vec<PathBuf>)>,
}

impl Includers {
    /// Looks through all of `folders`, and at the files beside and just above each open one.
    /// It reads nothing outside of `root`.
    pub fn search(
        &mut self,
        folders: &BTreeSet<PathBuf>,
        root: Option<&Path>,
        documents: &Documents,
    ) {
        let is_allowed = |path: &Path| root.is_none_or(|root| path.starts_with(root));
        let near: BTreeSet<&Path> = documents
            .all()
            .flat_map(|document| document.path.ancestors().skip(1).take(2))
            .filter(|folder| is_allowed(folder))
            .collect();
        let walks = folders
            .iter()
            .map(WalkDir::new)
            .chain(near.into_iter().map(|folder| WalkDir::new(folder).max_depth(1)));
        let is_source = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0
                || !(name.starts_with('.') || name == "node_modules" || name == "target")
        };
        let mut earlier = std::mem::take(&mut self.on_disk);
        for entry in walks
            .flat_map(|walk| walk.into_iter().filter_entry(is_source).take(MOST_ENTRIES))
            .flatten()
        {
            let is_a_model = matches!(extension(entry.path()).as_str(), "csm" | "cxl");
            let Some(Ok(metadata)) = is_a_model.then(|| entry.path().metadata()) else { continue };
            let (file, time) = (canonical(entry.path()), metadata.modified().ok());
            if metadata.is_file() && metadata.len() <= MOST_FILE_BYTES && is_allowed(&file) {
                let known = earlier.remove(&file).filter(|known| known.0 == time);
                let read =
                    || Some(included_by(&file, &decode(&read_bounded(&file).ok()?).ok()?.text));
                self.on_disk
                    .entry(file.clone())
                    .or_insert_with(|| known.unwrap_or_else(|| (time, read().unwrap_or_default())));
            }
        }
    }

    /// Each file that leads to `file` by includes, the farthest first, and then `file` itself.
    pub fn of(&self, file: &Path, documents: &Documents) -> Vec<PathBuf> {
        let open: Vec<_> = documents
            .all()
            .map(|document| (&document.canonical, included_by(&document.path, &document.text)))
            .collect();
        let closed = self.on_disk.iter().filter(|(path, _)| documents.at(path).is_none());
        let all = closed
            .map(|(path, known)| (path, &known.1))
            .chain(open.iter().map(|(path, included)| (*path, included)));
        let (mut found, mut next) = (vec![file.to_owned()], 0);
        while let Some(inner) = found.get(next).cloned() {
            for (outer, _) in all.clone().filter(|(_, included)| included.contains(&inner)) {
                if !found.contains(outer) {
                    found.push(outer.clone());
                }
            }
            next += 1;
        }
        // A file may include both `file` and another includer of it, and must come before that one.
        found.reverse();
        found.sort_by_cached_key(|path| {
            all.clone().any(|(_, included)| included.contains(path)) || path == file
        });
        found
    }
}
