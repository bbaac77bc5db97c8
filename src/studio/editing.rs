//! The edits that the page asks for. One that would make a name mean something else is refused.

use gen_lsp_types::Position;
use serde::Deserialize;
use serde_json::{Map, json};

use super::document::Document;
use super::view::view;
use super::{Reply, RequestHandle};
use crate::base::Span;
use crate::base::disk::canonical;
use crate::job::config::ConfigFiles;
use crate::lang::cxl::edit::{self, Edit};
use crate::lang::notation_of;
use crate::lang::symbols::{Changes, Symbol, SymbolKind};
use crate::lang::xml::Element;
use crate::lsp::{Analysis, Lines};

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum EditRequest {
    /// Gives an element another `name`.
    Rename { path: Vec<usize>, name: String },
    /// Renames the word at a position of the text.
    RenameAt { position: Position, name: String },
    #[serde(untagged)]
    InTree(Edit),
}

fn element_at(document: &Document, path: &[usize]) -> Reply<Element> {
    let root = edit::tree(&document.text, notation_of(&document.path))
        .ok_or("the text has a syntax error; repair it first")?;
    let element = path.iter().try_fold(&root, |parent, &position| parent.children.get(position));
    Ok(element.ok_or("that element is gone")?.clone())
}

/// For two spellings of a name such as `Up.Wire[i]`: where the word starts that differs, and the
/// new word.
fn changed_word<'n>(old: &str, new: &'n str) -> Reply<(usize, &'n str)> {
    const SEPARATORS: [char; 2] = ['.', '['];
    let common = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
    let start = old[..old.floor_char_boundary(common)].rfind('.').map_or(0, |dot| dot + 1);
    let ends = [old, new]
        .map(|name| name[start..].find(SEPARATORS).map_or(name.len(), |length| start + length));
    let is_in_index = old[..start].matches('[').count() > old[..start].matches(']').count();
    let after = |name: &str, end: usize| name[end..].trim_end_matches('\'').to_owned();
    if is_in_index || after(old, ends[0]) != after(new, ends[1]) {
        return Err(
            "a rename changes one word of a name; its indices and dots are changed in the text"
                .to_owned(),
        );
    }
    Ok((
        start + usize::from(old[start..].starts_with('\'')),
        new[start..ends[1]].trim_matches('\''),
    ))
}

fn rename(
    document: &Document,
    analysis: &mut Analysis,
    offset: usize,
    name: &str,
) -> Reply<Changes> {
    let table = analysis.symbol_table(&document.path);
    let symbol =
        table.as_ref().and_then(|table| table.at(table.place(&canonical(&document.path), offset)?));
    let changes = analysis.rename(&document.path, offset, name)?;
    if let Some((_, Symbol { kind: SymbolKind::Parameter, name: old, .. })) = symbol {
        let mut config_files = ConfigFiles::allowing_unmatched();
        for main in changes.keys().flat_map(|file| analysis.main_files(file)) {
            if config_files
                .config_for(&main)
                .is_ok_and(|config| config.parameters.iter().any(|set| set.name == *old))
            {
                return Err(format!(
                    "csmv.toml sets `{old}` for {}, and the studio does not change that file",
                    document.name_of(&main)
                ));
            }
        }
    }
    Ok(changes)
}

/// Says so if the element at `path` is the one node at which its machine starts.
fn about_initial_node(document: &Document, path: &[usize]) -> Option<String> {
    let (&position, around) = path.split_last()?;
    let machine = element_at(document, around).ok()?;
    let name =
        machine.children.get(position).filter(|child| child.name == "node")?.value("name")?;
    let is_initial = match machine.value("initial") {
        Some(initial) => initial == name,
        None => machine.children.iter().position(|child| child.name == "node") == Some(position),
    };
    is_initial.then(|| {
        format!(
            "`{name}` was the initial node, so the machine now starts at the first of the others."
        )
    })
}

