//! What confinement adds to a command.

use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::measure::{Cost, Scratch, cost, interleave, size};
use crate::table::Table;

const ALLOWED: Cost = Cost { time: Duration::from_millis(20), peak_bytes: 0 };

pub fn run(table: &mut Table) {
    let legs = size(200);
    let ids = Vec::from_iter((0..legs).map(|leg| format!("n{leg}")));
    let nodes = Vec::from_iter(
        ids.iter().map(|id| json!({"id": id, "description": "A leg", "run": "exit 0"})),
    );
    let dag = json!({"nodes": nodes, "paths": [{"id": "p", "nodes": ids}]});
    let backends =
        table.peer("bwrap", "bubblewrap").map(|_| "bubblewrap").into_iter().chain(["Landlock"]);
    for backend in Vec::from_iter(backends) {
        let scratch = Scratch::new();
        fs::write(scratch.path("dag.json"), dag.to_string()).unwrap();
        // Each store that is hidden, and each cache, costs a mount or a rule.
        let home = "mkdir -p bin .ssh .aws .kube .docker .gnupg .config/gh .config/gcloud .mozilla .npm .cache/pip .cache/uv \
                    .cargo/registry .cargo/git go/pkg && touch .netrc .pypirc .cargo/credentials.toml && seq 100 | xargs touch";
        cost(scratch.program("sh").args(["-c", home]));
        if backend == "Landlock" {
            std::os::unix::fs::symlink("/bin/false", scratch.path("bin/bwrap")).unwrap();
        }
        let path = format!("{}:/usr/bin:/bin", scratch.path("bin").display());
        let fly = |flag| {
            cost(
                scratch
                    .contrail(&format!("flight run dag.json --path p --jobs 1 --new {flag}"))
                    .env("PATH", &path),
            )
        };
        let [confined, free] = interleave(5, || fly("--sandbox"), || fly(""));
        let added =
            Cost { time: confined.time.saturating_sub(free.time) / legs as u32, peak_bytes: 0 };
        table.row(
            &format!("What {backend} adds to a command"),
            "the allowance",
            [added, ALLOWED],
            1.0,
        );
    }
}
