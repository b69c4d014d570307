//! Properties of the tracker, on generated files and generated days of work.

// A failed unwrap is how a test's helper fails.
#![allow(clippy::unwrap_used)]

mod interleaving;
mod texts;

use proptest::prelude::*;
use proptest::sample::select;

/// A line that means something to the parser, or nearly does.
fn awkward_line() -> impl Strategy<Value = &'static str> {
    select(vec![
        "",
        " \t",
        "## Right now",
        "## right  NOW ",
        "## Notes",
        "## Notes of 2026-03-09",
        "**2026-03-01 — no id.**",
        "**2026-03-09 10:00 [session a #aaaa] — tagged.** Words.",
        "** 2026-02-30 [session $V] impossible",
        "**2026-03-10**",
        "**bold**",
        "```",
        "~~~ é",
        "- [ ] step",
        "status: done 2026-03-01",
        "status: done 2026-03-10",
        "status: paused (stale since 2026-03-01)",
        "waiting on: ops",
        "<!-- revision 2-00000000: keep this line, so that edits merge -->",
    ])
}
