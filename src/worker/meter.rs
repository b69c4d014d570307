//! Counts what a worker spends while it runs.

use std::path::Path;

use super::agent::Reader;
use super::transcript::Follower;
use super::{Session, Step, Usage, Worker};

pub struct Meter {
    step: Step,
    /// `None` until the step has begun, and has said where in the log its output starts.
    output: Option<Follower>,
    reader: Box<dyn Reader>,
    resumed: Option<Session>,
}

impl Meter {
    /// A meter for `step`, which need not have begun. A command's report goes to `report_file`.
    pub fn new(
        worker: &Worker,
        step: &Step,
        resumed: Option<&Session>,
        report_file: &Path,
    ) -> Self {
        Self {
            step: step.clone(),
            output: None,
            reader: worker.agent().reader(report_file),
            resumed: resumed.cloned(),
        }
    }

    /// What this run has spent so far. Only output that is new since the last call is read.
    pub fn read(&mut self) -> Usage {
        if self.output.is_none() && self.step.status.metadata().is_ok_and(|it| it.len() > 0) {
            self.output = Some(Follower::new(&self.step.log, self.step.log_offset()));
        }
        if let Some(output) = &mut self.output {
            output.read(|line| self.reader.read(line));
        }
        self.reader.spent(self.resumed.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;
    use crate::worker::Usd;

    fn step_in(folder: &Path) -> Step {
        Step { status: folder.join("status"), log: folder.join("log") }
    }

    #[test]
    fn claude_is_counted_once_a_message_and_then_by_its_bill() {
        let folder = tempfile::tempdir().unwrap();
        let step = step_in(folder.path());
        let said = |id| {
            let message = format!(r#"{{"id":"{id}","usage":{{"input_tokens":10}}}}"#);
            format!(r#"{{"type":"assistant","session_id":"s","message":{message}}}"#) + "\n"
        };
        let mut log = fs::File::create(&step.log).unwrap();
        let mut print = |text: &str| log.write_all(text.as_bytes()).unwrap();
        let spent = Usage { tokens: 100, microusd: Usd(250_000) };
        let resumed = Session { id: "s".into(), spent };
        let mut meter = Meter::new(&Worker::of("claude"), &step, Some(&resumed), "".as_ref());

        print(&said("of an earlier run"));
        assert_eq!(meter.read().tokens, 0);
        fs::write(&step.status, format!("{} 0\n", said("of an earlier run").len())).unwrap();
        print(&[&said("a"), &said("a"), &said("b")[..20]].concat());
        assert_eq!(meter.read().tokens, 10);
        print(&said("b")[20..]);
        assert_eq!(meter.read().tokens, 20);
        print("{\"type\":\"result\",\"total_cost_usd\":1,\"usage\":{\"input_tokens\":125}}\n");
        assert_eq!(meter.read(), Usage { tokens: 25, microusd: Usd(750_000) });
    }

    #[test]
    fn a_command_is_counted_by_the_report_that_it_has_written_so_far() {
        let folder = tempfile::tempdir().unwrap();
        let report = folder.path().join("report");
        let mut meter = Meter::new(&Worker::of("mine"), &step_in(folder.path()), None, &report);
        assert_eq!(meter.read(), Usage::default());
        for text in [r#"{"tokens": 7, "cost_usd": 0.5}"#, r#"{"tok"#] {
            fs::write(&report, text).unwrap();
            assert_eq!(meter.read(), Usage { tokens: 7, microusd: Usd(500_000) });
        }
    }
}
