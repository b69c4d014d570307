//! How many tests ran, by the runners' own summaries. A check may run several, and they add up.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::table::TOOLCHAINS;
use crate::base::json::is_default;
use crate::base::text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Count {
    /// The tests that passed or failed.
    pub ran: u64,
    /// The tests that were skipped, or that are marked as expected to fail.
    #[serde(default)]
    pub skipped: u64,
    /// The tests that failed, and the files that could not be loaded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: u64,
}

/// Reads one line of output, and gives what that adds to the passed, skipped and failed tests.
pub type Reader = fn(&str) -> Option<[i64; 3]>;

/// Takes a check's output line by line.
#[derive(Default)]
pub struct Counter {
    sums: Option<[i64; 3]>,
    /// Whether a tool has said that too little of the code is covered.
    pub lacks_coverage: bool,
}

impl Counter {
    /// `line` has no colours in it.
    pub fn read(&mut self, line: &str) {
        const SHORTFALLS: [&str; 4] = [
            "coverage threshold for",
            "ERROR: Coverage for",
            "FAIL Required test coverage",
            "Coverage failure:",
        ];
        self.lacks_coverage |= SHORTFALLS.iter().any(|words| line.contains(words));
        let readers = TOOLCHAINS.iter().flat_map(|row| row.language.readers);
        let line = line.trim();
        // pnpm and turbo put a package's name and its script before each line.
        let unlabelled = line.split_once("test: ").filter(|it| it.0.ends_with([' ', ':']));
        let mut lines = [line].into_iter().chain(unlabelled.map(|it| it.1.trim()));
        if let Some(found) = lines.find_map(|line| readers.clone().find_map(|read| read(line))) {
            let sums = self.sums.get_or_insert_default();
            sums.iter_mut().zip(found).for_each(|(sum, more)| *sum = sum.saturating_add(more));
        }
    }

    pub fn count(&self) -> Option<Count> {
        let [passed, skipped, failed] = self.sums?.map(|sum| sum.max(0).unsigned_abs());
        Some(Count { ran: passed + failed, skipped, failed })
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", text::count(self.ran, "test"))?;
        if self.skipped > 0 { write!(f, " and {} skipped", self.skipped) } else { Ok(()) }
    }
}

/// What `number` tests with this outcome add. `None` if no runner has that word.
fn outcome(word: &str, number: &str) -> Option<[i64; 3]> {
    let number = i64::from(number.parse::<u32>().ok()?);
    Some(match word {
        "pass" | "passed" | "passing" => [number, 0, 0],
        "skip" | "skipped" | "ignored" | "pending" | "todo" | "xfailed" | "xpassed" => {
            [0, number, 0]
        }
        "fail" | "failed" | "failing" | "cancelled" | "error" | "errors" => [0, 0, number],
        _ => return None,
    })
}

/// The sum of phrases such as `2 passed, 1 skipped`.
fn phrases(text: &str) -> Option<[i64; 3]> {
    let words =
        Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()));
    let found = words.windows(2).filter_map(|pair| outcome(pair[1], pair[0]));
    found.reduce(|[a, b, c], [d, e, f]| [a + d, b + e, c + f])
}

/// `ℹ pass 3`, or `# pass 3` in TAP.
pub fn node_test(line: &str) -> Option<[i64; 3]> {
    let (word, number) = line.strip_prefix(['#', 'ℹ'])?.strip_prefix(' ')?.split_once(' ')?;
    outcome(word, number.trim())
}

/// `Tests:  1 failed, 2 passed, 3 total`, or `Tests  1 failed | 2 passed (3)`.
pub fn jest_or_vitest(line: &str) -> Option<[i64; 3]> {
    match line.strip_prefix("Test Suites:").or(line.strip_prefix("Test Files ")) {
        Some(files) => phrases(files).map(|[.., failed]| [0, 0, failed]),
        None => phrases(line.strip_prefix("Tests:").or(line.strip_prefix("Tests  "))?),
    }
}

/// `3 passing (5ms)`, `1 pending` and `1 failing`.
pub fn mocha(line: &str) -> Option<[i64; 3]> {
    let (number, word) = line.split(" (").next()?.split_once(' ')?;
    outcome(word, number).filter(|_| word.ends_with("ing"))
}

