//! Blocks of ports, so that commands which run at once can each start a server.
//!
//! Each block has a file. It is taken while that file is locked, and while the step that the file
//! names is alive, since a step outlives the driver that held the lock.

use std::ffi::OsStr;
use std::fs::File;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Step;
use crate::base::error::IoContext;
use crate::system::files::{self, Access};
use crate::testing::seam::seam;
use crate::{Error, Result};

/// The ports to give out, which are below those that Linux and macOS give to outgoing connections.
const PORTS: Range<u16> = 20_000..32_760;
const BLOCK: u16 = 10;
/// Trying a block's ports costs a third as much as a trivial leg, so the answer is trusted for a moment.
const TRUSTED: Duration = Duration::from_millis(200);

/// The blocks that this process has had, and still has locked.
static IDLE: Mutex<Vec<Block>> = Mutex::new(Vec::new());

pub struct Ports(Option<Block>);

struct Block {
    file: File,
    folder: PathBuf,
    first: u16,
    found_free_at: Option<Instant>,
}

impl Ports {
    /// A block that nobody has. `folder` has the files of all of one journal's flights.
    pub fn take(folder: &Path) -> Result<Self> {
        seam!(|_world| Ok(Self(None)));
        let mut own = std::iter::from_fn(|| idle().pop_if(|block| block.folder == folder));
        if let Some(block) = own.find_map(Block::if_free) {
            return Ok(Self(Some(block)));
        }
        files::create_dir(folder, Access::Private)?;
        for first in PORTS.step_by(BLOCK.into()) {
            let path = folder.join(first.to_string());
            let file = files::private().open(&path).doing("open", &path)?;
            let block = Block { file, folder: folder.into(), first, found_free_at: None };
            if let Some(block) = block.file.try_lock().ok().and_then(|()| block.if_free()) {
                return Ok(Self(Some(block)));
            }
        }
        let (first, last) = (PORTS.start, PORTS.end - 1);
        Err(Error::failed(format!("no {BLOCK} ports in a row are free from {first} to {last}"))
            .hint("lower --jobs, or end the servers that earlier legs left running"))
    }

    /// Keeps the block for as long as `step` lives, and gives its first port.
    pub fn lend_to(&self, step: &Step) -> u16 {
        let Some(block) = &self.0 else { return PORTS.start };
        let note = [step.status.as_os_str().as_bytes(), b"\0"].concat();
        // Without the note, the lock still holds for as long as the driver lives.
        let _ = block.file.write_all_at(&note, 0);
        block.first
    }
}

impl Drop for Ports {
    fn drop(&mut self) {
        idle().extend(self.0.take());
    }
}

impl Block {
    fn if_free(mut self) -> Option<Self> {
        let mut note = [0; 4096];
        self.file.read_at(&mut note, 0).ok()?;
        let status = note.split(|byte| *byte == 0).next().unwrap_or_default();
        if files::is_locked(OsStr::from_bytes(status).as_ref()) {
            return None;
        }
        if self.found_free_at.is_none_or(|at| at.elapsed() > TRUSTED) {
            let is_free = !(self.first..self.first + BLOCK).any(is_in_use);
            self.found_free_at = Some(is_free.then(Instant::now)?);
        }
        Some(self)
    }
}

fn idle() -> MutexGuard<'static, Vec<Block>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_in_use(port: u16) -> bool {
    [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()].into_iter().any(|address| {
        TcpListener::bind((address, port)).is_err_and(|it| it.kind() == ErrorKind::AddrInUse)
    })
}
