//! Picks the best back end that really confines a command on this machine.

use std::fs;
use std::sync::OnceLock;

use super::{Backend, Confinement};
use crate::base::error::IoContext;
use crate::base::sandbox::Rights;
use crate::base::text;
use crate::system::process::{self, LOOKUP_LIMIT};
use crate::{Error, Result};

const SCRIPT: &str =
    r#"echo x > "$1/inside/file"; (echo x > "$1/outside"; cat "$1/hidden/file") 2>&-; echo ran"#;

impl Backend {
    /// Each process tries this once.
    pub fn here() -> Result<Self> {
        static FOUND: OnceLock<Backend> = OnceLock::new();
        if let Some(backend) = FOUND.get() {
            return Ok(*backend);
        }
        let candidates = match cfg!(target_os = "macos") {
            true => &[Self::Seatbelt][..],
            false => &[Self::Bubblewrap, Self::Landlock],
        };
        let mut faults = Vec::new();
        for backend in candidates {
            match backend.fault()? {
                None => return Ok(*FOUND.get_or_init(|| *backend)),
                Some(fault) => faults.push(format!("{backend}: {fault}")),
            }
        }
        Err(Error::refused(format!("this system cannot confine an agent ({})", faults.join("; ")))
            .hint("install bubblewrap, and let it make user namespaces")
            .hint("--no-sandbox lets every command run as you"))
    }

    /// Writes inside a sandbox, tries to write and to read outside it, and says what went wrong.
    fn fault(self) -> Result<Option<String>> {
        let scratch = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
        let [inside, outside, hidden] =
            ["inside", "outside", "hidden"].map(|it| scratch.path().join(it));
        let prepared = [&inside, &hidden].into_iter().try_for_each(fs::create_dir);
        prepared
            .and_then(|()| fs::write(hidden.join("file"), "secret "))
            .doing("write in", scratch.path())?;
        let (writable, hidden) = (vec![inside.clone()], vec![hidden]);
        let rights = Rights {
            writable,
            hidden,
            is_offline: self.has_private_network(),
            ..Rights::default()
        };
        let confinement = Confinement { backend: self, rights };
        let mut command = confinement.command("/bin/sh");
        command.args(["-c", SCRIPT, "sh"]).arg(scratch.path()).current_dir("/");
        Ok(
            match process::run_with(
                &mut command,
                b"",
                &LOOKUP_LIMIT.into(),
                None,
                Some(&confinement),
            ) {
                Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
                    Some("it is not installed".into())
                }
                Err(cause) => Some(cause.to_string()),
                Ok(output) if !output.stdout.ends_with(b"ran\n") => Some(
                    text::clip(&text::one_line(&String::from_utf8_lossy(&output.stderr)), 200)
                        .into_owned(),
                ),
                Ok(_) if outside.exists() => {
                    Some("a command could write outside its folder".into())
                }
                Ok(output) if output.stdout != b"ran\n" => {
                    Some("a command could read what is hidden".into())
                }
                Ok(_) if !inside.join("file").exists() => {
                    Some("a command could not write in its own folder".into())
                }
                Ok(_) => None,
            },
        )
    }
}
