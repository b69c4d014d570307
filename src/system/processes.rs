//! The machine's processes: from /proc on Linux, and from `ps` where there is none.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, test_kill_process};

use super::{files, process};
use crate::testing::seam::seam;

pub struct Process {
    pub id: Pid,
    pub parent: i32,
    /// The program's name. Its arguments are left out, since they could hold a secret.
    pub program: String,
    /// Without /proc: its command line and its environment, as one line.
    listing: Option<String>,
}

impl Process {
    /// The rest of the value of a variable of its own that begins with `start`.
    pub fn variable(&self, name: &str, start: &str) -> Option<String> {
        let opening = format!("{name}={start}");
        if let Some(listing) = &self.listing {
            return Some(listing.split_once(&format!(" {opening}"))?.1.split(' ').next()?.into());
        }
        let variables = fs::read(format!("/proc/{}/environ", self.id.as_raw_pid())).ok()?;
        let rest = variables
            .split(|byte| *byte == 0)
            .find_map(|it| it.strip_prefix(opening.as_bytes()))?;
        Some(String::from_utf8_lossy(rest).into_owned())
    }
}

pub fn has_proc() -> bool {
    Path::new("/proc/self").exists()
}

/// Every process but the first and this one.
pub fn all() -> Vec<Process> {
    seam!(|_world| Vec::new());
    let mut all = if has_proc() { from_proc() } else { from_ps() };
    all.retain(|it| it.id.as_raw_pid() > 1 && it.id != rustix::process::getpid());
    all
}

pub fn descendants_of(ancestor: Pid) -> Vec<Pid> {
    let (mut others, mut found, mut next) = (all(), vec![ancestor], 0);
    while let Some(parent) = found.get(next).map(|it| it.as_raw_pid()) {
        found.extend(others.extract_if(.., |it| it.parent == parent).map(|it| it.id));
        next += 1;
    }
    found.split_off(1)
}

/// A zombie is not alive, but where nothing reaps orphans it keeps its id for ever.
pub fn is_alive(process: Pid) -> bool {
    seam!(|_world| true);
    let stat =
        fs::read_to_string(format!("/proc/{}/stat", process.as_raw_pid())).unwrap_or_default();
    test_kill_process(process).is_ok()
        && !stat.rsplit(") ").next().is_some_and(|rest| rest.starts_with('Z'))
}

/// Whether some process has its working folder at or under `folder`. Without /proc, any may have.
pub fn is_in_use(folder: &Path) -> bool {
    seam!(|_world| false);
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut places = processes.filter_map(|process| fs::read_link(process.path().join("cwd")).ok());
    !has_proc() || places.any(|place| place.starts_with(&folder))
}

fn from_proc() -> Vec<Process> {
    let process = |name: String| {
        let id = Pid::from_raw(name.parse().ok()?)?;
        let stat = fs::read(format!("/proc/{name}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (program, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        Some(Process {
            id,
            parent: rest.split(' ').nth(1)?.parse().ok()?,
            program: program.into(),
            listing: None,
        })
    };
    files::names_in("/proc".as_ref()).unwrap_or_default().into_iter().filter_map(process).collect()
}

fn from_ps() -> Vec<Process> {
    let mut ps = Command::new("ps");
    let listed =
        process::run(ps.args(["axeww", "-o", "pid=,ppid=,command="]), b"", process::LOOKUP_LIMIT);
    let process = |line: &str| {
        let mut words = line.split_whitespace();
        Some(Process {
            id: Pid::from_raw(words.next()?.parse().ok()?)?,
            parent: words.next()?.parse().ok()?,
            program: words.next()?.rsplit('/').next()?.into(),
            listing: Some(line.into()),
        })
    };
    String::from_utf8_lossy(&listed.map(|it| it.stdout).unwrap_or_default())
        .lines()
        .filter_map(process)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ps_and_proc_both_find_a_process_by_its_variable() {
        let mut sleeper = Command::new("sleep").arg("60").env("MARK", "/a b/step").spawn().unwrap();
        let find = |all: Vec<Process>| {
            let found = all.into_iter().find(|it| it.id == Pid::from_child(&sleeper))?;
            Some((found.variable("MARK", "/a b/")?, found.parent.cast_unsigned(), found.program))
        };
        let found = [find(from_ps()), find(all())];
        sleeper.kill().and_then(|()| sleeper.wait()).unwrap();
        assert_eq!(
            found,
            [0; 2].map(|_| Some(("step".into(), std::process::id(), "sleep".into())))
        );
    }
}
