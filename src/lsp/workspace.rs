//! Reads the models that the open files are parts of, within limits, and keeps their symbol tables.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::documents::{Documents, Snapshot};
use super::includers::Includers;
use crate::base::cancellation::abandoning;
use crate::base::disk::canonical;
use crate::base::limits::{Interrupt, Limits, Stop};
use crate::lang::symbols::{Models, SymbolTable};
use crate::lang::{FileAccess, Unsaved, cxl};

const MOST_SECONDS: u64 = 10;
const MOST_BYTES: u64 = 2 << 30;

pub const INTERNAL_ERROR: &str = "internal error in csmv; please report it with this text";

pub struct Workspace {
    pub documents: Documents,
    /// Raised when the present work is no longer wanted.
    pub interrupt: Interrupt,
    /// The canonical folder outside of which no file is read.
    pub root: Option<PathBuf>,
    folders: BTreeSet<PathBuf>,
    includers: Includers,
    has_searched: bool,
    /// By main file.
    tables: BTreeMap<PathBuf, (Snapshot, Arc<SymbolTable>)>,
    /// Holds the parts of the library that the editor has been sent to.
    library: Option<tempfile::TempDir>,
}

impl Workspace {
    pub fn new(folders: BTreeSet<PathBuf>) -> Workspace {
        let (documents, interrupt, includers, tables) = Default::default();
        Workspace {
            documents,
            interrupt,
            root: None,
            folders,
            includers,
            has_searched: false,
            tables,
            library: None,
        }
    }

    /// Files may have come, gone or changed.
    pub fn look_at_the_disk(&mut self) {
        self.has_searched = false;
        self.tables.clear();
    }

    /// The files that may be the main file of a model with `file` in it, the outermost first.
    pub fn main_files(&mut self, file: &Path) -> Vec<PathBuf> {
        if !std::mem::replace(&mut self.has_searched, true) {
            self.includers.search(&self.folders, self.root.as_deref(), &self.documents);
        }
        self.includers.of(file, &self.documents)
    }

    /// Runs `job` on a thread of its own. The error says why it has no result.
    pub fn limited<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Clone + Send + 'static,
    ) -> Result<T, String> {
        let limits = Limits::new(Some(Duration::from_secs(MOST_SECONDS)), MOST_BYTES)
            .stopped_by(&self.interrupt);
        match catch_unwind(AssertUnwindSafe(|| abandoning(&limits, job))) {
            Ok(Err(Stop::Time)) => {
                Err(format!("this model takes more than {MOST_SECONDS} s to read"))
            }
            Ok(Err(Stop::Memory)) => {
                Err(format!("this model takes more than {} GB to read", MOST_BYTES >> 30))
            }
            Ok(result) => result.map_err(|stop| stop.to_string()),
            Err(_) => Err(INTERNAL_ERROR.to_owned()),
        }
    }

    /// Runs `reader` on the model of `main`, with the open texts and those that are `changed`.
    pub fn read<T: Send + 'static>(
        &self,
        reader: fn(&Path, FileAccess) -> T,
        main: &Path,
        changed: &Unsaved,
    ) -> Result<T, String> {
        let path = self.documents.at(main).map_or(main, |document| &document.path).to_owned();
        let mut unsaved = self.documents.unsaved();
        unsaved.extend(changed.clone());
        let access = FileAccess { root: self.root.clone(), unsaved };
        self.limited(move || reader(&path, access))
    }

    fn table(&mut self, main: &Path) -> Result<Arc<SymbolTable>, String> {
        self.tables.retain(|_, (snapshot, _)| self.documents.is_current(snapshot));
        if let Some((_, table)) = self.tables.get(main) {
            return Ok(table.clone());
        }
        let table = Arc::new(self.read(cxl::symbol_table, main, &Unsaved::new())?);
        self.tables
            .insert(main.to_owned(), (self.documents.snapshot(table.files.paths()), table.clone()));
        Ok(table)
    }

    /// The tables of up to `most` models that have `file` in them, none a part of another.
    pub fn tables(&mut self, file: &Path, most: usize) -> Result<Vec<Arc<SymbolTable>>, String> {
        let mut tables: Vec<Arc<SymbolTable>> = Vec::new();
        for main in self.main_files(file) {
            if tables.len() < most && tables.iter().all(|table| table.files.id_of(&main).is_none())
            {
                tables.extend(
                    Some(self.table(&main)?).filter(|table| table.files.id_of(file).is_some()),
                );
            }
        }
        Ok(tables)
    }

    /// The table of one model that has `file` in it, if that had another text.
    pub fn table_with(&mut self, file: &Path, text: &str) -> Result<Option<SymbolTable>, String> {
        let changed = Unsaved::from([(file.to_owned(), text.into())]);
        for main in self.main_files(file) {
            let table = self.read(cxl::symbol_table, &main, &changed)?;
            if table.files.id_of(file).is_some() {
                return Ok(Some(table));
            }
        }
        Ok(None)
    }

    /// A file with the text of a part of the library, which is otherwise only in the program.
    pub fn library_file(&mut self, name: &str, text: &str) -> Option<PathBuf> {
        let folder = match &mut self.library {
            Some(folder) => folder,
            none => none.insert(tempfile::Builder::new().prefix("csmv-std-").tempdir().ok()?),
        };
        let file =
            canonical(folder.path()).join(name.trim_start_matches("std:")).with_extension("cxl");
        (file.exists() || std::fs::write(&file, text).is_ok()).then_some(file)
    }
}

impl Models for Workspace {
    fn containing(&mut self, file: &Path) -> Result<Vec<Arc<SymbolTable>>, String> {
        self.tables(file, usize::MAX)
    }

    fn with_changes(&mut self, main: &Path, changed: &Unsaved) -> Result<SymbolTable, String> {
        self.read(cxl::symbol_table, main, changed)
    }
}