/// The kind of each symbol that is called `name`, with how often it is written. The one that the
/// element at `except` declares is left out.
fn namesakes(
    document: &Document,
    analysis: &mut Analysis,
    name: &str,
    except: Option<&[usize]>,
) -> Reply<Vec<(SymbolKind, usize)>> {
    let excepted = except
        .map(|path| element_at(document, path))
        .transpose()?
        .map_or(0..0, |element| element.start()..element.end);
    let Some(table) = analysis.symbol_table(&document.path) else { return Ok(Vec::new()) };
    let file = table.files.id_of(&canonical(&document.path));
    let is_excepted =
        |span: &Span| Some(span.file) == file && excepted.contains(&(span.start as usize));
    let symbols = table.symbols.iter().filter(|symbol| {
        symbol.name == name.trim_matches('\'') && !symbol.definitions.iter().any(is_excepted)
    });
    Ok(symbols.map(|symbol| (symbol.kind, symbol.occurrences.len())).collect())
}

/// A new declaration must not take over the uses of an older one, nor one that goes hand its uses on.
fn apply(
    document: &mut Document,
    analysis: &mut Analysis,
    change: &Edit,
    handle: &RequestHandle,
) -> Reply<Vec<usize>> {
    let (declared, removed) = match change {
        Edit::Add { values, .. } => {
            (values.iter().find(|(key, _)| key == "name").map(|(_, name)| name.clone()), None)
        }
        Edit::Remove { path } => {
            let element = element_at(document, path)?;
            let name = element
                .value("name")
                .filter(|_| matches!(&*element.name, "var" | "clock" | "param"));
            (name.map(str::to_owned), Some(&path[..]))
        }
        Edit::Set { .. } => (None, None),
    };
    let before =
        declared.as_ref().map(|name| namesakes(document, analysis, name, removed)).transpose()?;
    let (text, path) = edit::apply(&document.text, notation_of(&document.path), change)?;
    document.text = text;
    analysis.open(document.texts(), &handle.interrupt);
    let Some((name, before)) = declared.zip(before) else { return Ok(path) };
    let mut after = namesakes(document, analysis, &name, removed.is_none().then_some(&path))?;
    for symbol @ (kind, _) in before {
        let Some(position) = after.iter().position(|other| *other == symbol) else {
            return Err(match removed {
                None => format!("the {} `{name}` exists already", kind.name()),
                Some(_) => format!(
                    "the uses of `{name}` would then mean the other {} of that name",
                    kind.name()
                ),
            });
        };
        after.swap_remove(position);
    }
    Ok(path)
}

