//! Blocks of ports, so that commands which run at once can each start a server.
//!
//! Each block has a file. It is taken while that file is locked, and while the step that the file
//! names is alive, since a step outlives the driver that held the lock.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::Step;
use crate::base::error::IoContext;
use crate::system::files::{self, Access};
use crate::testing::seam::seam;
use crate::{Error, Result};

/// Below those that Linux and macOS give to outgoing connections.
const PORTS: Range<u16> = 20_000..32_760;
const BLOCK: u16 = 10;

pub struct Ports {
    file: Option<File>,
    first: u16,
}

impl Ports {
    /// The first block that nobody has. `folder` has the files of all of one journal's flights.
    pub fn take(folder: &Path) -> Result<Self> {
        seam!(|_world| Ok(Self { file: None, first: PORTS.start }));
        files::create_dir(folder, Access::Private)?;
        for first in PORTS.step_by(BLOCK.into()) {
            let path = folder.join(first.to_string());
            let (mut file, mut note) = (files::private().open(&path).doing("open", &path)?, vec![]);
            if file.try_lock().is_err() || file.read_to_end(&mut note).is_err() {
                continue;
            }
            let status = note.split(|byte| *byte == 0).next().unwrap_or_default();
            let is_held = files::is_locked(OsStr::from_bytes(status).as_ref());
            if !is_held && !(first..first + BLOCK).any(is_in_use) {
                return Ok(Self { file: Some(file), first });
            }
        }
        let (first, last) = (PORTS.start, PORTS.end - 1);
        Err(Error::failed(format!("no {BLOCK} ports in a row are free from {first} to {last}"))
            .hint("lower --jobs, or end the servers that earlier legs left running"))
    }

    /// Keeps the block for as long as `step` lives, and gives its first port.
    pub fn lend_to(&self, step: &Step) -> u16 {
        let note = [step.status.as_os_str().as_bytes(), b"\0"].concat();
        // Without the note, the lock still holds for as long as the driver lives.
        self.file.iter().for_each(|file| _ = file.write_all_at(&note, 0));
        self.first
    }
}

fn is_in_use(port: u16) -> bool {
    [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()].into_iter().any(|address| {
        TcpListener::bind((address, port)).is_err_and(|it| it.kind() == ErrorKind::AddrInUse)
    })
}
