//! git's configuration as the user's checkout sees it, and the same without its credentials.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Repository;
use crate::Result;
use crate::base::{credential, secrets};
use crate::testing::seam::seam;

/// Forges take a token as a URL's user name too, and no token is shorter than this.
const SHORTEST_TOKEN: usize = 20;

/// Every setting, in the order in which git reads them.
#[derive(Clone, Default)]
pub struct Settings(Arc<[Setting]>);

struct Setting {
    scope: Scope,
    file: Option<PathBuf>,
    /// Whether the setting may come from an `includeIf`, which no other folder would match.
    is_conditional: bool,
    key: String,
    value: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    System,
    Global,
    Local,
    Other,
}

impl Settings {
    /// The settings in `folder`, which need not be a repository. Without git there are none.
    pub fn of(folder: &Path) -> Result<Self> {
        seam!(|_world| Ok(Self::default()));
        let repository = Repository::at(folder);
        let has_git = || Repository::at("/".as_ref()).git(["version"]).finish().is_ok();
        Self::read(&repository).or_else(|it| if has_git() { Err(it) } else { Ok(Self::default()) })
    }

    pub(super) fn read(repository: &Repository) -> Result<Self> {
        let listed = repository.run(["config", "-z", "--list", "--show-scope", "--show-origin"])?;
        let (mut settings, mut includer) = (Vec::new(), None);
        for [scope, origin, setting] in Vec::from_iter(listed.split('\0')).as_chunks().0 {
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            let file = origin.strip_prefix("file:").map(|file| repository.root.join(file));
            // An included file's settings come after the `includeIf`, up to the next of the including file.
            includer = includer.filter(|includer| *includer != *origin && file.is_some());
            if key.starts_with("includeif.") {
                includer = includer.or(Some(*origin));
            } else if key != "include.path" {
                let scope = match *scope {
                    "system" => Scope::System,
                    "global" => Scope::Global,
                    "local" => Scope::Local,
                    _ => Scope::Other,
                };
                let (key, value, is_conditional) = (key.into(), value.into(), includer.is_some());
                settings.push(Setting { scope, file, is_conditional, key, value });
            }
        }
        Ok(Self(settings.into()))
    }

    /// The value that holds for `key`, which is in lower case.
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|it| it.key == key).map(|it| it.value.as_str())
    }

    pub(super) fn has_section(&self, section: &str) -> bool {
        self.0.iter().any(|it| it.key.rsplit_once('.').is_some_and(|it| it.0 == section))
    }

    /// The conditional settings without their credentials, as a file for git.
    pub(super) fn conditional(&self) -> String {
        file_of(self.0.iter().filter(|it| it.is_conditional).filter_map(Setting::public))
    }

    /// A file for git that stands in for those of `scope`, if one of them holds a credential.
    pub(super) fn stand_in(&self, scope: Scope) -> Option<String> {
        let settings = || self.0.iter().filter(|it| it.scope == scope);
        settings().any(Setting::is_secret).then(|| file_of(settings().filter_map(Setting::public)))
    }

    /// The file of `scope` that git reads first.
    pub(super) fn main_file(&self, scope: Scope) -> Option<&Path> {
        self.0.iter().find(|it| it.scope == scope)?.file.as_deref()
    }

    /// The files of `scope` that hold a credential.
    pub(super) fn secret_files(&self, scope: Scope) -> BTreeSet<PathBuf> {
        self.secrets(scope).filter_map(|it| it.file.clone()).collect()
    }

    /// A file for git that gives the repository's credentials back, on top of its stand-in.
    pub(super) fn local_credentials(&self) -> String {
        file_of(self.secrets(Scope::Local).map(|Setting { key, value, .. }| {
            match login_in(value) {
                // A second URL for a remote would not replace the first.
                Some([before, login, after]) if key.ends_with("url") => {
                    let host = after.split('/').next().unwrap_or_default();
                    (format!("url.{before}{login}@{host}/.insteadOf"), format!("{before}{host}/"))
                }
                _ => (key.clone(), value.clone()),
            }
        }))
    }

    fn secrets(&self, scope: Scope) -> impl Iterator<Item = &Setting> {
        self.0.iter().filter(move |it| it.scope == scope && it.is_secret())
    }
}

impl Setting {
    fn is_secret(&self) -> bool {
        self.public().is_none_or(|(key, value)| key != self.key || value != self.value)
    }

    /// The setting's key and value, with no login in a URL. `None` if it is a credential itself.
    fn public(&self) -> Option<(String, String)> {
        let [key, value] = [&self.key, &self.value].map(|text| {
            login_in(text).map_or(text.clone(), |[before, _, after]| [before, after].concat())
        });
        let name = key.rsplit('.').next().unwrap_or_default();
        let is_credential = matches!(name, "extraheader" | "smtppass")
            || secrets::holds_secret(name, &value)
            || credential::kinds(&value).next().is_some();
        (!is_credential).then_some((key, value))
    }
}

/// The password or token of a URL in `text`, between what comes before it and what follows its `@`.
fn login_in(text: &str) -> Option<[&str; 3]> {
    let (before, rest) = text.split_at(text.find("://")? + 3);
    let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
    let is_secret = login.contains(':') || login.len() >= SHORTEST_TOKEN;
    is_secret.then(|| [before, login, &rest[login.len() + 1..]])
}

fn file_of(settings: impl Iterator<Item = (String, String)>) -> String {
    let mut text = String::new();
    for (key, value) in settings {
        let (section, name) = key.rsplit_once('.').unwrap_or_default();
        let section = section
            .split_once('.')
            .map_or(section.into(), |(it, sub)| format!("{it} {}", quoted(sub)));
        let _ = writeln!(text, "[{section}]\n{name} = {}", quoted(&value));
    }
    text
}

pub(super) fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// To take that for "no settings" would leave every credential in sight.
    #[test]
    fn settings_that_git_cannot_read_are_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let error = Settings::of(&folder.path().join("gone")).err().unwrap();
        assert!(error.to_string().contains("git config failed"), "{error}");
    }
}
