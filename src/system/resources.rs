//! Whether this machine has what any work needs, and what it is using.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use crate::testing::seam::seam;

/// A disk with less room than this counts as full, since a failed write often frees a little.
const LEAST_BYTES: u64 = 8 << 20;
const LEAST_DESCRIPTORS: usize = 16;

/// What the machine lacks, in words. `folders` are those that the work writes to.
pub fn shortage(folders: &[&Path]) -> Option<String> {
    seam!(|_world| None);
    let spare = std::iter::repeat_with(|| File::open("/dev/null")).take(LEAST_DESCRIPTORS);
    if spare.collect::<io::Result<Vec<_>>>().is_err() {
        return Some("there are no file descriptors left".into());
    }
    let temporary = std::env::temp_dir();
    let is_full = |folder: &&Path| {
        rustix::fs::statvfs(*folder).is_ok_and(|disk| {
            disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_BYTES
                || disk.f_files > 0 && disk.f_favail == 0
        })
    };
    if let Some(folder) = folders.iter().copied().chain([temporary.as_path()]).find(is_full) {
        return Some(format!("the disk that holds {} is full", folder.display()));
    }
    let problem = tempfile::tempfile_in(&temporary).err()?.kind();
    Some(format!("the temporary folder {} cannot be written ({problem})", temporary.display()))
}

/// A word that differs each time that the machine starts.
pub fn boot_id() -> String {
    static ID: LazyLock<String> = LazyLock::new(|| {
        fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| {
            let mut sysctl = std::process::Command::new("sysctl");
            let said = super::process::run(
                sysctl.args(["-n", "kern.bootsessionuuid"]),
                b"",
                super::process::LOOKUP_LIMIT,
            );
            String::from_utf8_lossy(&said.map(|it| it.stdout).unwrap_or_default()).into_owned()
        })
    });
    seam!(|world| world.boot_id());
    format!("boot-{}", ID.trim())
}

/// Writes out all that is cached for the disk that holds `folder`.
pub fn sync_disk(folder: &Path) -> io::Result<()> {
    seam!(|world| world.sync_disk());
    let _folder = File::open(folder)?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(_folder)?;
    #[cfg(not(target_os = "linux"))]
    rustix::fs::sync();
    Ok(())
}
