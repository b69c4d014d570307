//! The tmux launcher: one named session whose command is the seat, so nothing is typed into a pane.
//!
//! A seat starts only if it is first to create its launch's claim, a link. Recovery races it for
//! that link, so either the seat has started or it never will, whenever the launcher was killed.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use crate::base::error::IoContext;
use crate::base::{limits, text};
use crate::mission::record::{Launcher, LauncherKind, Record, Seat};
use crate::system::process;
use crate::testing::seam::seam;
use crate::worker::{is_installed, program_of};
use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(20);
const GATEKEEPER: &str = r#"ln -s opened "$1" 2>/dev/null && cd "$2" || exit; export CONTRAIL_BRIEF="$3" CONTRAIL_MISSION="$4"; shift 4; exec "$@""#;
const PRESETS: [&str; 2] = ["claude", "codex"];

/// Names the session, and checks that there is a seat to run. It does not call tmux.
pub fn plan(record: &mut Record) -> Result<()> {
    let launcher = &mut record.launcher;
    if launcher.seat_command.is_none() && !PRESETS.contains(&launcher.seat.as_str()) {
        return Err(Error::input("the tmux launcher needs a seat to run")
            .hint("give --seat claude, --seat codex or --seat-command CMD; tide's seats need --launcher tide"));
    }
    let folders: usize = launcher.add_dirs.iter().map(|it| it.as_os_str().len()).sum();
    let bytes = folders + launcher.seat_command.as_ref().map_or(0, String::len);
    limits::check_size("the seat's command line", bytes, limits::SEAT_BYTES)?;
    let session = launcher.session.get_or_insert_with(|| record.id.replace('.', "_"));
    if session.starts_with('-')
        || session.is_empty()
        || !session.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    {
        return Err(Error::input(format!("{session:?} cannot name a tmux session"))
            .hint("use letters, digits, - and _"));
    }
    (launcher.plan_state, launcher.delivers_brief) = (Some("create".into()), true);
    Ok(())
}

/// Refuses what would fail, before the one launch is spent on it.
pub fn check_ready(record: &Record) -> Result<()> {
    let (Launcher { seat, seat_command, .. }, folder) = (&record.launcher, folder(record));
    if !folder.is_dir() {
        return Err(Error::failed(format!("the seat's folder {} is gone", folder.display()))
            .hint("put it back"));
    }
    if !record.prompt.brief.is_file() {
        return Err(Error::failed(format!("the brief {} is gone", record.prompt.brief.display()))
            .hint("if its folder has moved, record that with `contrail relocate OLD NEW`"));
    }
    let program = seat_command.as_deref().map_or(Some(seat.clone()), program_of);
    if let Some(missing) = program.filter(|program| !is_installed(program, folder)) {
        return Err(Error::failed(format!("the seat {missing:?} is not on the PATH"))
            .hint("install it; the mission stays prepared"));
    }
    let session = session(record);
    if tmux(["has-session", "-t", &format!("={session}")].map(OsString::from))?.status.success() {
        return Err(Error::conflict(format!("a tmux session named {session} exists already"))
            .hint("close it or rename it, then launch again; the mission stays prepared"));
    }
    Ok(())
}

