//! The home folder that a confined agent gets in place of its own.
//!
//! An agent writes locks and caches all over its folder, which also holds the hooks and settings
//! that the person later runs unconfined. So it works in a stand-in, with links to the real
//! settings, which it can only read, a link to its sessions, and a copy of its login.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::error::IoContext;
use crate::base::sandbox::Machine;
use crate::system::confine::logins::Login;
use crate::system::files::{self, Access};
use crate::{Digest, Result};

pub(in crate::worker) struct Home {
    /// The folder's name in the person's home, and the variable that moves it.
    name: &'static str,
    variable: &'static str,
    /// Whether that variable names the folder above it.
    is_parent: bool,
    /// Markdown files count as settings too, since one may import another.
    settings: &'static str,
    sessions: &'static str,
    logins: &'static str,
    /// How the names begin of the variables that hold its keys.
    pub keys: &'static [&'static str],
}

pub(in crate::worker) const CLAUDE: Home = Home {
    name: ".claude",
    variable: "CLAUDE_CONFIG_DIR",
    is_parent: false,
    settings: "settings.json settings.local.json remote-settings.json CLAUDE.md agents commands hooks output-styles plugins rules skills",
    sessions: "projects",
    logins: ".credentials.json",
    keys: &["ANTHROPIC_", "CLAUDE_CODE_", "AWS_BEARER_TOKEN_BEDROCK"],
};

pub(in crate::worker) const CODEX: Home = Home {
    name: ".codex",
    variable: "CODEX_HOME",
    is_parent: false,
    settings: "hooks.json .env AGENTS.md AGENTS.override.md agents plugins prompts rules skills",
    sessions: "sessions",
    logins: "auth.json .credentials.json",
    keys: &["OPENAI_", "CODEX_", "AZURE_OPENAI_"],
};

pub(in crate::worker) const GEMINI: Home = Home {
    name: ".gemini",
    variable: "GEMINI_CLI_HOME",
    is_parent: true,
    settings: "settings.json trustedFolders.json google_accounts.json .env GEMINI.md agents commands extensions policies skills",
    sessions: "",
    logins: "oauth_creds.json gemini-credentials.json mcp-oauth-tokens.json",
    keys: &["GEMINI_", "GOOGLE_API_KEY"],
};

pub(in crate::worker) const ALL: [&Home; 3] = [&CLAUDE, &CODEX, &GEMINI];

/// The agents' homes that the person has.
pub(in crate::worker) fn present(machine: &Machine) -> Vec<&'static Home> {
    ALL.into_iter().filter(|home| home.real(machine).is_some_and(|it| it.is_dir())).collect()
}

/// What an agent needs in order to work in a stand-in.
#[derive(Default)]
pub(in crate::worker) struct Loan {
    pub variables: Vec<(&'static str, OsString)>,
    pub writable: Vec<PathBuf>,
    pub logins: Vec<Login>,
}

impl Home {
    /// The person's own.
    pub fn real(&self, machine: &Machine) -> Option<PathBuf> {
        match machine.paths_in(self.variable).next() {
            Some(moved) if self.is_parent => Some(moved.join(self.name)),
            Some(moved) => Some(moved),
            None => Some(machine.home.as_ref()?.join(self.name)),
        }
    }

    pub fn login_files(&self, machine: &Machine) -> Vec<PathBuf> {
        let real = self.real(machine);
        real.iter().flat_map(|real| self.logins.split(' ').map(|name| real.join(name))).collect()
    }

