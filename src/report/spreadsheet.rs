//! Rows of text as CSV that a spreadsheet can open safely.

/// Guards against CSV injection: a spreadsheet would evaluate a cell that starts like a formula.
pub fn cell(text: &str) -> String {
    format!("{}{text}", if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" })
}

pub fn csv_text(rows: &[Vec<String>]) -> String {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    rows.iter().for_each(|row| writer.write_record(row).expect("writing to memory cannot fail"));
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}
