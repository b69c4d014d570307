//! `contrail inflight`, on the tracker in its usual place.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use chrono::Utc;
use serde_json::Value;

use crate::sandbox::{Run, Sandbox};

mod places;

/// Paths from the workspace, which is what [`Sandbox::read`] and its like take.
const TRACKER: &str = "../home/.agent-inflight/inflight.md";
const ARCHIVE: &str = "../home/.agent-inflight/inflight-archive";
const STATE: &str = "../home/.agent-inflight/inflight-state";

impl Sandbox {
    /// A home with a tracker that someone typed, of which the journal knows nothing yet.
    fn with_tracker(text: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write(TRACKER, text);
        sandbox.chmod(TRACKER, 0o600);
        sandbox
    }

    fn inflight(&self, arguments: &str) -> Run {
        self.inflight_with(&[], arguments)
    }

    fn inflight_with(&self, variables: &[(&str, &str)], arguments: &str) -> Run {
        let mut command = self.command(&format!("inflight {arguments}"));
        self.finish(command.envs(variables.iter().copied()))
    }

    /// Adds an entry, and gives its id.
    #[track_caller]
    fn add_entry(&self, arguments: &str) -> String {
        let added = self.inflight(&format!("add --json {arguments}")).ok().json();
        added["id"].as_str().unwrap().into()
    }

    /// Writes a session's file as its hooks would have.
    fn write_heartbeat(&self, session: &str, facts: Value) {
        self.write(format!("{STATE}/sessions/{session}.json"), facts.to_string());
    }

    fn chmod(&self, path: impl AsRef<Path>, mode: u32) {
        fs::set_permissions(self.workspace.join(path), PermissionsExt::from_mode(mode)).unwrap();
    }

    fn mode(&self, path: impl AsRef<Path>) -> u32 {
        self.workspace.join(path).metadata().unwrap().permissions().mode() & 0o777
    }
}

/// In Unix seconds.
fn minutes_ago(minutes: i64) -> i64 {
    Utc::now().timestamp() - minutes * 60
}
