//! Reads a model for an editor, whose files need not be saved and need not be right.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use super::elaborate;
use super::files::{ProjectFile, ProjectFiles};
use crate::base::{Diagnostic, Diagnostics, Span};
use crate::lang::reading::{FileAccess, Files, Overrides};
use crate::lang::symbols::{Pass, Recorder, SymbolTable};

fn open_main(main: &Path, files: &mut ProjectFiles) -> (Option<ProjectFile>, Diagnostics) {
    let mut diagnostics = Diagnostics::default();
    let root = super::open(crate::lang::Origin::File(main), files, &mut diagnostics);
    (root, diagnostics)
}

fn read(
    root: Option<ProjectFile>,
    files: &mut ProjectFiles,
    diagnostics: Diagnostics,
) -> Diagnostics {
    elaborate(root, String::new(), files, diagnostics, &Overrides::default()).1
}

/// The messages that any command would give about the model, each with its span.
pub fn diagnose(main: &Path, access: FileAccess) -> (Files, Vec<(Option<Span>, Diagnostic)>) {
    let mut files = ProjectFiles::within(access);
    let (root, diagnostics) = open_main(main, &mut files);
    let diagnostics = read(root, &mut files, diagnostics);
    (files.finish(main), diagnostics.into_spanned())
}

pub fn symbol_table(main: &Path, access: FileAccess) -> SymbolTable {
    let recorder = Rc::new(RefCell::new(Recorder::default()));
    let mut files = ProjectFiles::within(access);
    files.symbols = Some(recorder.clone());
    let (root, diagnostics) = open_main(main, &mut files);
    let errors = read(root.clone(), &mut files, diagnostics).into_errors().collect();
    if recorder.borrow().has_skipped {
        for pass in [Pass::BothBranches, Pass::OtherBranch] {
            recorder.borrow_mut().pass = pass;
            let mut muted = Diagnostics::default();
            muted.is_muted = true;
            read(root.clone(), &mut files, muted);
        }
    }
    SymbolTable::new(recorder.take(), files.finish(main), errors)
}
