//! The part of a failed command's output that says what went wrong. Its end is often a stack or a tally.

use std::collections::VecDeque;

use super::{Step, transcript};
use crate::base::{credential, text};

const KEPT_CHARS: usize = 3000;
const KEPT_LINES: usize = 60;

/// How test runners and compilers begin the line that reports a failure, and what else it may hold.
const OPENINGS: [&str; 17] = [
    "npm error",
    "npm ERR!",
    "ERR_PNPM",
    "not ok",
    "✖",
    "✗",
    "✘",
    "×",
    "●",
    "FAIL",
    "--- FAIL",
    "E   ",
    "error",
    "ERROR",
    "fatal",
    "panic:",
    "Traceback",
];
const PHRASES: [&str; 7] =
    ["Error:", "Error [", "error:", "error TS", "panicked at", "... FAILED", "= FAILURES ="];
/// A test that passes may have any of those in its name.
const PASSES: [&str; 5] = ["ok ", "✔", "✓", "# Subtest", "--- PASS"];

/// What `step` printed from its first error on; its last lines, if none is recognised.
pub fn from_first_error(step: &Step) -> String {
    excerpt(plain_lines(step))
}

/// The lines that `step` printed, without their colours.
pub fn plain_lines(step: &Step) -> impl Iterator<Item = String> + use<> {
    transcript::lines(step).into_iter().flatten().map(|line| plain(&String::from_utf8_lossy(&line)))
}

fn plain(line: &str) -> String {
    anstream::adapter::strip_str(text::first(line, 2000)).to_string()
}

fn excerpt(mut lines: impl Iterator<Item = String>) -> String {
    let mut last = VecDeque::new();
    while let Some(line) = lines.next() {
        if is_error(line.trim_start()) {
            // npm follows a refusal with its whole manual.
            let rest = lines.take_while(|line| {
                !line.starts_with("npm ") || !line.trim_end().ends_with(" Usage:")
            });
            let rest = rest.filter(|line| !is_noise(line)).take(KEPT_LINES - 1);
            let said = credential::mask(&joined([line].into_iter().chain(rest)));
            return text::clip(said.trim(), KEPT_CHARS).into_owned();
        }
        last.drain(..(last.len() + 1).saturating_sub(KEPT_LINES));
        last.push_back(line);
    }
    transcript::last_words(&joined(last.into_iter()))
}

fn joined(lines: impl Iterator<Item = String>) -> String {
    lines.map(|line| line.trim_end().to_owned() + "\n").collect()
}

fn is_error(line: &str) -> bool {
    let opens = |openings: &[&str]| openings.iter().any(|opening| line.starts_with(opening));
    let has_passed = opens(&PASSES) || line.trim_end().ends_with("... ok");
    !has_passed && (opens(&OPENINGS) || PHRASES.iter().any(|phrase| line.contains(phrase)))
}

fn is_noise(line: &str) -> bool {
    let is_runtime_frame = line.contains("node:internal/") || line.contains("node:async_hooks");
    is_runtime_frame || matches!(line.trim(), "npm error" | "npm ERR!")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(output: &str) -> String {
        excerpt(output.lines().map(plain))
    }

    #[test]
    fn it_begins_at_the_first_failure_and_not_at_a_test_that_passed() {
        for (before, failure) in [
            ("ok 1 - throws Error: empty\n", "not ok 2 - adds\n  expected: 3"),
            ("✔ reports an error: twice\n", "✖ adds\n  AssertionError"),
            ("test shows_error:x ... ok\n", "test adds ... FAILED\nfailures:"),
            ("=== RUN   TestAdd\n", "--- FAIL: TestAdd\nFAIL"),
        ] {
            assert_eq!(of(&format!("{before}{failure}\n")), failure);
        }
    }

    #[test]
    fn colours_and_the_runtimes_own_frames_are_left_out() {
        let output =
            "\x1b[31mTypeError: no\x1b[0m\n at add (sum.js:2)\n at run (node:internal/test:9)\n";
        assert_eq!(of(output), "TypeError: no\n at add (sum.js:2)");
    }

    #[test]
    fn output_with_no_known_error_gives_its_end() {
        let output: String = (0..1000).map(|number| format!("line {number}\n")).collect();
        assert!(of(&output).starts_with("line 940\n") && of(&output).ends_with("line 999"));
    }
}
