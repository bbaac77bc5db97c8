//! Rows of text in aligned columns.

use unicode_width::UnicodeWidthStr;

/// Each column is as wide as its widest cell. A column whose cells are all empty takes no room.
pub fn aligned<R: AsRef<[String]>>(rows: &[R]) -> String {
    let columns = 0..rows.first().map_or(0, |row| row.as_ref().len());
    let widths: Vec<usize> = columns
        .map(|at| rows.iter().map(|row| row.as_ref()[at].width()).max().unwrap_or_default())
        .collect();
    let line = |row: &R| {
        let cells = row.as_ref().iter().zip(&widths).filter(|(_, width)| **width > 0);
        cells
            .map(|(cell, width)| format!("  {cell}{}", " ".repeat(width - cell.width())))
            .collect::<String>()
            .trim_end()
            .to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}
