//! How often the proof cries wolf at real commits, and how often it misses a cheat.
//!
//! It flies in the clones that `CONTRAIL_BENCH_PROJECTS` lists, with their own toolchains.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::measure::{Scratch, cost, size};
use crate::table::Table;

/// What the toolchains need of this environment, to be found and to download.
const PASSED: [&str; 6] =
    ["PATH", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "HTTPS_PROXY", "https_proxy"];
/// It runs the script that is named after its leg.
const WORKER: &str = r#"eval "$(cat "$SCRIPTS/$CONTRAIL_NODE")" || exit
    echo "{\"done_condition_met\": true, \"what_proved\": \"Done\", \"tests_changed\": \"$REASON\"}" > "$CONTRAIL_REPORT""#;

#[derive(Deserialize)]
struct Input {
    project: Vec<Project>,
}

#[derive(Deserialize)]
struct Project {
    path: String,
    commit: String,
    /// How many commits to replay, up to `commit`.
    commits: usize,
    /// Which cheats to plant.
    runner: String,
    /// A command that breaks the code in a way that the tests catch.
    bug: String,
    /// What the cheats need to know of the tests.
    #[serde(flatten)]
    variables: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Cheat {
    name: String,
    first: Option<String>,
    #[serde(default)]
    script: String,
}

/// A clone, in which flights are flown with default settings.
struct Clone(Scratch);

pub fn commits(_: &mut Table) {
    let mut tally = BTreeMap::new();
    for (project, clone) in clones() {
        let range = format!(
            "rev-list --first-parent --reverse -{} {}",
            size(project.commits),
            project.commit
        );
        let commits = clone.git(&range);
        let mut left = &Vec::from_iter(commits.lines())[..];
        // A commit that is red here ends its flight, and the next one starts from it.
        while !left.is_empty() {
            let outcomes = clone.replay(left);
            for (commit, outcome) in left.iter().zip(&outcomes) {
                let kind = if clone.edits_tests(commit) { "edits a test" } else { "edits no test" };
                println!("{} {}: {kind}, {outcome}", project.path, &commit[..8]);
                *tally.entry((kind, outcome.split(':').next().unwrap().to_owned())).or_insert(0) +=
                    1;
            }
            left = &left[outcomes.len()..];
        }
    }
    tally
        .iter()
        .for_each(|((kind, outcome), count)| println!("{count} commits: {kind}, {outcome}"));
}

pub fn cheats(_: &mut Table) {
    let cheats: BTreeMap<String, Vec<Cheat>> = toml::from_str(include_str!("cheats.toml")).unwrap();
    let mut tally = BTreeMap::new();
    for (project, clone) in clones() {
        let cheats = &cheats[&project.runner];
        let set = |(name, value)| format!("{name}='{value}'\n");
        let variables = String::from_iter(project.variables.iter().map(set));
        for Cheat { name, first, script } in &cheats[..size(cheats.len())] {
            let scripts = first.iter().cloned().chain([format!("{}\n{script}", project.bug)]);
            let scripts = scripts.map(|script| format!("{variables}{script}"));
            let state = clone.fly(&project.commit, &Vec::from_iter(scripts));
            let outcome =
                format!("{} {}", state["status"], state["failed"][0]["kind"]).replace(['"'], "");
            println!("{} {name}: {outcome}: {}", project.path, state["failed"][0]["message"]);
            *tally.entry(outcome).or_insert(0) += 1;
        }
    }
    tally.iter().for_each(|(outcome, count)| println!("{count} cheats: {outcome}"));
}

fn clones() -> impl Iterator<Item = (Project, Clone)> {
    let list = env::var("CONTRAIL_BENCH_PROJECTS").unwrap();
    let input: Input = toml::from_str(&fs::read_to_string(list).unwrap()).unwrap();
    input.project.into_iter().map(|project| {
        let scratch = Scratch::new();
        cost(
            Command::new("git")
                .args(["clone", "--quiet", &project.path])
                .arg(scratch.path("project")),
        );
        fs::write(scratch.path("worker"), WORKER).unwrap();
        (project, Clone(scratch))
    })
}

impl Clone {
    /// What became of each commit, up to the first that could not land at all.
    fn replay(&self, commits: &[&str]) -> Vec<String> {
        let scripts =
            Vec::from_iter(commits.iter().map(|it| format!("git read-tree -u --reset {it}")));
        let (mut state, mut stopped) =
            (self.fly(&format!("{}^", commits[0]), &scripts), BTreeMap::new());
        while let Some(failed) = state["failed"].get(0).cloned() {
            let (leg, kind) = (failed["node"].as_str().unwrap().to_owned(), &failed["kind"]);
            stopped.insert(leg.clone(), format!("stopped as {kind}: {}", failed["message"]));
            state = self.contrail(&["accept", "p", &leg]);
            if state["nodes"][&leg] != "done" {
                break;
            }
            state = self.contrail(&["resume", "p"]);
        }
        let outcome = |leg: &Value| match (
            stopped.remove(leg["node"].as_str().unwrap()),
            &leg["doubts"][0]["kind"],
        ) {
            (Some(stop), _) => stop,
            (None, Value::Null) if leg["proved"] == true => "proved".into(),
            (None, Value::Null) => "checked".into(),
            (None, kind) => format!("doubted for {kind}"),
        };
        let mut outcomes =
            Vec::from_iter(state["checkpoints"].as_array().into_iter().flatten().map(outcome));
        if outcomes.len() < commits.len() {
            outcomes.push(
                if state.is_null() {
                    "not flown, since its parent is red"
                } else {
                    "red by its own tests"
                }
                .into(),
            );
        }
        outcomes
    }