    /// Brings the stand-in under `shelf` up to date. All legs share it, as they have to share the lock on a login.
    pub fn lend(&self, machine: &Machine, shelf: &Path, loan: &mut Loan) -> Result<()> {
        let Some(real) = self.real(machine) else { return Ok(()) };
        let parent = shelf.join(&Digest::of(real.as_os_str().as_encoded_bytes()).to_string()[..10]);
        let stand_in = parent.join(self.name);
        files::create_dir(&parent, Access::Private)?;
        let _turn = files::lock_folder(shelf, Duration::from_secs(60))?;
        if stand_in.is_symlink() {
            files::remove_if_present(&stand_in)?;
        }
        files::create_dir(&stand_in, Access::Private)?;

        for name in self.sessions.split_whitespace() {
            files::create_dir(&real.join(name), Access::Private)?;
            loan.writable.push(real.join(name));
        }
        let present = files::names_in(&real)?;
        let notes = present.iter().map(String::as_str).filter(|name| name.ends_with(".md"));
        for name in self.settings.split(' ').chain(self.sessions.split_whitespace()).chain(notes) {
            mirror(&real.join(name), &stand_in.join(name))?;
        }
        for name in self.logins.split(' ') {
            let (file, copy) = (real.join(name), stand_in.join(name));
            match file.is_file() {
                true => {
                    loan.logins.push(Login { file, copy, users: parent.with_added_extension(name) })
                }
                false => files::remove_if_present(&copy)?,
            }
        }
        self.copy_settings(machine, &real, &stand_in, loan)?;
        loan.variables
            .push((self.variable, if self.is_parent { &parent } else { &stand_in }.into()));
        loan.writable.push(parent);
        Ok(())
    }

    /// The settings that an agent insists on writing to.
    fn copy_settings(
        &self,
        machine: &Machine,
        real: &Path,
        stand_in: &Path,
        loan: &mut Loan,
    ) -> Result<()> {
        if self.name == CLAUDE.name {
            let moved = machine.paths_in(self.variable).next();
            let file =
                moved.as_deref().or(machine.home.as_deref()).unwrap_or(real).join(".claude.json");
            copy(&file, &stand_in.join(".claude.json"), |text| text)?;
            // On macOS the login is in the keychain, under a name that follows from this folder.
            if cfg!(target_os = "macos") && !real.join(self.logins).exists() {
                loan.variables
                    .push(("CLAUDE_SECURESTORAGE_CONFIG_DIR", moved.unwrap_or_default().into()));
                let locks =
                    [".oauth_refresh.lock", ".oauth_refresh.lock.owner", ".storage-write.lock"];
                loan.writable.extend(
                    locks
                        .map(|it| real.join(it))
                        .into_iter()
                        .chain([real.with_added_extension("lock")]),
                );
                loan.writable.extend(machine.expand("~/Library/Keychains"));
            }
        } else if self.name == CODEX.name {
            // Codex trusts a hook by the path of its file.
            let moved = |text: String| {
                ["hooks.json:", "config.toml:"].iter().fold(text, |text, file| {
                    text.replace(
                        &*real.join(file).to_string_lossy(),
                        &stand_in.join(file).to_string_lossy(),
                    )
                })
            };
            let profiles =
                files::names_in(real)?.into_iter().filter(|it| it.ends_with(".config.toml"));
            for name in profiles.chain(["config.toml".into()]) {
                copy(&real.join(&name), &stand_in.join(&name), moved)?;
            }
        }
        Ok(())
    }
}

/// Makes `link` lead to `real`, or takes it away if there is no such thing.
fn mirror(real: &Path, link: &Path) -> Result<()> {
    if !real.exists() {
        // Agents make some of these folders for themselves, and another leg may be using that.
        return if link.is_dir() && !link.is_symlink() {
            Ok(())
        } else {
            files::remove_if_present(link)
        };
    }
    if fs::read_link(link).is_ok_and(|target| target == real) {
        return Ok(());
    }
    files::remove_tree(link)?;
    std::os::unix::fs::symlink(real, link).doing("create", link)
}

fn copy(real: &Path, copy: &Path, change: impl Fn(String) -> String) -> Result<()> {
    match fs::read_to_string(real) {
        // Claude Code takes a missing file for a lost one.
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => files::replace(
            copy,
            if copy.extension() == Some("json".as_ref()) { b"{}" } else { b"" },
            Access::Private,
        ),
        text => files::replace(copy, change(text.doing("read", real)?).as_bytes(), Access::Private),
    }
}
