//! The folder that the studio may read and write.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use serde::Deserialize;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::Reply;
use crate::base::disk::{folder_of, is_inside, write_whole};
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
    file: String,
    text: String,
    /// The version that the page last read or wrote; `None` for a new file.
    version: Option<String>,
}

fn version(bytes: &[u8]) -> String {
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
        json!({ "files": files, "first": self.first.as_ref().or(files.first()) })
    }

    pub fn open(&self, name: &str) -> Reply {
        let bytes = read_bounded(&self.resolve(name)?)
            .map_err(|error| format!("cannot read {name}: {error}"))?;
        let text = decode(&bytes).map_err(|why| format!("cannot read {name}: {why}"))?.text;
        Ok(json!({ "text": text, "version": version(&bytes) }))
    }

    /// If the file has changed since the page saw it, nothing is written, and the reply has the
    /// version on disk.
    pub fn save(&self, SaveRequest { file, text, version: known }: SaveRequest) -> Reply {
        let (path, _lock) = (self.resolve(&file)?, self.saving.lock());
        let failed = |error: std::io::Error| format!("cannot write {file}: {error}");
        let old = path.exists().then(|| read_bounded(&path)).transpose().map_err(failed)?;
        let found = old.as_deref().map(version);
        if found != known {
            return Ok(json!({ "isSaved": false, "version": found }));
        }
        let bytes = encode_like(&old.unwrap_or_default(), &text);
        std::fs::create_dir_all(folder_of(&path))
            .and_then(|()| write_whole(&path, &bytes))
            .map_err(failed)?;
        Ok(json!({ "isSaved": true, "version": version(&bytes) }))
    }
}
