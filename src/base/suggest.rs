//! Help for a misspelt name: the known name with the least edit distance to it.

/// A suggestion of the candidate that is most like `name`, however unlike it is.
pub fn nearest<S: AsRef<str>>(
    name: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<String> {
    Suggestion::closest(name, candidates).map(Suggestion::into_help)
}

/// As [`nearest`], but only if the difference is small enough to be a typo.
pub fn near_miss<S: AsRef<str>>(
    name: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<String> {
    Suggestion::closest(name, candidates).filter(|found| found.is_typo).map(Suggestion::into_help)
}

struct Suggestion {
    name: String,
    /// At most a third of the written name has to change.
    is_typo: bool,
}

impl Suggestion {
    fn closest<S: AsRef<str>>(
        written: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Option<Suggestion> {
        // The distance takes quadratic time, so very long names are compared by their beginnings.
        let folded = |text: &str| text.chars().take(80).collect::<String>().to_lowercase();
        let written = folded(written);
        let scored = candidates.into_iter().take(20_000).map(|candidate| {
            let candidate = candidate.as_ref();
            (strsim::osa_distance(&written, &folded(candidate)), candidate.to_owned())
        });
        let (distance, name) = scored.filter(|(_, candidate)| !candidate.is_empty()).min()?;
        Some(Suggestion { name, is_typo: distance <= written.len().div_ceil(3) })
    }

    fn into_help(self) -> String {
        if self.is_typo {
            format!("did you mean `{}`?", self.name)
        } else {
            format!("the nearest name is `{}`", self.name)
        }
    }
}