/// The reply's `others` has the old and the new text of each further file that changes.
pub fn edit(
    mut document: Document,
    analysis: &mut Analysis,
    request: EditRequest,
    handle: &RequestHandle,
) -> Reply {
    let remark = match &request {
        EditRequest::InTree(Edit::Remove { path }) => about_initial_node(&document, path),
        _ => None,
    };
    let (path, changes) = match request {
        EditRequest::InTree(change) => {
            (apply(&mut document, analysis, &change, handle)?, Changes::new())
        }
        EditRequest::RenameAt { position, name } => (
            Vec::new(),
            rename(&document, analysis, Lines::of(&document.text).offset(position), &name)?,
        ),
        EditRequest::Rename { path, name } => {
            let element = element_at(&document, &path)?;
            let written = &element.attribute("name").ok_or("that has no name")?.value;
            let (start, word) = changed_word(&written.value, name.trim())?;
            let offset = written.span_of(&(start..start)).start as usize;
            (path, rename(&document, analysis, offset, word)?)
        }
    };
    let mut others = Map::new();
    for (file, change) in changes {
        if file == canonical(&document.path) {
            document.text = change.after();
        } else {
            let name = document.name_of(&file);
            others.insert(name.clone(), json!([change.before, change.after()]));
            document.others.insert(document.root.join(name), change.after());
        }
    }
    analysis.open(document.texts(), &handle.interrupt);
    Ok(
        json!({ "text": document.text, "path": path, "others": others, "remark": remark, "view": view(&document, analysis) }),
    )
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::Value;

    use super::*;

    fn edited(folder: &Path, name: &str, text: &str, request: Value) -> Reply {
        let (document, handle) =
            (Document::in_folder(folder, name, text), RequestHandle::default());
        let mut analysis = Analysis::within(&document.root);
        analysis.open(document.texts(), &handle.interrupt);
        edit(document, &mut analysis, serde_json::from_value(request).unwrap(), &handle)
    }

    fn text_after(text: &str, request: Value) -> String {
        let name = if text.starts_with('<') { "m.cxl" } else { "m.csm" };
        let reply = edited(tempfile::tempdir().unwrap().path(), name, text, request);
        reply.map_or_else(|why| why, |reply| reply["text"].as_str().unwrap().to_owned())
    }

    fn renaming(path: &[usize], name: &str) -> Value {
        json!({ "kind": "rename", "path": path, "name": name })
    }

    #[test]
    fn a_new_name_reaches_its_uses_unless_it_is_taken() {
        let text = "machine M { node A, B; A -> B }\nproperty AG !M.B\n";
        assert_eq!(text_after(text, renaming(&[0, 1], "a b")), text.replace('B', "'a b'"));
        assert!(text_after(text, renaming(&[0, 0], "B")).contains("`B`"));
        let text = r#"<cxl><input name="go"/><machine name="M"><node name="A" out="on"/><edge from="A" to="A" guard="go * on"/></machine></cxl>"#;
        assert!(text_after(text, renaming(&[0], "on")).starts_with("`on` would"));
    }

    #[test]
    fn a_rename_changes_one_word_of_a_name() {
        let text = r#"<cxl><for var="i" from="1" to="2"><machine name="Bank.M[i]"><node name="A"/></machine></for><property formula="AG Bank.M[1].A"/></cxl>"#;
        assert_eq!(
            text_after(text, renaming(&[0, 0], "Bank.Cell[i]")),
            text.replace(".M[", ".Cell[")
        );
        assert_eq!(text_after(text, renaming(&[0, 0], "Row.M[i]")), text.replace("Bank", "Row"));
        assert!(
            text_after(text, renaming(&[0, 0], "Bank.M[i+1]"))
                .starts_with("a rename changes one word")
        );
    }

    #[test]
    fn a_declaration_neither_takes_nor_hands_on_the_uses_of_another() {
        let text = "var x: 0..1\nmachine M {\n  node A\n  A -> A do { x = 1; }\n}\n";
        let adding = |name| json!({ "kind": "add", "path": [1], "tag": "var", "values": [["name", name], ["type", "0..1"]] });
        assert_eq!(text_after(text, adding("x")), "the variable `x` exists already");
        assert_eq!(text_after(text, adding("y")), text.replace("  node", "  var y: 0..1\n  node"));
        let shadowed = text.replace("  node", "  var x: 0..1\n  node");
        assert!(
            text_after(&shadowed, json!({ "kind": "remove", "path": [1, 0] }))
                .starts_with("the uses of `x`")
        );
    }

    #[test]
    fn a_rename_crosses_includes_but_not_the_folder_or_its_settings() {
        let around = tempfile::tempdir().unwrap();
        let folder = around.path().join("work");
        std::fs::create_dir(&folder).unwrap();
        let user = |href: &str| format!("include \"{href}\"\nproperty AG M.A\n");
        let part = "param N = 1\nmachine M { node A }\n";
        for (path, text) in [
            ("work/part.csm", part),
            ("work/user.csm", &user("part.csm")),
            ("outer.csm", &user("work/part.csm")),
        ] {
            std::fs::write(around.path().join(path), text).unwrap();
        }
        let reply = edited(&folder, "part.csm", part, renaming(&[1], "P")).unwrap();
        assert_eq!(
            reply["others"],
            json!({ "user.csm": [user("part.csm"), user("part.csm").replace("M.A", "P.A")] })
        );
        std::fs::write(folder.join("csmv.toml"), "[[model]]\npath = 'user.csm'\nparameters.N = 3")
            .unwrap();
        assert!(
            edited(&folder, "part.csm", part, renaming(&[0], "K"))
                .unwrap_err()
                .starts_with("csmv.toml sets `N`")
        );
    }
}
