//! The folder that the studio may read and write.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use serde::Deserialize;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::Reply;
use crate::base::disk::{canonical, folder_of, is_inside, write_whole};
use crate::base::{decode, encode_like, read_bounded};
use crate::import::Format;

const MOST_LISTED_FILES: usize = 5000;

pub struct Workspace {
    pub root: PathBuf,
    first: Option<String>,
    /// Held during a save, so that two pages cannot both find a file unchanged and then write it.
    saving: Mutex<()>,
}

#[derive(Deserialize)]
pub struct SaveRequest {
    #[serde(flatten)]
    first: SavedFile,
    /// They are saved together with it, or not at all.
    #[serde(default)]
    others: Vec<SavedFile>,
}

#[derive(Deserialize)]
struct SavedFile {
    file: String,
    text: String,
    /// The version that the page last read or wrote; `None` for a new file.
    version: Option<String>,
}

pub fn version(bytes: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    format!("{:x}", hasher.finish())
}

impl Workspace {
    pub fn at(path: &Path) -> Reply<Workspace> {
        let whole = path
            .canonicalize()
            .map_err(|error| format!("cannot open {}: {error}", path.display()))?;
        let (root, first) = match whole.file_name() {
            _ if whole.is_dir() => (whole, None),
            Some(name) if Format::of(&whole) == Some(Format::Cxl) => {
                (folder_of(&whole).to_owned(), Some(name.to_string_lossy().into_owned()))
            }
            _ => {
                return Err(format!(
                    "the studio opens a folder or a .csm or .cxl file; `csmv convert` may turn {} into one",
                    path.display()
                ));
            }
        };
        Ok(Workspace { root, first, saving: Mutex::new(()) })
    }

    pub fn resolve(&self, name: &str) -> Reply<PathBuf> {
        let path = self.root.join(name);
        let is_project = |path: &Path| Format::of(path) == Some(Format::Cxl);
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
            || !is_inside(&self.root, &path)
        {
            Err(format!("{name} is outside the workspace"))
        } else if !is_project(&path)
            || path.canonicalize().is_ok_and(|target| !is_project(&target) || !target.is_file())
        {
            Err(format!("{name} is not a .csm or .cxl file"))
        } else {
            Ok(path)
        }
    }

    pub fn list(&self) -> Value {
        let entries = WalkDir::new(&self.root).sort_by_file_name().min_depth(1).into_iter();
        let entries =
            entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let name = |entry: walkdir::DirEntry| {
            let parts: Option<Vec<&str>> = entry
                .path()
                .strip_prefix(&self.root)
                .ok()?
                .iter()
                .map(|part| part.to_str())
                .collect();
            Some(parts?.join("/")).filter(|name| {
                Format::of(entry.path()) == Some(Format::Cxl) && self.resolve(name).is_ok()
            })
        };
        let files: Vec<String> =
            entries.flatten().filter_map(name).take(MOST_LISTED_FILES).collect();
        json!({ "files": files, "first": self.first.as_ref().or(files.first()), "folder": version(self.root.as_os_str().as_encoded_bytes()) })
    }

    pub fn open(&self, name: &str) -> Reply {
        let bytes = read_bounded(&self.resolve(name)?)
            .map_err(|error| format!("cannot read {name}: {error}"))?;
        let text = decode(&bytes).map_err(|why| format!("cannot read {name}: {why}"))?.text;
        Ok(json!({ "text": text, "version": version(&bytes) }))
    }

    /// If a file has changed since the page saw it, nothing is written. The reply has the version
    /// on disk of the first file, and under `versions` those of all. After a `failure` to write a later
    /// file, those are of the files that have been written.
    pub fn save(&self, SaveRequest { first, others }: SaveRequest) -> Reply {
        let (_lock, files) =
            (self.saving.lock(), Vec::from_iter([first].into_iter().chain(others)));
        let failed = |file: &str, error: std::io::Error| format!("cannot write {file}: {error}");
        let mut on_disk = Vec::new();
        for SavedFile { file, .. } in &files {
            let path = self.resolve(file)?;
            if on_disk.iter().any(|(_, other): &(_, PathBuf)| canonical(other) == canonical(&path))
            {
                return Err(format!(
                    "{file} has been changed under two names, since one is a link; revert one of them"
                ));
            }
            let bytes = path.exists().then(|| read_bounded(&path)).transpose();
            on_disk.push((bytes.map_err(|error| failed(file, error))?, path));
        }
        let mut versions =
            Vec::from_iter(on_disk.iter().map(|(bytes, _)| bytes.as_deref().map(version)));
        let is_unchanged = files.iter().zip(&versions).all(|(file, found)| file.version == *found);
        if is_unchanged {
            versions.clear();
            for (SavedFile { file, text, .. }, (old, path)) in files.iter().zip(on_disk) {
                let bytes = encode_like(&old.unwrap_or_default(), text);
                match std::fs::create_dir_all(folder_of(&path))
                    .and_then(|()| write_whole(&path, &bytes))
                {
                    Ok(()) => versions.push(Some(version(&bytes))),
                    Err(error) if versions.is_empty() => return Err(failed(file, error)),
                    Err(error) => {
                        return Ok(
                            json!({ "isSaved": false, "versions": versions, "failure": failed(file, error) }),
                        );
                    }
                }
            }
        }
        Ok(json!({ "isSaved": is_unchanged, "version": versions[0], "versions": versions }))
    }
}
