//! A flight that a released build left in the air goes on in this one. `make.sh` wrote it.

use serde_json::json;

use super::golden::files;
use crate::flight::REASONS;
use crate::sandbox::Sandbox;

/// The old home and workspace, unpacked in a new place.
fn left_by(format: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    let archive =
        &format!("{}/tests/cli/journal/upgrade/format-{format}.tar.gz", env!("CARGO_MANIFEST_DIR"));
    let unpack = r#"cd ..; rm journal; tar -xzf "$0"; mv journal ..; ln -s ../journal"#;
    sandbox.finish(sandbox.program("sh").args(["-ec", unpack, archive])).ok();
    let armed = &sandbox.events("--type flight_armed")[0];
    let old = armed["data"]["workspace"].as_str().unwrap();
    sandbox.finish(sandbox.command("relocate").args([old, "."])).ok();
    sandbox
}

fn format_of(sandbox: &Sandbox) -> u64 {
    sandbox.run("export").ok().json_lines()[0]["contrail_export"]["format"].as_u64().unwrap()
}

#[test]
fn it_opens_and_renders_the_same_bytes_and_stays_at_its_format() {
    for format in [1, 2] {
        let sandbox = left_by(format);
        let folder = sandbox.workspace.join(".ai/flight/p");
        let rendered = files(&folder);
        assert_eq!(rendered.len(), 4, "{:?}", rendered.keys());
        sandbox.run("verify").ok();
        assert_eq!(
            sandbox.status()["nodes"],
            json!({"landed": "done", "failed": "failed", "running": "running", "parked": "parked",
               "last": "pending"})
        );
        sandbox.sh("rm -r .ai/flight/p; contrail rebuild").ok();
        assert_eq!(files(&folder), rendered);
        assert_eq!(format_of(&sandbox), format);
    }
}

#[test]
fn it_flies_to_the_end() {
    for format in [1, 2] {
        let sandbox = left_by(format);
        let (old_head, old_events) = (sandbox.head(), sandbox.events(""));
        sandbox.sh(r#"touch "$SANDBOX/mended"; contrail flight retry p failed"#).ok();
        sandbox.run(&format!("flight answer p parked --pick on {REASONS}")).ok();
        sandbox.run("flight resume p").ok().says("COMPLETE");

        let show = |object: &str| sandbox.sh(&format!("git show {object}")).ok().stdout;
        assert_eq!(show("flight/p:last"), "landed\nfailed\nbegun\nended\n");
        let [lost] = &sandbox.events("--type attempt_lost")[..] else {
            panic!("one attempt is lost")
        };
        let kept = &lost["data"];
        let begun = match (kept["failure"]["branch"].as_str(), kept["receipt"]["rescued"].as_str())
        {
            (Some(branch), _) => show(&format!("{branch}:running")),
            (None, folder) => sandbox.read(format!("{}/running", folder.unwrap())),
        };
        assert_eq!(begun, "begun\n");

        sandbox.run(&format!("verify --anchor {old_head}")).ok();
        sandbox.run("rebuild --check").ok();
        assert!(sandbox.events("").starts_with(&old_events));
    }
}
