//! Changing a file that is a person's own, and showing the change first.

use std::path::Path;

use similar::TextDiff;

use crate::base::error::IoContext;
use crate::base::{credential, text};
use crate::system::files::{self, Access};
use crate::{Error, Result};

/// A unified diff. Settings often hold keys, and those are masked.
pub fn diff(path: &Path, before: &str, after: &str) -> String {
    let ([before, after], name) =
        ([before, after].map(text::unix_lines), path.display().to_string());
    let diff = TextDiff::from_lines(&before, &after);
    credential::mask(&diff.unified_diff().header(&name, &name).to_string())
}

/// Writes `text` with the mode that the file had, unless it has changed since it was `found`.
pub fn file(path: &Path, found: Option<&[u8]>, text: &str) -> Result<()> {
    files::create_dir(path.parent().unwrap_or(path), Access::Private)?;
    let kept = path.metadata().map(|it| it.permissions());
    if !files::replace_unedited(path, found, text.as_bytes(), Access::Private)? {
        return Err(
            Error::conflict(format!("{} changed meanwhile", path.display())).hint("try again")
        );
    }
    kept.map_or(Ok(()), |kept| std::fs::set_permissions(path, kept)).doing("write", path)
}
