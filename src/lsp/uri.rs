//! Between `file:` URIs and paths.

use std::path::{Path, PathBuf};

use gen_lsp_types::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// `None` for another scheme, and on Unix for another host.
pub fn to_path(uri: &str) -> Option<PathBuf> {
    let (_, rest) =
        uri.split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("file"))?;
    let (host, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/')?),
        None => ("", rest),
    };
    let is_local = matches!(host, "" | "localhost");
    #[cfg(unix)]
    {
        use std::os::unix::ffi::OsStringExt;
        is_local.then(|| std::ffi::OsString::from_vec(percent_decode_str(path).collect()).into())
    }
    #[cfg(not(unix))]
    {
        let path = percent_decode_str(path).decode_utf8().ok()?;
        Some(if is_local {
            path.trim_start_matches('/').into()
        } else {
            format!("//{host}{path}").into()
        })
    }
}

/// `path` is absolute.
pub fn of_path(path: &Path) -> Uri {
    if cfg!(unix) {
        return format!("file://{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED))
            .into();
    }
    let path = path
        .to_string_lossy()
        .replace('\\', "/")
        .replacen("//?/UNC/", "//", 1)
        .replacen("//?/", "", 1);
    let start = if path.starts_with("//") { "file:" } else { "file:///" };
    format!("{start}{}", percent_encode(path.as_bytes(), ESCAPED)).into()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_file_gives_its_path() {
        let path = Path::new("/a b/#ż%.csm");
        assert_eq!(of_path(path).0, "file:///a%20b/%23%C5%BC%25.csm");
        for uri in [
            "file:///a%20b/%23%c5%bc%25.csm",
            "FILE://localhost/a b/#ż%.csm",
            "file:/a%20b/%23ż%25.csm",
        ] {
            assert_eq!(to_path(uri).as_deref(), Some(path), "{uri}");
        }
        for uri in ["untitled:Untitled-1", "file://elsewhere/a.csm", "file://", "a.csm"] {
            assert_eq!(to_path(uri), None, "{uri}");
        }
    }
}
