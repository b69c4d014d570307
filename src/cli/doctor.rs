use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde::Serialize;

use super::config::Config;
use super::context::Format;
use super::setup::Name;
use super::ui::{BAD, DIM, GOOD};
use super::{Context, Exit};
use crate::base::text;
use crate::git::Repository;
use crate::harness::Settings;
use crate::system::confine::Backend;
use crate::system::{files, process};
use crate::worker::is_installed;
use crate::{Error, Result};

/// Check the journal, git, tmux, the workers and the hooks; exit 1 if any is broken
///
/// It changes nothing, and runs no agent. What is only missing, and optional, is a note.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    /// `ok`, `note` or `fail`.
    status: &'static str,
    detail: String,
    hints: Vec<String>,
}

/// What is there; `None` if something optional is not.
type Finding = Result<Option<String>>;

impl Args {
    pub fn run(self, cx: &Context<'_>) -> Result<Exit> {
        let here = cx.flights()?.workspace;
        let agent = |name| Ok(is_installed(name, &here).then(|| "on the PATH".into()));
        let mut checks = [
            ("journal", journal(cx), ""),
            ("git", version("git", "--version"), "flights that change files need it"),
            ("git locks", locks(&here), "this folder is no git repository"),
            (
                "sandbox",
                Backend::here().map(|it| {
                    Some(it.lacks().map_or(it.to_string(), |lack| format!("{it}; {lack}")))
                }),
                "",
            ),
            ("tmux", version("tmux", "-V"), "missions need it"),
            ("claude", agent("claude"), "--worker claude needs it"),
            ("codex", agent("codex"), "--worker codex needs it"),
            (
                "default worker",
                default_worker(cx, &here),
                "name one under [worker] in contrail.toml, or with --worker",
            ),
            (
                "claude-code hooks",
                hooks(Name::ClaudeCode, &here),
                "`contrail setup claude-code` installs them",
            ),
            ("codex hooks", hooks(Name::Codex, &here), "`contrail setup codex` installs them"),
            ("hermes plugin", hermes_plugin(&here), "`contrail setup hermes` installs it"),
        ]
        .map(|(name, finding, if_absent)| match finding {
            Ok(Some(detail)) => Check { name, status: "ok", detail, hints: Vec::new() },
            Ok(None) => {
                Check { name, status: "note", detail: "none".into(), hints: vec![if_absent.into()] }
            }
            Err(error) => Check {
                name,
                status: "fail",
                detail: error.to_string(),
                hints: error.hints().into(),
            },
        });
        if let Some(name) = files::network_file_system(cx.journal.store.home()) {
            let [journal, ..] = &mut checks;
            journal.status = if journal.status == "ok" { "note" } else { journal.status };
            journal.hints.push(format!(
                "it is on {name}, and over a network its locks and syncs may not hold; \
                 set CONTRAIL_HOME to a local disk"
            ));
        }
        if self.format.json {
            cx.ui.json(&checks);
        }
        for Check { name, status, detail, hints } in checks.iter().filter(|_| !self.format.json) {
            let style = [("ok", GOOD), ("fail", BAD)]
                .into_iter()
                .find(|(it, _)| it == status)
                .map_or(DIM, |(_, style)| style);
            let hints: String = hints.iter().map(|hint| format!("; {hint}")).collect();
            cx.ui.say_tagged(
                style,
                format_args!("{status:<6}"),
                format_args!("{name:<19}{detail}{hints}"),
            );
        }
        Ok(if checks.iter().any(|check| check.status == "fail") {
            Exit::FINDINGS
        } else {
            Exit::DONE
        })
    }
}

fn journal(cx: &Context<'_>) -> Finding {
    let events = text::count(cx.journal.verify(None)?.head.seq, "event");
    Ok(Some(format!("{events} verified in {}", cx.journal.store.home().display())))
}

fn version(program: &str, flag: &str) -> Finding {
    let Ok(output) = process::run(Command::new(program).arg(flag), b"", Duration::from_secs(10))
    else {
        return Ok(None);
    };
    match output.status.success() {
        true => Ok(Some(text::one_line(&String::from_utf8_lossy(&output.stdout)))),
        false => Err(Error::failed(format!("`{program} {flag}` ended with {}", output.status))
            .hint("install it again")),
    }
}

fn locks(here: &Path) -> Finding {
    let Ok(locks) = Repository::at(here).stale_locks() else { return Ok(None) };
    if locks.is_empty() {
        return Ok(Some("none is left behind".into()));
    }
    let locks: Vec<String> = locks.iter().map(|lock| text::shell_word(lock.display())).collect();
    Err(Error::failed(format!("git has left {}", text::list(&locks)))
        .hint(format!("if no git is running, run `rm {}`", locks.join(" "))))
}

fn default_worker(cx: &Context<'_>, here: &Path) -> Finding {
    let Some(worker) = Config::load(&cx.journal, here)?.worker.over(None) else { return Ok(None) };
    worker
        .check()
        .and_then(|()| worker.check_ready(here))
        .map(|()| Some(worker.program.to_string()))
}

fn hermes_plugin(here: &Path) -> Finding {
    let hermes = super::setup::hermes()?;
    let Some(command) = hermes.command()? else { return Ok(None) };
    let problem = match command.first() {
        Some(gone) if !is_installed(gone, here) => format!("it runs {gone}, which is not there"),
        _ if !hermes.is_enabled()? => format!("{} does not enable it", hermes.config().display()),
        _ => return Ok(Some(hermes.plugin().display().to_string())),
    };
    Err(Error::failed(problem).hint("run `contrail setup hermes --apply`"))
}

fn hooks(name: Name, here: &Path) -> Finding {
    let harness = name.locate()?;
    let (settings, file) = (Settings::read(&harness.hooks_file)?, harness.hooks_file.display());
    let commands: Vec<String> =
        harness.hooks.iter().filter_map(|hook| settings.command_for(hook)).collect();
    let broken = |problem: String| {
        Err(Error::failed(problem).hint("run `contrail setup` for it again, with --apply"))
    };
    if let Some(gone) = harness.server()?.filter(|program| !is_installed(program, here)) {
        return broken(format!(
            "the MCP server in {} is {gone}, which is not there",
            harness.servers_file.display()
        ));
    }
    let mut programs = commands.iter().filter_map(|command| shlex::Shlex::new(command).next());
    match programs.find(|program| !program.starts_with(['$', '~']) && !is_installed(program, here))
    {
        Some(gone) => broken(format!("a hook in {file} runs {gone}, which is not there")),
        None if commands.is_empty() => Ok(None),
        None if commands.len() < harness.hooks.len() => {
            broken(format!("{file} has only {} of {}", commands.len(), harness.hooks.len()))
        }
        None => Ok(Some(format!("{} in {file}", commands.len()))),
    }
}
