//! Atomic writes, and checks that a path is safe to write or lies inside a folder.

use std::io::Write;
use std::path::{Path, PathBuf};

/// Writes to a temporary file and renames it, so that `path` never holds a partial result.
pub fn write_whole(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    // A link is followed, and a device or pipe is written to, not replaced.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let existing = target.metadata().ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return std::fs::write(target, bytes);
    }
    let mut draft = tempfile::Builder::new()
        .make_in(folder_of(&target), |name| std::fs::File::create_new(name))?;
    draft.write_all(bytes)?;
    existing.map_or(Ok(()), |metadata| draft.as_file().set_permissions(metadata.permissions()))?;
    draft.as_file().sync_all()?;
    draft.persist(target).map(drop).map_err(|failure| failure.error)
}

/// The error is a sentence that names the file.
pub fn write_text(path: &Path, text: &str) -> Result<(), String> {
    write_whole(path, text.as_bytes())
        .map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// Fails if `output` and `source` are the same file once links are followed.
pub fn refuse_overwrite(output: &Path, source: &Path) -> Result<(), String> {
    match (output.canonicalize(), source.canonicalize()) {
        (Ok(output), Ok(input)) if output == input => {
            Err(format!("{} would be written over itself", source.display()))
        }
        _ => Ok(()),
    }
}

/// The way from `folder` to `file`, as an include spells it.
pub fn relative_href(file: &Path, folder: &Path) -> String {
    let [file, folder] =
        [file, folder].map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
    let way = pathdiff::diff_paths(&file, folder).unwrap_or(file);
    way.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// The one name of a file that need not exist.
pub fn canonical(path: &Path) -> PathBuf {
    let in_its_folder = || Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_its_folder).unwrap_or_else(|| path.to_owned())
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether `path`, which need not exist, lies under the canonical `folder` once links are followed.
pub fn is_inside(folder: &Path, path: &Path) -> bool {
    let Some(existing) = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())
    else {
        return false;
    };
    let goes_down =
        |rest: &Path| rest.components().all(|part| matches!(part, std::path::Component::Normal(_)));
    existing.canonicalize().is_ok_and(|resolved| resolved.starts_with(folder))
        && path.strip_prefix(existing).is_ok_and(goes_down)
}
