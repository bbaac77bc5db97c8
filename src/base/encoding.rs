//! Decodes a file's bytes to text with `\n` line ends, and encodes edited text as its file was.
//!
//! encoding_rs reads byte order marks, resolves labels and decodes; quick-xml reads the XML
//! declaration. Two cases are handled here because neither crate has them: UTF-32, and UTF-16
//! without a mark, which quick-xml detects only in text that starts with `<?`.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use quick_xml::events::Event;
use quick_xml::events::attributes::Attributes;

pub struct Decoded {
    pub text: String,
    /// The offset of the first non-ASCII character, if the file was not valid UTF-8 and was read as
    /// Windows-1252 instead.
    pub guessed_at: Option<usize>,
}

pub fn decode(bytes: &[u8]) -> Result<Decoded, String> {
    let mut guessed = false;
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] => utf32(bytes, u32::from_le_bytes)?,
        [0, 0, 0xFE, 0xFF, ..] => utf32(bytes, u32::from_be_bytes)?,
        _ => {
            let stated = stated_encoding(bytes)?;
            match stated.decode_without_bom_handling_and_without_replacement(bytes) {
                Some(text) => text.into_owned(),
                None if stated == UTF_8 => {
                    guessed = true;
                    let unmarked = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
                    WINDOWS_1252.decode_without_bom_handling(unmarked).0.into_owned()
                }
                None => return Err(format!("it is not valid {}", stated.name())),
            }
        }
    };
    // DOS tools end a file with Ctrl-Z.
    let text = text.trim_start_matches('\u{FEFF}').trim_end_matches(['\u{1A}', '\0']);
    let text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
    let guessed_at = text.find(|c: char| !c.is_ascii()).filter(|_| guessed);
    Ok(Decoded { text, guessed_at })
}

/// `text` with the encoding, the byte order mark and the line ends that `original` has.
pub fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let encoding = match stated_encoding(original).unwrap_or(UTF_8) {
        stated if stated == UTF_8 && std::str::from_utf8(original).is_err() => WINDOWS_1252,
        stated => stated,
    };
    let before = encoding.decode_without_bom_handling(original).0;
    let is_mostly_crlf = 2 * before.matches("\r\n").count() > before.matches('\n').count();
    let mark = if before.starts_with('\u{FEFF}') { "\u{FEFF}" } else { "" };
    let text = mark.to_owned() + &text.replace('\n', if is_mostly_crlf { "\r\n" } else { "\n" });
    match encoding {
        _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        // What the encoding lacks becomes a character reference, which only XML reads back.
        _ => match encoding.encode(&text) {
            (_, _, true) if !before.trim_start().starts_with('<') => text.into_bytes(),
            (bytes, ..) => bytes.into_owned(),
        },
    }
}

fn stated_encoding(bytes: &[u8]) -> Result<&'static Encoding, String> {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return Ok(encoding);
    }
    match bytes {
        [1..=255, 0, ..] => return Ok(UTF_16LE),
        [0, 1..=255, ..] => return Ok(UTF_16BE),
        _ => {}
    }
    let first_tag = bytes.split_inclusive(|&byte| byte == b'>').next().unwrap_or_default();
    let head = String::from_utf8_lossy(first_tag);
    let Some(label) = declared_label(&head) else {
        return Ok(UTF_8);
    };
    match Encoding::for_label_no_replacement(label.as_bytes()) {
        // The declaration was readable as ASCII, so a claim of UTF-16 is out of date.
        Some(encoding) => Ok(encoding.output_encoding()),
        None if label.to_ascii_lowercase().starts_with("utf") => Ok(UTF_8),
        None => Err(format!("its encoding `{label}` is unknown; save it as UTF-8")),
    }
}

/// The `encoding` of the XML declaration that `head` starts with.
fn declared_label(head: &str) -> Option<String> {
    let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_str(head.trim_start()).read_event()
    else {
        return None;
    };
    // `BytesDecl::encoding` would give up at a malformed `version`.
    let mut attributes = Attributes::new(&declaration, "xml".len()).flatten();
    Some(attributes.find(|attribute| attribute.key.0 == "encoding")?.value.into_owned())
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Result<String, String> {
    let (units, rest) = bytes.as_chunks::<4>();
    let text: Option<String> = units.iter().map(|&bytes| char::from_u32(unit(bytes))).collect();
    text.filter(|_| rest.is_empty()).ok_or_else(|| "it is not valid UTF-32".to_owned())
}

#[test]
fn a_text_that_is_no_xml_becomes_utf_8_if_its_encoding_lacks_a_letter() {
    assert_eq!(encode_like(b"node \xE9\r\n", "node éŻ\n"), "node éŻ\r\n".as_bytes());
    assert_eq!(encode_like(b"<a b='\xE9'/>", "<éŻ/>"), b"<\xE9&#379;/>");
}