pub fn open(record: &Record, claim: &Path, variables: &[String]) -> Result<Seat> {
    // A server that is running has its own environment. This copies values from ours over the
    // socket, so that no key is ever an argument.
    let slots = || (9000..).map(|n| format!("update-environment[{n}]")).zip(variables);
    let mut words: Vec<OsString> = Vec::new();
    slots().for_each(|(slot, name)| {
        words.extend(["set-option", "-g", &slot, name, ";"].map(Into::into))
    });
    words.extend(
        ["new-session", "-d", "-s", session(record), "--", "/bin/sh", "-c", GATEKEEPER, "sh"]
            .map(Into::into),
    );
    let known = [claim, folder(record), &record.prompt.brief, record.id.as_str().as_ref()]
        .map(OsString::from);
    words.extend(known.into_iter().chain(seat_words(record)).map(literal));
    slots().for_each(|(slot, _)| words.extend([";", "set-option", "-gu", &slot].map(Into::into)));

    let started = tmux(words).and_then(|output| match output.status.success() {
        true => Ok(Instant::now()),
        false => Err(Error::failed(format!(
            "tmux failed: {}",
            text::one_line(&String::from_utf8_lossy(&output.stderr))
        ))),
    });
    while started.as_ref().is_ok_and(|started| started.elapsed() < TIMEOUT)
        && claim.read_link().is_err()
    {
        std::thread::sleep(Duration::from_millis(5));
    }
    let never_started = || Error::failed("tmux opened the session, but the seat did not start");
    void_or_find(record, claim)?.ok_or_else(|| {
        started
            .err()
            .unwrap_or_else(never_started)
            .hint("the mission stays prepared; launch it again")
    })
}

/// The seat, if it has made its claim. If it has not, it now never can.
pub fn void_or_find(record: &Record, claim: &Path) -> Result<Option<Seat>> {
    let _ = std::os::unix::fs::symlink("void", claim);
    let has_opened = claim.read_link().doing("read", claim)? == Path::new("opened");
    let (via, state, session) =
        (Some("tmux".into()), Some("create".into()), Some(session(record).into()));
    Ok(has_opened.then(|| Seat { via, state, session, ..Seat::default() }))
}

/// What a launch runs, for the person who is to authorize it.
pub fn seat_command(record: &Record) -> String {
    match record.launcher.kind {
        LauncherKind::Tmux => {
            Vec::from_iter(seat_words(record).iter().map(|word| text::shell_word(word.display())))
                .join(" ")
        }
        LauncherKind::Companion => format!("the seat {}, through tide", record.launcher.seat),
    }
}

/// Whether tmux says that the session which this launcher opened is no longer there.
pub fn seat_has_gone(record: &Record) -> bool {
    let asked =
        || tmux(["has-session", "-t", &format!("={}", session(record))].map(OsString::from));
    record.launcher.kind == LauncherKind::Tmux && asked().is_ok_and(|it| !it.status.success())
}

fn seat_words(record: &Record) -> Vec<OsString> {
    let Launcher { seat, seat_command, add_dirs, .. } = &record.launcher;
    if let Some(script) = seat_command {
        return ["/bin/sh", "-c", script].map(Into::into).into();
    }
    // The instruction goes first, since Claude Code's --add-dir takes every word after it.
    let instruction = format!(
        "Read {} first, and start the mission that it describes.",
        record.prompt.brief.display()
    );
    let folders =
        record.prompt.brief.parent().into_iter().chain(add_dirs.iter().map(AsRef::as_ref));
    let flags = folders.flat_map(|folder: &Path| ["--add-dir".into(), folder.into()]);
    [seat.into(), instruction.into()].into_iter().chain(flags).collect()
}

/// tmux ends a command at any word that ends in a semicolon, unless that is escaped.
fn literal(word: OsString) -> OsString {
    let escaped =
        word.to_str().and_then(|word| word.strip_suffix(';')).map(|rest| format!("{rest}\\;"));
    escaped.map_or(word, Into::into)
}

fn tmux(words: impl IntoIterator<Item = OsString>) -> Result<Output> {
    seam!(|world| Ok(world.tmux(Command::new("tmux").args(words))));
    process::run(Command::new("tmux").args(words), b"", TIMEOUT).map_err(|cause| {
        Error::failed(format!("cannot run tmux: {cause}"))
            .hint("install tmux 3 or later; the mission stays prepared")
    })
}

fn session(record: &Record) -> &str {
    record.launcher.session.as_deref().unwrap_or_default()
}

fn folder(record: &Record) -> &Path {
    record.launcher.folder.as_deref().unwrap_or(Path::new("/"))
}