/// `== 1 failed, 2 passed in 0.12s ==`, with or without the rule.
pub fn pytest(line: &str) -> Option<[i64; 3]> {
    let (summary, time) = line.trim_matches(['=', ' ']).rsplit_once(" in ")?;
    time.split(' ').next()?.strip_suffix('s')?.parse::<f64>().ok()?;
    let is_summary = summary.starts_with(|c: char| c.is_ascii_digit());
    let is_empty = summary == "no tests ran" || summary.ends_with(" deselected");
    phrases(summary).filter(|_| is_summary).or(is_empty.then_some([0; 3]))
}

/// `Ran 3 tests in 0.01s`, and then those that did not pass, as `FAILED (failures=1, skipped=1)`.
pub fn unittest(line: &str) -> Option<[i64; 3]> {
    if let Some(rest) = line.strip_prefix("Ran ").filter(|rest| rest.ends_with('s')) {
        let (number, rest) = rest.split_once(" test")?;
        return outcome("passed", number)
            .filter(|_| rest.trim_start_matches('s').starts_with(" in "));
    }
    let others = line.strip_prefix("OK (").or(line.strip_prefix("FAILED ("))?.strip_suffix(')')?;
    others.split(", ").try_fold([0; 3], |[passed, skipped, failed], part| {
        let (name, number) = part.split_once('=')?;
        let word =
            if matches!(name, "skipped" | "expected failures") { "skipped" } else { "failed" };
        let [_, more_skipped, more_failed] = outcome(word, number)?;
        Some([passed - more_skipped - more_failed, skipped + more_skipped, failed + more_failed])
    })
}

/// `test result: ok. 3 passed; 0 failed; 1 ignored`, or nextest's `Summary [0.1s] 3 tests run: 3 passed`.
pub fn cargo(line: &str) -> Option<[i64; 3]> {
    phrases(line.strip_prefix("test result: ").or(line.strip_prefix("Summary ["))?)
}

/// `--- PASS: TestAdd (0.00s)`, once for each test and subtest.
pub fn go(line: &str) -> Option<[i64; 3]> {
    outcome(&line.strip_prefix("--- ")?.split_once(": ")?.0.to_lowercase(), "1")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(output: &str) -> Option<[u64; 3]> {
        let mut counter = Counter::default();
        output.lines().for_each(|line| counter.read(line));
        counter.count().map(|it| [it.ran, it.skipped, it.failed])
    }

    #[test]
    fn each_runners_summary_is_read() {
        for output in [
            "# Subtest: pass 9\n# tests 6\n# pass 3\n# fail 1\n# cancelled 0\n# skipped 1\n# todo 1",
            "ℹ tests 6\nℹ pass 3\nℹ fail 1\nℹ skipped 2\nℹ duration_ms 40.1",
            "Test Suites: 2 passed, 2 total\nTests:       1 failed, 1 skipped, 1 todo, 3 passed, 6 total",
            " Test Files  1 passed (1)\n      Tests  1 failed | 3 passed | 2 skipped (6)",
            "  3 passing (5ms)\r\n  2 pending\r\n  1 failing",
            "=== 1 failed, 3 passed, 1 skipped, 4 deselected, 1 xfailed, 2 warnings in 61.2s (0:01:01) ===",
            "Ran 6 tests in 0.001s\n\nFAILED (errors=1, skipped=1, expected failures=1)",
            "test result: ok. 3 passed; 0 failed; 0 ignored; 0 measured; 7 filtered out; finished in 0.00s\n\
             test result: FAILED. 0 passed; 1 failed; 2 ignored; 0 measured; 0 filtered out; finished in 0.00s",
            "--- PASS: A (0s)\n    --- PASS: A/b (0s)\n--- PASS: C\n--- SKIP: D\n--- SKIP: E\n--- FAIL: F\nFAIL",
            "packages/a test: ℹ pass 3\nb:test: 1 failed, 2 skipped in 0.1s",
        ] {
            assert_eq!(count(output), Some([4, 2, 1]), "{output}");
        }
        assert_eq!(count("no tests ran in 0.01s"), Some([0; 3]));
    }

    #[test]
    fn other_output_has_no_count() {
        let output = "ok\nadded 3 packages in 2s\n3 errors\nFound 2 errors in 1s\n# pass it on\nRan 3 jobs\n--- a/x: y";
        assert_eq!(count(output), None);
    }
}
