//! Expands the files and folders that a user names into model files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::import::{Format, is_model};

pub struct ModelFile {
    pub path: PathBuf,
    /// It was found by searching a folder, and was not also named.
    pub is_in_folder: bool,
    /// Why it cannot be a model, if that is known already.
    pub error: Option<String>,
}

/// Lists each file once, in the order of `paths`. The files of a folder are sorted by name.
pub fn discover(paths: &[PathBuf]) -> Vec<ModelFile> {
    let mut seen = HashSet::new();
    let all = paths.iter().flat_map(|path| {
        if path.is_dir() {
            walk(path)
        } else {
            vec![ModelFile { path: path.clone(), is_in_folder: false, error: None }]
        }
    });
    let named: HashSet<&PathBuf> = paths.iter().collect();
    let distinct = all.filter(|found| seen.insert(found.path.clone()));
    distinct
        .map(|file| ModelFile {
            is_in_folder: file.is_in_folder && !named.contains(&file.path),
            ..file
        })
        .collect()
}

/// Hidden entries hold version control, editors' lock files and resource forks.
fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn walk(folder: &Path) -> Vec<ModelFile> {
    let entries = WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_hidden(entry));
    let found = entries.filter_map(|entry| match entry {
        Ok(entry) if entry.file_type().is_file() && is_model(entry.path()) => {
            Some(ModelFile { path: entry.into_path(), is_in_folder: true, error: None })
        }
        Ok(_) => None,
        Err(error) => {
            let path = error.path().unwrap_or(folder).to_owned();
            let may_hide_a_model =
                error.loop_ancestor().is_none() && (path.is_dir() || Format::of(&path).is_some());
            may_hide_a_model.then(|| ModelFile {
                path,
                is_in_folder: true,
                error: Some(error.to_string()),
            })
        }
    });
    let mut found: Vec<ModelFile> = found.collect();
    if found.is_empty() {
        found.push(ModelFile {
            path: folder.to_owned(),
            is_in_folder: false,
            error: Some(format!("{} holds no model", folder.display())),
        });
    }
    found
}
