//! The unit or agent by which the system resumes flights after a reboot.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::setup::Change;
use crate::base::error::IoContext;
use crate::base::text;
use crate::system::files::{self, Access};
use crate::system::input::Document;
use crate::{Error, Result};

const UNIT: &str = "contrail.service";
const LABEL: &str = "contrail.resume";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
}

/// One user's service.
pub struct Service {
    pub manager: Manager,
    /// Where the manager looks for that user's own.
    pub folder: PathBuf,
}

/// What the service runs.
pub struct Run<'a> {
    pub program: &'a Path,
    pub variables: Vec<(&'static str, String)>,
    /// For launchd, which keeps no output itself.
    pub log: PathBuf,
}

impl Service {
    /// What would make the service do `run`; with none, what would take it out. `None` if that is so already.
    pub fn change(&self, run: Option<&Run<'_>>) -> Result<Option<Change>> {
        let (path, text) = (self.file(), run.map(|run| self.text(run)).transpose()?);
        let found = Document::read(&path)?;
        let is_same = found.as_ref().map(|found| &found.text) == text.as_ref();
        Ok((!is_same).then_some(Change::Text { path, found, text, is_ours: false }))
    }

    /// The link that `systemctl --user enable` would make, unless it `is_wanted` just as it is.
    /// Making it here needs no running systemd.
    pub fn link_to_change(&self, is_wanted: bool) -> Option<PathBuf> {
        let link = self.folder.join("default.target.wants").join(UNIT);
        (self.manager == Manager::Systemd && link.is_symlink() != is_wanted).then_some(link)
    }

    pub fn set_link(&self, link: &Path, is_wanted: bool) -> Result<()> {
        if !is_wanted {
            return files::remove_if_present(link);
        }
        files::create_dir(link.parent().unwrap_or(link), Access::Shared)?;
        std::os::unix::fs::symlink(self.file(), link).doing("create", link)
    }

    fn file(&self) -> PathBuf {
        self.folder.join(match self.manager {
            Manager::Systemd => UNIT.into(),
            Manager::Launchd => format!("{LABEL}.plist"),
        })
    }

    fn text(&self, run: &Run<'_>) -> Result<String> {
        let program = run.program.to_str().filter(|it| !it.contains(['"', '\'', '\\']));
        let program = program.filter(|it| !it.contains(text::is_control)).ok_or_else(|| {
            Error::input(format!("a service cannot name the program {:?}", run.program))
                .hint("install contrail under a path with no quotes or backslashes")
        })?;
        if let Some((name, _)) = run.variables.iter().find(|it| it.1.contains(text::is_control)) {
            return Err(
                Error::input(format!("{name} holds a control character")).hint("correct it")
            );
        }
        Ok(match self.manager {
            Manager::Systemd => unit(program, run),
            Manager::Launchd => agent(program, run),
        })
    }
}

fn unit(program: &str, run: &Run<'_>) -> String {
    let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
    let mut unit = format!(
        "[Unit]\n\
         Description=Resume contrail's flights\n\n\
         [Service]\n\
         # The drivers outlive this command, and one that fails must not end the rest.\n\
         Type=oneshot\n\
         RemainAfterExit=yes\n\
         OOMPolicy=continue\n\
         ExecStart=\"-:{}\" flight resume --all\n",
        escaped(program)
    );
    for (name, value) in &run.variables {
        let _ = writeln!(unit, "Environment=\"{name}={}\"", escaped(value));
    }
    unit + "\n[Install]\nWantedBy=default.target\n"
}

fn agent(program: &str, run: &Run<'_>) -> String {
    let string = |text: &str| maud::html!(string { (text) }).into_string();
    let variable =
        |(name, value): &(&str, String)| format!("    <key>{name}</key>{}\n", string(value));
    let words = [program, "flight", "resume", "--all"].map(string).concat();
    let (variables, log) =
        (String::from_iter(run.variables.iter().map(variable)), string(&run.log.to_string_lossy()));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array>{words}</array>
  <key>RunAtLoad</key><true/>
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardOutPath</key>{log}
  <key>StandardErrorPath</key>{log}
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
</dict>
</plist>
"#
    )
}
