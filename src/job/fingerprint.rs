//! A digest of a model's text, and the test of whether the text has changed since.

use std::path::{Path, PathBuf};

use super::cache::{digest, fingerprint, fingerprint_of_text};
use crate::base::limits::{Limits, Stop};
use crate::import;
use crate::lang::Overrides;

pub struct Fingerprint {
    /// Of the text of the model and of all that it includes.
    pub digest: String,
    /// Those texts that are files, each with its own digest.
    files: Vec<(PathBuf, String)>,
}

impl Fingerprint {
    pub fn within(
        path: &Path,
        overrides: &Overrides,
        limits: &Limits,
    ) -> Result<Fingerprint, Stop> {
        let overrides = overrides.clone();
        import::within(path, limits, move |path| {
            let sources = import::prescan(path, &overrides).sources;
            let named = sources.names().map(PathBuf::from).zip(sources.texts());
            let files = named.filter(|(file, _)| file.is_file());
            Fingerprint {
                files: files.map(|(file, text)| (file, digest([text]))).collect(),
                digest: digest(sources.texts()),
            }
        })
    }

    /// A job may leave no time to parse its model again. The files that it was made of are then
    /// compared unparsed, so that the verdicts which it did reach are not lost.
    pub fn is_current(&self, path: &Path, overrides: &Overrides, limits: &Limits) -> bool {
        let overrides = overrides.clone();
        match import::within(path, limits, move |path| fingerprint(path, &overrides)) {
            Ok(now) => now == self.digest,
            Err(_) => self.files.iter().all(|(file, then)| fingerprint_of_text(file) == *then),
        }
    }
}

#[test]
fn a_change_to_an_included_file_is_seen_even_after_a_limit_is_reached() {
    let folder = tempfile::tempdir().unwrap();
    let [model, part] = ["m.cxl", "part.cxl"].map(|name| folder.path().join(name));
    let machine =
        |node: &str| format!(r#"<cxl><machine name="M"><node name="{node}"/></machine></cxl>"#);
    std::fs::write(&model, r#"<cxl><include href="part.cxl"/></cxl>"#).unwrap();
    let overrides = Overrides::default();
    assert_eq!(
        Fingerprint::within(&model, &overrides, &Limits::new(None, 0)).err(),
        Some(Stop::Memory)
    );
    for limits in [Limits::default(), Limits::new(None, 0)] {
        std::fs::write(&part, machine("A")).unwrap();
        let taken = Fingerprint::within(&model, &overrides, &Limits::default()).unwrap();
        assert!(taken.is_current(&model, &overrides, &limits));
        std::fs::write(&part, machine("B")).unwrap();
        assert!(!taken.is_current(&model, &overrides, &limits));
    }
}
