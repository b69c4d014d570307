//! Flights, flown by the real binary. Every graph here has one path, called `p`.

mod accepting;
mod acp;
pub mod agents;
mod answering;
mod branch;
mod budget;
mod caps;
mod checks;
mod cleaning;
mod conducting;
mod config;
#[cfg(target_os = "linux")]
mod confined;
mod crew;
mod demo;
mod diffs;
mod dropping;
mod following;
pub mod github;
mod hangs;
mod interference;
pub mod isolated;
pub mod kept;
mod kills;
mod landing;
pub mod loopback;
pub mod model;
mod night;
mod notify;
mod outages;
mod output;
pub mod plans;
mod preflight;
pub mod process;
pub mod proof;
mod protecting;
mod pull_requests;
pub mod queue;
mod random_git;
mod real_agents;
mod real_night;
mod recovery;
mod repairing;
mod replaying;
mod repositories;
mod reviewing;
mod running;
mod scenes;
pub mod scripted;
mod secrets;
#[cfg(target_os = "linux")]
mod soak;
mod steering;
mod stories;
mod telling;
mod terminal;
mod unattended;
mod warm;
mod watchdog;
pub mod worker_git;

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, eventually};

/// The three statements that an answer needs.
pub const REASONS: &str = "--predicted fast --observed faster --gap small";

/// A leg that notes each of its launches, and then runs `script`.
pub fn leg(id: &str, script: &str) -> Value {
    let run = format!("echo \"$CONTRAIL_NODE\" >> \"$SANDBOX/launches\"\n{script}");
    json!({"id": id, "description": format!("Do {id}"), "run": run})
}

/// A [`leg`] whose changes land on the flight's branch.
pub fn mutating(id: &str, script: &str) -> Value {
    with(leg(id, script), json!({"mutating": true}))
}

/// An expensive gate, from each option's label and target.
pub fn gate(id: &str, options: &[(&str, &str)]) -> Value {
    let options: Vec<Value> =
        options.iter().map(|(label, target)| json!({"label": label, "leads_to": target})).collect();
    json!({"id": id, "description": format!("Decide {id}"),
           "gate": {"reversibility": "expensive", "options": options}})
}

/// `node`, with more fields.
pub fn with(mut node: Value, fields: Value) -> Value {
    node.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    node
}

/// A script that waits until the test calls [`Sandbox::release`], or has ended.
pub fn held(name: &str) -> String {
    format!(r#"while [ -d "$SANDBOX" ] && [ ! -e "$SANDBOX/go-{name}" ]; do sleep 0.05; done"#)
}

pub fn graph(nodes: &[Value], edges: &[(&str, &str)]) -> Value {
    let ids: Vec<&Value> = nodes.iter().map(|node| &node["id"]).collect();
    json!({"nodes": nodes, "paths": [{"id": "p", "nodes": ids, "edges": edges}]})
}

impl Sandbox {
    /// A sandbox whose workspace is a repository with one commit.
    pub fn with_repository() -> Self {
        let sandbox = Self::new();
        sandbox
            .sh("git init -q -b main
            git config user.name tester
            git config user.email tester@localhost
            printf '.ai/\\ndag.json\\n' > .gitignore
            git add . && git commit -qm Start")
            .ok();
        sandbox
    }

    /// Writes `dag.json`.
    pub fn plan(&self, nodes: &[Value], edges: &[(&str, &str)]) {
        self.write("dag.json", format!("{:#}\n", graph(nodes, edges)));
    }

    /// Starts `contrail`, and does not wait for it.
    pub fn start(&self, arguments: &str) -> Child {
        self.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    pub fn release(&self, name: &str) {
        std::fs::write(self.root.join(format!("go-{name}")), "").unwrap();
    }

    /// The node of each launch so far, sorted.
    pub fn launches(&self) -> Vec<String> {
        let launches = std::fs::read_to_string(self.root.join("launches")).unwrap_or_default();
        let mut launches: Vec<String> = launches.lines().map(String::from).collect();
        launches.sort();
        launches
    }

    /// What `status --json` says of the flight; null before it is armed.
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.run("flight status p --json").stdout).unwrap_or_default()
    }

    #[track_caller]
    pub fn until_node_is(&self, node: &str, status: &str) {
        eventually(&format!("{node} is {status}"), || self.status()["nodes"][node] == status);
    }
}
