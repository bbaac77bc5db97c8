//! Finds and parses a project's files, each once, the built-in library among them.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::items::CxlDocument;
use super::schema;
use crate::base::disk::canonical;
use crate::base::{Diagnostics, FileId, Sources, nearest};
use crate::lang::symbols::{Recorder, parse_leniently};
use crate::lang::xml::{Element, Text};
use crate::lang::{FileAccess, Files, parse_source};

pub const LIBRARY: [(&str, &str); 7] = [
    ("std:bounded-buffer", include_str!("../../../cxl/std/bounded-buffer.cxl")),
    ("std:lossy-channel", include_str!("../../../cxl/std/lossy-channel.cxl")),
    ("std:mutex", include_str!("../../../cxl/std/mutex.cxl")),
    ("std:reliable-channel", include_str!("../../../cxl/std/reliable-channel.cxl")),
    ("std:round-robin-arbiter", include_str!("../../../cxl/std/round-robin-arbiter.cxl")),
    ("std:semaphore", include_str!("../../../cxl/std/semaphore.cxl")),
    ("std:timer", include_str!("../../../cxl/std/timer.cxl")),
];

#[derive(Clone)]
pub struct ProjectFile {
    pub id: FileId,
    pub document: Rc<CxlDocument>,
}

#[derive(Default)]
pub struct ProjectFiles {
    pub sources: Sources,
    /// By canonical path; `None` for a file that could not be parsed.
    parsed: FxHashMap<PathBuf, Option<ProjectFile>>,
    paths: FxHashMap<FileId, PathBuf>,
    /// Where the includes of a source without a path are looked for.
    default_folder: PathBuf,
    access: FileAccess,
    /// With a symbol table to fill, reading goes on after any error.
    pub symbols: Option<Rc<RefCell<Recorder>>>,
}

impl ProjectFiles {
    pub fn within(access: FileAccess) -> ProjectFiles {
        ProjectFiles { access, ..ProjectFiles::default() }
    }

    pub fn finish(self, main: &Path) -> Files {
        let paths = self.paths.into_iter().map(|(id, path)| (id, canonical(&path))).collect();
        Files { sources: self.sources, main: main.to_owned(), paths }
    }

    /// Takes a built tree as the main file. Its spans point into `sources`, and its includes are
    /// relative to the folder of `path`.
    pub fn adopt(
        &mut self,
        root: Element,
        path: &Path,
        sources: Sources,
        diagnostics: &mut Diagnostics,
    ) -> Option<ProjectFile> {
        self.sources = sources;
        self.default_folder = path.parent().unwrap_or(Path::new("")).to_owned();
        Some(ProjectFile {
            id: root.span.file,
            document: Rc::new(schema::document(root, diagnostics)?),
        })
    }

    pub fn open_unsaved(
        &mut self,
        path: &Path,
        text: &str,
        diagnostics: &mut Diagnostics,
    ) -> Option<ProjectFile> {
        let id = self.sources.add(path.display().to_string(), text);
        self.paths.insert(id, path.to_owned());
        let file = self.parse(id, diagnostics);
        self.parsed.insert(canonical(path), file.clone());
        file
    }

    pub fn parse(&mut self, id: FileId, diagnostics: &mut Diagnostics) -> Option<ProjectFile> {
        let (name, text) = (self.sources.name(id), self.sources.text(id));
        let root = match &self.symbols {
            None => parse_source(id, name, text, diagnostics)?,
            Some(symbols) => {
                let (root, error) = parse_leniently(id, name, text);
                symbols.borrow_mut().add_file(root.as_ref(), error);
                root?
            }
        };
        Some(ProjectFile { id, document: Rc::new(schema::document(root, diagnostics)?) })
    }

    /// The error says why the file cannot be read; mistakes in it go to `diagnostics`.
    pub fn open(
        &mut self,
        path: &Path,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<ProjectFile>, String> {
        let key = canonical(path);
        if !self.parsed.contains_key(&key) {
            let id = match self.access.unsaved.get(&key) {
                Some(text) => self.sources.add(path.display().to_string(), &**text),
                None => self.sources.load(path, diagnostics)?,
            };
            self.paths.insert(id, path.to_owned());
            let file = self.parse(id, diagnostics);
            self.parsed.insert(key.clone(), file);
        }
        Ok(self.parsed[&key].clone())
    }

    pub fn include(&mut self, href: &Text, diagnostics: &mut Diagnostics) -> Option<ProjectFile> {
        if href.value.starts_with("std:") {
            return self.include_from_library(href, diagnostics);
        }
        let folder = self
            .paths
            .get(&href.span().file)
            .and_then(|path| path.parent())
            .unwrap_or(&self.default_folder);
        // A project written on Windows may separate its folders by backslashes.
        let path = folder.join(href.value.replace('\\', "/"));
        if self.access.root.as_ref().is_some_and(|root| !crate::base::disk::is_inside(root, &path))
        {
            diagnostics.error(href.span(), "this file is outside the workspace");
            return None;
        }
        let opened = if path.exists() && !path.is_file() {
            Err(format!("cannot include {}: it is not a file", path.display()))
        } else {
            self.open(&path, diagnostics)
        };
        opened.unwrap_or_else(|message| {
            diagnostics.error_with_help(href.span(), message, || nearest_file(&path));
            None
        })
    }

    fn include_from_library(
        &mut self,
        href: &Text,
        diagnostics: &mut Diagnostics,
    ) -> Option<ProjectFile> {
        let wanted = href.value.trim_end_matches(".cxl").trim_end_matches(".csm").replace('_', "-");
        let Some(&(name, text)) = LIBRARY.iter().find(|part| part.0 == wanted) else {
            let names = LIBRARY.map(|part| part.0);
            let message =
                format!("the library has no `{}`; it has {}", href.value, names.join(", "));
            diagnostics.error_with_help(href.span(), message, || nearest(&href.value, names));
            return None;
        };
        if !self.parsed.contains_key(Path::new(name)) {
            let id = self.sources.add(name, text);
            let file = self.parse(id, diagnostics);
            self.parsed.insert(name.into(), file);
        }
        self.parsed[Path::new(name)].clone()
    }
}

fn nearest_file(missing: &Path) -> Option<String> {
    let folder = crate::base::disk::folder_of(missing);
    let names =
        folder.read_dir().ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    nearest(
        missing.file_name()?.to_str()?,
        names.filter(|name| name.ends_with(".cxl") || name.ends_with(".csm")),
    )
}
