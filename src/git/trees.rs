//! Reads files and makes commits with no checkout.

use std::os::unix::ffi::OsStrExt;

use super::Repository;
use super::facts::{Edit, Edits, Entry, TreeId};
use crate::Result;
use crate::base::error::IoContext;
use crate::testing::seam::seam;

impl Repository {
    /// The text of each blob, which is named by its id or as `COMMIT:PATH`. `None` if there is none.
    pub fn texts(&self, names: &[String]) -> Result<Vec<Option<String>>> {
        seam!(|_world| Ok(vec![None; names.len()]));
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let input = String::from_iter(names.iter().map(|name| name.replace('\n', " ") + "\n"));
        let output =
            self.git(["cat-file", "--batch=%(objecttype) %(objectsize)"]).input(input).bytes()?;
        let mut rest = &output[..];
        let next = |_| {
            let (header, after) = rest.split_at_checked(memchr::memchr(b'\n', rest)? + 1)?;
            rest = after;
            let (kind, size) = str::from_utf8(header).ok()?.trim_end().rsplit_once(' ')?;
            let (content, after) = after.split_at_checked(size.parse().ok()?)?;
            rest = after.get(1..)?;
            (kind == "blob").then(|| String::from_utf8_lossy(content).into_owned())
        };
        Ok(names.iter().map(next).collect())
    }

    /// The tree that `edits` make of `tree`.
    pub fn edited(&self, tree: &str, edits: &Edits) -> Result<TreeId> {
        seam!(|world| Ok(world.edited(tree, edits)));
        let folder = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
        let git = |words: &[&str]| {
            self.git(words.iter().copied()).env("GIT_INDEX_FILE", folder.path().join("index"))
        };
        let mut rows = Vec::new();
        for (path, edit) in edits {
            let Entry { mode, id } = match edit {
                Edit::Entry(entry) => entry.clone(),
                Edit::Text { mode, text } => Entry {
                    mode: *mode,
                    id: git(&["hash-object", "-w", "--stdin"]).input(text.as_str()).name()?,
                },
            };
            rows.extend(
                [format!("{mode:o} {id}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"]
                    .concat(),
            );
        }
        git(&["read-tree", tree]).bytes()?;
        git(&["update-index", "-z", "--index-info"]).input(rows).bytes()?;
        git(&["write-tree"]).name()
    }
}
