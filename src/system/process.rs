//! Runs another program for its output, and never waits for it without a bound.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::Result;
use crate::base::error::IoContext;
use crate::base::limits;

pub fn this_program() -> Result<PathBuf> {
    std::env::current_exe().doing("find", "this program".as_ref())
}

/// What `command` prints for `input`. Past `limit`, its process group is killed.
///
/// It writes to files and not to pipes, so a child that it leaves behind holds nothing up.
pub fn output_within(command: &mut Command, input: &[u8], limit: Duration) -> io::Result<Output> {
    let (mut stdin, stdout, stderr) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = command.process_group(0).spawn()?;
    let started = Instant::now();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Output { status, stdout: content(stdout)?, stderr: content(stderr)? });
        }
        if started.elapsed() >= limit {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            child.wait()?;
            return Err(io::Error::new(io::ErrorKind::TimedOut, "it did not end in time"));
        }
        std::thread::sleep((started.elapsed() / 8).min(Duration::from_millis(20)));
    }
}

fn content(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limits::DOCUMENT_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
