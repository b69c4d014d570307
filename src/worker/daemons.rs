//! Finds the processes of steps, even those that have left their process group.
//!
//! A step's status file is named in its environment, and is open on its descriptor 7. A daemon may
//! drop one of the two, and seldom drops both.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use rustix::process::{Signal, kill_process};

use super::step::{GRACE, wait_until};
use crate::system::files;
use crate::system::processes::{self, Process};
use crate::testing::seam::seam;

pub(super) const MARK: &str = "CONTRAIL_STEP";

/// The living processes of the steps whose status files are in `folder`, each with its file's name.
pub fn processes_of(folder: &Path) -> Vec<(Process, String)> {
    // The kernel gives an open file's path with its links resolved.
    let real = files::resolve(folder).unwrap_or_else(|_| folder.into());
    let start = folder.join("").display().to_string();
    let with_step = |process: Process| {
        let held = || Some(inherited(&process)?.strip_prefix(&real).ok()?.display().to_string());
        process.variable(MARK, &start).or_else(held).map(|step| (process, step))
    };
    processes::all().into_iter().filter_map(with_step).collect()
}

/// Ends the processes of those steps that `is_meant` picks by name: politely, and then not.
pub async fn end_processes(folder: &Path, is_meant: impl Fn(&str) -> bool) {
    seam!(|_world| Default::default());
    let left = || processes_of(folder).into_iter().filter(|it| is_meant(&it.1)).map(|it| it.0.id);
    left().for_each(|process| _ = kill_process(process, Signal::TERM));
    if !wait_until(GRACE, || left().next().is_none()).await {
        // One may have started another meanwhile.
        let kill =
            || left().filter(|process| kill_process(*process, Signal::KILL).is_ok()).count() == 0;
        wait_until(GRACE, kill).await;
    }
}

/// A process that is only looking at a status file has it open to read, or closes it on `exec`.
fn inherited(process: &Process) -> Option<PathBuf> {
    let process = Path::new("/proc").join(process.id.as_raw_pid().to_string());
    let file = fs::read_link(process.join("fd/7")).ok()?;
    let about = fs::read_to_string(process.join("fdinfo/7")).ok()?;
    let flags = about.lines().find_map(|line| line.strip_prefix("flags:"))?;
    let flags = OFlags::from_bits_retain(u32::from_str_radix(flags.trim(), 8).ok()?);
    (flags.contains(OFlags::RDWR) && !flags.contains(OFlags::CLOEXEC)).then_some(file)
}
