//! A person's JSON settings file. A change to it leaves every other byte as it was.

use std::fs;
use std::path::{Path, PathBuf};

use similar::TextDiff;

use super::node::Node;
use crate::error::IoContext;
use crate::files::{self, Access};
use crate::input::{self, Document};
use crate::journal::to_pretty_json;
use crate::{Error, Result, credential, text};

pub(super) const BOM: &str = "\u{feff}";

pub struct Settings {
    pub path: PathBuf,
    pub(super) root: Node,
    found: Option<Document>,
    /// `root`, before any change.
    original: Node,
}

impl Settings {
    /// A file that is missing or blank holds no settings.
    pub fn read(path: &Path) -> Result<Self> {
        let found =
            Document::read(path).map_err(|error| error.with_kind(crate::ErrorKind::Input))?;
        let json = found.as_ref().map(|it| it.text.as_str()).filter(|it| !it.trim().is_empty());
        let parse = |json| {
            input::check_depth(json)?;
            match Node::parse(json).map_err(|cause| input::syntax_error(&cause))? {
                root @ Node::Object(_) => Ok(root),
                _ => Err(Error::input("the settings are not an object").hint("put them in { }")),
            }
        };
        let root = parse(json.unwrap_or("{}")).map_err(|error| error.within(path.display()))?;
        Ok(Self { path: path.into(), original: root.clone(), root, found })
    }

    pub fn is_changed(&self) -> bool {
        self.spelled(&self.root) != self.spelled(&self.original)
    }

    /// Whether saving would also change the file's layout, which is not that of two-space JSON.
    pub fn would_reformat(&self) -> bool {
        self.written().is_some_and(|it| it.bytes != self.spelled(&self.original).as_bytes())
    }

    /// What saving would do, as a unified diff. Settings often hold keys, and those are masked.
    pub fn diff(&self) -> String {
        let before = text::unix_lines(self.found.as_ref().map_or("", |it| &it.text));
        let after = text::unix_lines(self.spelled(&self.root).trim_start_matches(BOM));
        let name = self.path.display().to_string();
        let diff = TextDiff::from_lines(&before, &after);
        credential::mask(&diff.unified_diff().header(&name, &name).to_string())
    }

    /// Writes the file, with the mode that it had. Gives the copy, `NAME.SUFFIX`, of what it held.
    pub fn save(&self, backup_suffix: &str) -> Result<Option<PathBuf>> {
        let path = &self.path;
        files::create_dir(path.parent().unwrap_or(path), Access::Private)?;
        let found = self.found.as_ref().map(|it| it.bytes.as_slice());
        let backup = found.map(|_| files::copy_aside(path, backup_suffix)).transpose()?;
        let kept = path.metadata().map(|it| it.permissions());
        if !files::replace_unedited(
            path,
            found,
            self.spelled(&self.root).as_bytes(),
            Access::Private,
        )? {
            return Err(
                Error::conflict(format!("{} changed meanwhile", path.display())).hint("try again")
            );
        }
        kept.map_or(Ok(()), |kept| fs::set_permissions(path, kept)).doing("write", path)?;
        Ok(backup)
    }

    fn written(&self) -> Option<&Document> {
        self.found.as_ref().filter(|it| !it.text.trim().is_empty())
    }

    /// Two-space JSON, with the file's own byte order mark, line ends and ending.
    fn spelled(&self, root: &Node) -> String {
        let json = to_pretty_json(root);
        let Some(Document { bytes, text }) = self.written() else { return json };
        let mark = if bytes.starts_with(BOM.as_bytes()) { BOM } else { "" };
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        [mark, &json.trim_end().replace('\n', line_end), &text[text.trim_end().len()..]].concat()
    }
}
