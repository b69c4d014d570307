//! Past each limit in `docs/journal.md`, the refusal needs little memory and little time.

use crate::flight::leg;
use crate::sandbox::{Run, Sandbox};

/// Runs the end of a script with 400 MB of address space and so many seconds of processor time.
/// Most inputs have no end, so reading one whole would meet either bound.
fn bounded(sandbox: &Sandbox, feed: &str, arguments: &str, secs: u32) -> Run {
    sandbox.sh(&format!("{feed} (ulimit -v 400000; ulimit -t {secs}; exec contrail {arguments})"))
}

#[track_caller]
fn refused(sandbox: &Sandbox, feed: &str, arguments: &str, code: i32, limit: &str) {
    bounded(sandbox, feed, arguments, 20).exits(code).says(limit);
}

#[test]
fn endless_input_is_refused_at_its_limit() {
    let sandbox = Sandbox::new();
    sandbox
        .sh("mkdir -p configured Memory/episodes; ln -s /dev/zero configured/contrail.toml")
        .ok();
    sandbox.plan(&[leg("a", "true")], &[]);
    sandbox.run("flight arm dag.json --path p").ok();
    sandbox.run("flight next p").ok();
    for (feed, arguments, limit) in [
        ("", "append note/a t --data @/dev/zero", "64 MiB"),
        ("", "append --batch </dev/zero", "256 MiB"),
        (r#"yes '{"stream":"note/a","type":"t"}' |"#, "append --batch", "256 MiB"),
        ("", "redact </dev/zero", "32 KiB"),
        ("", "import /dev/zero", "65 MiB"),
        ("", "verify --file /dev/zero", "65 MiB"),
        ("", "flight validate /dev/zero", "64 MiB"),
        ("", "flight answer p --file /dev/zero", "8 MiB"),
        ("", "flight report p a --data @/dev/zero", "8 MiB"),
        ("cd configured;", "flight run ../dag.json --path p", "8 MiB"),
        ("ln -s /dev/zero inflight.md;", "inflight --file inflight.md brief", "16 MiB"),
        ("", "mission create miadiRun-2701020304-a --text-file /dev/zero", "128 KiB"),
    ] {
        refused(&sandbox, feed, arguments, 2, limit);
    }
    // A hook never fails its agent, so its log has the refusal.
    refused(&sandbox, "", "inflight hook pre-tool </dev/zero", 0, "");
    sandbox.sh("grep -r Input ~/.agent-inflight").ok();
}

#[test]
fn too_much_of_any_one_thing_is_refused() {
    let sandbox = Sandbox::new();
    let many = |item: &str, times| vec![item; times].join(",");
    let graph = |nodes: &str, paths: &str| format!(r#"{{"nodes": [{nodes}], "paths": [{paths}]}}"#);
    let node =
        |id: &str, run: &str| format!(r#"{{"id": "{id}", "description": "A", "run": "{run}"}}"#);
    let path = r#"{"id": "p", "nodes": ["a"]}"#;
    for (content, limit) in [
        (graph(&many("{}", 2_000_000), path), "100000 nodes"),
        (graph(&node("a", "true"), &many(path, 101)), "100 paths"),
        (graph(&node(&"a".repeat(201), "true"), path), "200 bytes"),
        (graph(&node("a", &"x".repeat(100_001)), path), "100000 bytes"),
        ("[".repeat(2_000_000) + &"]".repeat(2_000_000), "128"),
    ] {
        sandbox.write("dag.json", content);
        refused(&sandbox, "", "flight validate dag.json", 2, limit);
    }
    sandbox.write("data.json", format!(r#"{{"a": "{}"}}"#, "x".repeat(2 << 20)));
    refused(&sandbox, "", "append note/a t --data @data.json", 2, "1 MiB");
    refused(&sandbox, "", &format!("append note/{} t", "a".repeat(600)), 2, "512 bytes");
    sandbox.plan(&[leg("a", "true")], &[]);
    refused(&sandbox, "", "flight run dag.json --path p --jobs 1025", 2, "1024");
    let huge = "mkdir -p Memory/episodes; truncate -s 8G Memory/episodes/ep--1--a--b.md;";
    refused(&sandbox, huge, "episode import", 1, "16 MiB");
    assert!(sandbox.head().starts_with("0:"));
}
