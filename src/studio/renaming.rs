//! Renames a declaration of `.csm` through the symbol table.

use std::path::Path;
use std::sync::Arc;

use super::Reply;
use super::document::Document;
use crate::base::disk::canonical;
use crate::lang::cxl::{edit, symbol_table};
use crate::lang::symbols::{Models, SymbolTable, rename};
use crate::lang::{Unsaved, notation_of};

struct OneModel(Arc<SymbolTable>);

impl Models for OneModel {
    fn containing(&mut self, _: &Path) -> Reply<Vec<Arc<SymbolTable>>> {
        Ok(vec![self.0.clone()])
    }

    fn with_changes(&mut self, main: &Path, changed: &Unsaved) -> Reply<SymbolTable> {
        Ok(symbol_table(main, changed.clone()))
    }
}

/// The text in which the element at `path` is called `name`.
pub fn renamed(document: &Document, path: &[usize], name: &str) -> Reply<String> {
    // This also shows that no include leads out of the workspace.
    document.read()?;
    let root = edit::tree(&document.text, notation_of(&document.path));
    let element = root
        .as_ref()
        .and_then(|root| path.iter().try_fold(root, |parent, &at| parent.children.get(at)));
    let written =
        element.and_then(|element| element.attribute("name")).ok_or("that has no name")?;
    let offset = written.raw.start + usize::from(written.value.value.starts_with('\''));
    let file = canonical(&document.path);
    let table = symbol_table(&file, Unsaved::from([(file.clone(), document.text.as_str().into())]));
    let mut changes = rename(&mut OneModel(Arc::new(table)), &file, offset, name)?;
    let own = changes.remove(&file);
    match changes.keys().next() {
        Some(other) => {
            Err(format!("{} has that name too; rename it in an editor", other.display()))
        }
        None => Ok(own.map_or_else(|| document.text.clone(), |change| change.after())),
    }
}

#[test]
fn a_new_name_reaches_its_uses_unless_it_is_taken() {
    let folder = tempfile::tempdir().unwrap();
    let text = "machine M { node A; node B; A -> B }\nproperty AG !M.A\n".to_owned();
    let root = folder.path().canonicalize().unwrap();
    let document = Document { path: root.join("m.csm"), root, text };
    let expected = "machine M { node 'a b'; node B; 'a b' -> B }\nproperty AG !M.'a b'\n";
    assert_eq!(renamed(&document, &[0, 0], "a b").unwrap(), expected);
    assert!(renamed(&document, &[0, 0], "B").is_err());
}
