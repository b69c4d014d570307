//! Every bound that a user can meet. `docs/journal.md` lists them; change both together.

use crate::{Error, Result};

const MIB: usize = 1 << 20;

/// The `data` of one event.
pub const DATA_BYTES: usize = MIB;
/// A graph, as a file and as the `data` of the events that carry one.
pub const GRAPH_BYTES: usize = 64 * MIB;
pub const GRAPH_NODES: usize = 100_000;
/// Each path is checked on its own, and may reach every node.
pub const GRAPH_PATHS: usize = 100;
/// The edges of a graph that is made from a plan.
pub const PLAN_EDGES: usize = 500_000;
/// What a plan has around its tasks, which every leg's prompt repeats.
pub const CONTEXT_CHARS: usize = 100_000;
/// All the lines of one `append --batch`, which are held in memory until they commit.
pub const BATCH_BYTES: usize = 256 * MIB;
/// A worker's report, a file of answers, a settings file, and one line of an agent's output.
pub const REPORT_BYTES: usize = 8 * MIB;
/// A shell command in a graph. Linux takes no argument longer than 128 KiB.
pub const COMMAND_BYTES: usize = 100_000;
/// `inflight.md`, one of its archive files, an episode file, or a hook's payload.
pub const DOCUMENT_BYTES: usize = 16 * MIB;
/// What git or another program prints in answer to one question.
pub const OUTPUT_BYTES: usize = 256 * MIB;
/// A mission's prompt, or the detail of an observation. Escaped as JSON, either fits in an event.
pub const PROMPT_BYTES: usize = MIB / 8;
/// A seat's command and folders. tmux takes 16 KiB in all.
pub const SEAT_BYTES: usize = 8192;
/// A file that lands. GitHub warns of a larger one, and refuses a push with one twice the size.
pub const LANDED_FILE_BYTES: u64 = 50_000_000;
/// How often one leg may be repaired.
pub const REPAIRS: u32 = 20;
/// What a person tells a leg with `--note`.
pub const NOTE_BYTES: usize = 32 * 1024;
/// How often one `--detach` starts a driver that has died again.
pub const RESTARTS: u32 = 5;
/// What a log keeps of one command's output.
pub const LOG_BYTES: u64 = 64 * MIB as u64;
pub const JOBS: u32 = 1024;
pub const JSON_DEPTH: usize = 128;
/// A stream's name, an event's type or key, an actor's name.
pub const NAME_BYTES: usize = 512;
/// The id of a node or a path, which has to fit in a file name.
pub const ID_BYTES: usize = 200;
pub const LOCK_WAIT_SECS: u64 = 15;
pub const TRACKER_LOCK_WAIT_SECS: u64 = 5;

/// Refuses `what` if it is longer than `limit` bytes.
pub fn check_size(what: &str, bytes: usize, limit: usize) -> Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    let limit = match limit % MIB {
        0 => format!("{} MiB", limit / MIB),
        _ => format!("{} KiB", limit / 1024),
    };
    Err(Error::input(format!("{what} is larger than the limit of {limit}"))
        .hint("keep bulk content in a file, and record its path or digest"))
}