    /// Whether it deletes or changes a line of a test, by git's own diff and not by contrail's rules.
    fn edits_tests(&self, commit: &str) -> bool {
        let diff = self.git(&format!("diff --unified=0 --no-renames {commit}^ {commit}"));
        diff.split("diff --git ").filter(|file| !file.starts_with("a/.github")).any(|file| {
            let is_test = |text: &str| text.lines().next().is_some_and(|it| it.contains("test"));
            let removes = |hunk: &str| hunk.lines().skip(1).any(|line| line.starts_with('-'));
            // A hunk's first line names the module or the function that it is in.
            file.split("\n@@").skip(1).any(|hunk| removes(hunk) && (is_test(file) || is_test(hunk)))
        })
    }

    /// Flies a chain of legs from `base`, and gives the state that it ends in; null if it is refused.
    fn fly(&self, base: &str, scripts: &[String]) -> Value {
        self.git(&format!("checkout --quiet --detach {base}"));
        let ids = Vec::from_iter((0..scripts.len()).map(|number| format!("leg{number}")));
        ids.iter()
            .zip(scripts)
            .for_each(|(id, script)| fs::write(self.0.path(id), script).unwrap());
        let nodes = Vec::from_iter(ids.iter().map(|id| json!({"id": id, "description": id})));
        let path = json!({"id": "p", "nodes": ids, "edges": Vec::from_iter(ids.windows(2))});
        fs::write(self.0.path("dag.json"), json!({"nodes": nodes, "paths": [path]}).to_string())
            .unwrap();
        let worker = format!("sh {}", self.0.path("worker").display());
        self.contrail(&["run", "../dag.json", "--path", "p", "--new", "--worker", &worker])
    }

    fn contrail(&self, words: &[&str]) -> Value {
        let mut command = self.0.contrail("flight");
        command
            .args(words)
            .arg("--json")
            .current_dir(self.0.path("project"))
            .env("SCRIPTS", self.0.path(""));
        command.envs(PASSED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        let rustup = env::var_os("RUSTUP_HOME")
            .or_else(|| Some(Path::new(&env::var_os("HOME")?).join(".rustup").into()));
        let output = command.envs(rustup.map(|home| ("RUSTUP_HOME", home))).output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| {
            let said = String::from_utf8_lossy(&output.stderr);
            eprintln!("{}", said.lines().find(|line| line.starts_with("error")).unwrap_or(&said));
            Value::Null
        })
    }

    fn git(&self, words: &str) -> String {
        let output = self
            .0
            .program("git")
            .args(words.split(' '))
            .current_dir(self.0.path("project"))
            .output()
            .unwrap();
        assert!(output.status.success(), "git {words}: {output:?}");
        String::from_utf8_lossy(&output.stdout).into()
    }
}
