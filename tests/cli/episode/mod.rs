//! Episodes, in a workspace that is an agent's folder.

mod around;
mod crashes;
mod editing;
mod handing_on;
mod importing;
mod packets;
mod rules;
mod running;

use std::ops::Deref;

use serde_json::Value;

use crate::sandbox::{Run, Sandbox};

const PLAN: &str = "plan --objective 'Every link resolves'";
const EXECUTED: &str = "executed --summary 'Mended the links'";
const PASS: &str = "evaluate --verdict pass";
const FAIL: &str = "evaluate --verdict fail --fix 'Mend the last link'";
const BLOCK: &str = "block --reason 'The site is down'";
/// A heartbeat whose roles are the script of [`Agent::with_roles`].
const RUN: &str = "episode run --worker 'sh role.sh'";

struct Agent(Sandbox);

impl Deref for Agent {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Agent {
    fn new() -> Self {
        Self(Sandbox::new())
    }

    #[track_caller]
    fn after(steps: &[&str]) -> Self {
        let agent = Self::new();
        agent.takes(steps);
        agent
    }

    /// Its roles note their turns and packets, and succeed, unless one of the shell's `cases` for a
    /// turn such as `executor2` does something else. There, `say` returns a report.
    fn with_roles(cases: &str) -> Self {
        let agent = Self::new();
        let script = format!(
            r#"turn=$CONTRAIL_ROLE$CONTRAIL_ROUND
            echo $turn >> turns
            cat > $turn.json
            say() {{ echo "$1" > "$CONTRAIL_REPORT"; exit; }}
            fail() {{ say '{{"verdict": "fail", "fixes": ["Fix '$CONTRAIL_ROUND'"]}}'; }}
            case $turn in {cases}
            esac
            case $CONTRAIL_ROLE in
                planner) say '{{"objective": "Every link resolves"}}';;
                executor) say '{{"summary": "Try '$CONTRAIL_ROUND'", "tokens": 100}}';;
                evaluator) say '{{"verdict": "PASS"}}';;
            esac"#
        );
        agent.write("role.sh", script);
        agent.let_workers_take_notes();
        agent
    }

    fn episode(&self, arguments: &str) -> Run {
        self.run(&format!("episode {arguments}"))
    }

    #[track_caller]
    fn takes(&self, steps: &[&str]) {
        for step in steps {
            self.episode(step).ok();
        }
    }

    #[track_caller]
    fn is_refused(&self, arguments: &str) -> Run {
        self.refuses(&format!("episode {arguments}"), 4)
    }

    #[track_caller]
    fn ask(&self, arguments: &str) -> Value {
        self.episode(&format!("{arguments} --json")).ok().json()
    }

    fn latest(&self) -> Value {
        self.ask("list").as_array_mut().unwrap().pop().unwrap()
    }

    fn path(&self) -> String {
        self.latest()["path"].as_str().unwrap().into()
    }

    /// The latest episode's file.
    fn file(&self) -> String {
        self.read(self.path())
    }

    fn turns(&self) -> String {
        self.read("turns").trim().replace('\n', " ")
    }

    fn read_json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    /// What the agent has written to `human`.
    fn sent(&self) -> Vec<Value> {
        let mailbox = std::fs::read_to_string(self.workspace.join("mailbox/human.jsonl"));
        let lines = mailbox.unwrap_or_default();
        let mail = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        mail.filter(|mail| mail["to"] == "human").collect()
    }

    /// Asserts how the latest episode ended, in the listing, the file and the mailbox alike.
    #[track_caller]
    fn assert_ended(&self, status: &str, eval_rounds: usize, why: &str) {
        let (latest, file) = (self.latest(), self.file());
        assert!(latest["status"] == status && latest["eval_rounds"] == eval_rounds, "{latest}");
        assert!(
            file.contains(&format!("\nstatus: {status}\neval_rounds: {eval_rounds}\n")),
            "{file}"
        );
        assert!(file.split_once("## Outcome").unwrap().1.contains(why), "no {why:?} in {file}");
        let sent = self.sent();
        assert_eq!(sent.len(), usize::from(status == "failed"), "{sent:?}");
        assert!(
            sent.iter().all(|mail| mail["message"].as_str().unwrap().contains(why)),
            "{sent:?}"
        );
    }
}

/// One member of each object in a list.
fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}
