//! Lists of globs, in the syntax of `.gitignore`.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub struct Globs(Gitignore);

impl Globs {
    /// A glob with a [`problem`](Self::problem) matches nothing. No graph is armed with one.
    pub fn new(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut builder = GitignoreBuilder::new("");
        globs.into_iter().for_each(|glob| _ = builder.add_line(None, glob.as_ref()));
        Self(builder.build().unwrap_or_else(|_| Gitignore::empty()))
    }

    /// `file` is given from the repository's root.
    pub fn matches(&self, file: &Path) -> bool {
        self.verdict(file) == Some(true)
    }

    /// Whether a glob takes `file` in, or one with a `!` takes it out. `None` if none speaks of it.
    pub fn verdict(&self, file: &Path) -> Option<bool> {
        let found = file.is_relative().then(|| self.0.matched_path_or_any_parents(file, false))?;
        (!found.is_none()).then(|| found.is_ignore())
    }

    /// Whether a glob names this very file or folder, and not only a folder above it.
    pub fn names(&self, path: &Path, is_folder: bool) -> bool {
        self.0.matched(path, is_folder).is_ignore()
    }

    /// Why `glob` could never match what its writer meant.
    pub fn problem(glob: &str) -> Option<String> {
        let pattern = glob.trim_start_matches('!');
        if pattern.trim_matches('/').is_empty() || glob.contains(crate::base::text::is_control) {
            return Some("is blank, or is not one line".into());
        } else if glob.starts_with('#') {
            return Some("is a comment".into());
        } else if pattern.split('/').any(|part| matches!(part, "." | "..")) {
            return Some("has a `.` or `..` folder, which no path in git has".into());
        }
        let mut builder = GitignoreBuilder::new("");
        match builder.allow_unclosed_class(false).add_line(None, glob).and_then(|it| it.build()) {
            Ok(_) => None,
            Err(ignore::Error::Glob { err, .. }) => Some(format!("is not a glob: {err}")),
            Err(error) => Some(format!("is not a glob: {error}")),
        }
    }
}

/// The glob that matches the file at `path`, and no other.
pub fn only(path: &str) -> String {
    let escaped =
        path.chars().flat_map(|c| r"*?[]{}\!# ".contains(c).then_some('\\').into_iter().chain([c]));
    format!("/{}", String::from_iter(escaped))
}
