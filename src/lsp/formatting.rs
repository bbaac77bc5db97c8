//! Formats a file as `csmv fmt` does.

use gen_lsp_types::{DocumentFormattingParams, TextEdit};

use super::positions::Lines;
use super::workspace::Workspace;
use crate::base::{Diagnostics, FileId};
use crate::lang::format_source;

/// A text with a syntax error is left as it is. Its diagnostics say why.
pub fn format(
    workspace: &mut Workspace,
    params: DocumentFormattingParams,
) -> Result<Vec<TextEdit>, String> {
    let document = workspace.documents.get(&params.text_document.uri)?.clone();
    workspace.limited(move || {
        let (name, old) = (document.path.to_string_lossy(), &*document.text);
        let new = format_source(FileId::default(), &name, old, &mut Diagnostics::default());
        let edit = new.filter(|new| new != old).map(|new| {
            // The lines that stay are left out at both ends, so that the cursor and marks stay too.
            fn same<'t>(pairs: impl Iterator<Item = (&'t str, &'t str)>) -> usize {
                pairs.take_while(|(old, new)| old == new).map(|(line, _)| line.len()).sum()
            }
            let start = same(old.split_inclusive('\n').zip(new.split_inclusive('\n')));
            let kept = same(
                old[start..]
                    .split_inclusive('\n')
                    .rev()
                    .zip(new[start..].split_inclusive('\n').rev()),
            );
            TextEdit {
                range: Lines::of(old).range(start..old.len() - kept),
                new_text: new[start..new.len() - kept]
                    .replace('\n', if document.has_crlf { "\r\n" } else { "\n" }),
            }
        });
        edit.into_iter().collect()
    })
}
