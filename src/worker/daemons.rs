//! Finds the processes of steps, even those that have left their process group. Only Linux can.
//!
//! A step's status file is named in its environment, and is open on its descriptor 7. A daemon may
//! drop one of the two, and seldom drops both.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use rustix::process::{Pid, Signal, kill_process};

use super::step::{GRACE, wait_until};
use crate::system::files;
use crate::testing::seam::seam;

pub(super) const MARK: &str = "CONTRAIL_STEP";

pub struct Process {
    pub id: Pid,
    pub parent: i32,
    /// Its program's name. Its arguments could hold a secret.
    pub program: String,
    /// The file name of its step's status file.
    pub step: String,
}

/// The living processes of the step whose status file is `place`, or of all those in that folder.
pub fn processes_of(place: &Path) -> Vec<Process> {
    seam!(|_world| Vec::new());
    // The kernel gives an open file's path with its links resolved.
    let real = files::resolve(place).unwrap_or_else(|_| place.into());
    let is_there = |status: &PathBuf| status.starts_with(place) || status.starts_with(&real);
    let process = |name: String| {
        let id = name.parse::<u32>().ok().filter(|id| *id > 1 && *id != std::process::id())?;
        let folder = Path::new("/proc").join(name);
        let status = marked(&folder).or_else(|| inherited(&folder)).filter(is_there)?;
        let stat = fs::read(folder.join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (program, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        Some(Process {
            id: Pid::from_raw(id.cast_signed())?,
            parent: rest.split(' ').nth(1)?.parse().ok()?,
            program: program.into(),
            step: status.file_name()?.to_string_lossy().into_owned(),
        })
    };
    files::names_in("/proc".as_ref()).unwrap_or_default().into_iter().filter_map(process).collect()
}

/// Ends those of them that `is_meant` picks: politely, and then not.
pub async fn end_processes(place: &Path, is_meant: impl Fn(&Process) -> bool) {
    let left = || processes_of(place).into_iter().filter(&is_meant);
    left().for_each(|process| _ = kill_process(process.id, Signal::TERM));
    if !wait_until(GRACE, || left().next().is_none()).await {
        // One may have started another meanwhile.
        let kill =
            || left().filter(|process| kill_process(process.id, Signal::KILL).is_ok()).count() == 0;
        wait_until(GRACE, kill).await;
    }
}

fn marked(process: &Path) -> Option<PathBuf> {
    let variables = fs::read(process.join("environ")).ok()?;
    let mut variables = variables.split(|byte| *byte == 0);
    let value = variables.find_map(|it| it.strip_prefix(MARK.as_bytes())?.strip_prefix(b"="))?;
    Some(OsStr::from_bytes(value).into())
}

/// A process that is only looking at a status file has it open to read, or closes it on `exec`.
fn inherited(process: &Path) -> Option<PathBuf> {
    let file = fs::read_link(process.join("fd/7")).ok()?;
    let about = fs::read_to_string(process.join("fdinfo/7")).ok()?;
    let flags = about.lines().find_map(|line| line.strip_prefix("flags:"))?;
    let flags = OFlags::from_bits_retain(u32::from_str_radix(flags.trim(), 8).ok()?);
    (flags.contains(OFlags::RDWR) && !flags.contains(OFlags::CLOEXEC)).then_some(file)
}
