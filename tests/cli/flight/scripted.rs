//! A command as the flight's worker, which does what a test's script says and keeps its packets.

use serde_json::{Value, json};

use super::agents::agent_leg;
use super::process::RUN;
use super::{graph, with};
use crate::sandbox::Sandbox;

/// In a script, `$N` is the attempt's number, and `report JSON` replaces the report of success.
const PRELUDE: &str = r#"N=$CONTRAIL_ATTEMPT; report() { printf '%s\n' "$1" > "$CONTRAIL_REPORT"; }
    echo "$(basename "$0") $CONTRAIL_NODE.$N" >> "$SANDBOX/launches"
    cat > "$SANDBOX/$(basename "$0")-$CONTRAIL_NODE.$N.json""#;

pub const SUCCESS: &str = r#"report '{"done_condition_met": true, "what_proved": "It works"}'"#;
pub const ASKS: &str = r#"report '{"done_condition_met": false, "question": "Which port?"}'"#;

/// A graph of one leg, `a`, for the worker.
pub fn one_leg(fields: Value) -> Value {
    graph(&[with(agent_leg("a"), fields)], &[])
}

impl Sandbox {
    /// A repository that has `tests/t`, a graph, and a program called `worker` that runs `script`.
    pub fn scripted(dag: &Value, script: &str) -> Self {
        let sandbox = Self::with_repository();
        sandbox.script(dag, script);
        sandbox
    }

    pub fn script(&self, dag: &Value, script: &str) {
        self.sh("mkdir tests; seq 3 > tests/t; echo base > notes; git add .; git commit -qm Base")
            .ok();
        self.write("dag.json", dag.to_string());
        self.put_worker("worker", script);
    }

    pub fn put_worker(&self, name: &str, script: &str) {
        self.put_on_path(name, &format!("{PRELUDE}\n{SUCCESS}\n{script}"));
    }

    /// Installs a program called `reviewer`, which approves unless `script` reports otherwise.
    pub fn put_reviewer(&self, script: &str) {
        self.put_worker("reviewer", &format!("report '{}'\n{script}", json!({"approve": true})));
    }

    /// Flies the graph with `worker`, and expects the run to exit with `code`.
    #[track_caller]
    pub fn fly_scripted(&self, flags: &str, code: i32) -> crate::sandbox::Run {
        self.run(&format!("{RUN} --worker worker {flags}")).exits(code)
    }

    /// The packet of a launch, such as `worker-a.2`.
    #[track_caller]
    pub fn packet(&self, launch: &str) -> Value {
        serde_json::from_str(&self.read(format!("../{launch}.json"))).unwrap()
    }

    /// The kind of each failure so far.
    pub fn failure_kinds(&self) -> Vec<String> {
        let kind = |event: &Value| event["failure"]["kind"].as_str().unwrap().to_owned();
        self.recorded("leg_failed").iter().map(kind).collect()
    }
}
