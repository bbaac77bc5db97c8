//! `csmv init`: writes a starter project.

use std::path::Path;

use super::console;
use crate::base::Diagnostic;

const FILES: [(&str, &str); 2] = [
    ("printer.csm", include_str!("../../cxl/starter/printer.csm")),
    (crate::job::config::FILE_NAME, include_str!("../../cxl/starter/csmv.toml")),
];

pub fn run(folder: &Path) -> Result<(), Diagnostic> {
    if let Some(taken) =
        FILES.iter().map(|(name, _)| folder.join(name)).find(|path| path.symlink_metadata().is_ok())
    {
        return Err(Diagnostic::error(format!(
            "{} is there already, so nothing is written",
            taken.display()
        )));
    }
    std::fs::create_dir_all(folder)
        .map_err(|error| Diagnostic::error(format!("cannot make {}: {error}", folder.display())))?;
    FILES.iter().try_for_each(|(name, text)| console::write_file(&folder.join(name), text))?;
    let folder = folder.display();
    console::print(&format!(
        "Wrote printer.csm and csmv.toml. Try:\n  csmv check {folder}\n  csmv studio {folder}\n"
    ));
    Ok(())
}
