//! Which files the paths on the command line stand for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::import::{Format, is_model};

pub struct Found {
    pub path: PathBuf,
    pub is_in_folder: bool,
    /// Why it cannot be a model, if that is known already.
    pub problem: Option<String>,
}

/// The files, each once, in the order of the paths and within a folder by name.
pub fn discover(paths: &[PathBuf]) -> Vec<Found> {
    let mut seen = HashSet::new();
    let all = paths.iter().flat_map(|path| {
        if path.is_dir() {
            walk(path)
        } else {
            vec![Found { path: path.clone(), is_in_folder: false, problem: None }]
        }
    });
    let named: HashSet<&PathBuf> = paths.iter().collect();
    let distinct = all.filter(|found| seen.insert(found.path.clone()));
    distinct
        .map(|own| Found { is_in_folder: own.is_in_folder && !named.contains(&own.path), ..own })
        .collect()
}

/// Hidden entries hold version control, editors' lock files and resource forks.
fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn walk(folder: &Path) -> Vec<Found> {
    let entries = WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_hidden(entry));
    let found = entries.filter_map(|entry| match entry {
        Ok(entry) if entry.file_type().is_file() && is_model(entry.path()) => {
            Some(Found { path: entry.into_path(), is_in_folder: true, problem: None })
        }
        Ok(_) => None,
        Err(error) => {
            let path = error.path().unwrap_or(folder).to_owned();
            let may_hide_a_model =
                error.loop_ancestor().is_none() && (path.is_dir() || Format::of(&path).is_some());
            may_hide_a_model.then(|| Found {
                path,
                is_in_folder: true,
                problem: Some(error.to_string()),
            })
        }
    });
    let mut found: Vec<Found> = found.collect();
    if found.is_empty() {
        found.push(Found {
            path: folder.to_owned(),
            is_in_folder: false,
            problem: Some(format!("{} holds no model", folder.display())),
        });
    }
    found
}
