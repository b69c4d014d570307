//! Holds off the machine's idle sleep while a flight is in the air.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use crate::testing::seam::seam;

/// The system's inhibitor, running `cat` on a pipe from this process: however this process ends,
/// the pipe closes and the machine may sleep again.
pub struct Awake(Option<Child>);

impl Awake {
    pub fn hold() -> Self {
        seam!(|_world| Self(None));
        let (program, words): (_, &[_]) = if cfg!(target_os = "macos") {
            ("caffeinate", &["-i", "cat"])
        } else {
            (
                "systemd-inhibit",
                &["--what=idle:sleep", "--who=contrail", "--why=A flight is in the air", "cat"],
            )
        };
        let mut command = Command::new(program);
        command
            .args(words)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0);
        Self(
            command
                .spawn()
                .inspect_err(|cause| tracing::debug!(%cause, program, "sleep is not held off"))
                .ok(),
        )
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        if let Some(mut inhibitor) = self.0.take() {
            drop(inhibitor.stdin.take());
            let _ = inhibitor.kill().and_then(|()| inhibitor.wait());
        }
    }
}
