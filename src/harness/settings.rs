//! A person's JSON settings file. A change to it leaves every other byte as it was.

use std::path::{Path, PathBuf};

use super::node::Node;
use super::rewrite;
use crate::base::json::to_pretty_json;
use crate::base::parse;
use crate::system::files;
use crate::system::input::Document;
use crate::{Error, Result};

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
            parse::check_depth(json)?;
            match Node::parse(json).map_err(|cause| parse::syntax_error(&cause))? {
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

    /// What saving would do.
    pub fn diff(&self) -> String {
        let before = self.found.as_ref().map_or("", |it| &it.text);
        rewrite::diff(&self.path, before, crate::base::text::without_bom(&self.spelled(&self.root)))
    }

    /// Writes the file. Gives the copy, `NAME.SUFFIX`, of what it held.
    pub fn save(&self, backup_suffix: &str) -> Result<Option<PathBuf>> {
        let found = self.found.as_ref().map(|it| it.bytes.as_slice());
        let backup = found.map(|_| files::copy_aside(&self.path, backup_suffix)).transpose()?;
        rewrite::file(&self.path, found, &self.spelled(&self.root)).map(|()| backup)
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
