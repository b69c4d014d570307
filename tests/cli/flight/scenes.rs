//! Flights at the points where the tests of the commands begin.

use serde_json::{Value, json};

use super::{REASONS, gate, graph, leg};
use crate::sandbox::{Run, Sandbox};

pub const RUN: &str = "flight run dag.json --path p";

/// `first`, and then the gate `store`, which leads to `index`, to `scan` or to the end.
pub fn forked_road() -> Value {
    let store = gate("store", &[("sqlite", "index"), ("files", "scan"), ("stop", "ABANDON")]);
    let nodes = [leg("first", "true"), store, leg("index", "true"), leg("scan", "true")];
    let mut dag = graph(&nodes, &[("first", "store")]);
    dag["nodes"].as_array_mut().unwrap().push(leg("spare", "true"));
    dag["pruned"] = json!([{"id": "spare", "sibling_of": "first"}]);
    dag
}

impl Sandbox {
    /// Flies `dag` from `dag.json`, and expects the run to exit with `code`.
    #[track_caller]
    pub fn fly_graph(&self, dag: &Value, code: i32) -> Run {
        self.write("dag.json", dag.to_string());
        self.run(&format!("{RUN} --no-preflight")).exits(code)
    }

    /// A flight of [`forked_road`] that waits at its gate.
    pub fn parked_at_store() -> Self {
        let sandbox = Self::new();
        sandbox.fly_graph(&forked_road(), 10);
        sandbox
    }

    /// The same, but `first` has failed. It succeeds once there is a file called `mended`.
    pub fn blocked_at_first() -> Self {
        let (sandbox, mut dag) = (Self::new(), forked_road());
        dag["nodes"][0] = leg("first", "echo \"try $CONTRAIL_ATTEMPT\"; test -e mended");
        sandbox.fly_graph(&dag, 11);
        sandbox
    }

    #[track_caller]
    pub fn pick(&self, gate: &str, label: &str) -> Run {
        self.run(&format!("flight answer p {gate} --pick {label} {REASONS}")).ok()
    }

    pub fn flight_stream(&self) -> String {
        self.status()["stream"].as_str().unwrap().to_owned()
    }
}

/// One entry of an answers file, which is also the data of a `gate_answered` event.
pub fn answer(gate: &str, label: &str) -> Value {
    json!({"node": gate, "pick": label, "predicted": "fast", "observed": "faster", "gap": "small"})
}
