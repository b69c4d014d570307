//! The Markdown table, printed a row at a time.

use std::fmt;
use std::path::PathBuf;

use crate::measure::Cost;

/// Something measured, of which less is better.
pub trait Figure: fmt::Display {
    fn amount(&self) -> f64;
}

pub struct Bytes(pub u64);

impl Figure for Bytes {
    fn amount(&self) -> f64 {
        self.0 as f64
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1} MB", self.amount() / 1e6)
    }
}

/// Costs are compared by time, with the peak memory beside it.
impl Figure for Cost {
    fn amount(&self) -> f64 {
        self.time.as_secs_f64()
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2?}", self.time)?;
        if self.peak_bytes > 0 { write!(f, " ({})", Bytes(self.peak_bytes)) } else { Ok(()) }
    }
}

pub struct Table {
    remarks: Vec<String>,
}

impl Table {
    pub fn begin() -> Self {
        println!("| Work | contrail | Peer | Ratio | Target | Result |\n|---|---|---|---|---|---|");
        Self { remarks: Vec::new() }
    }

    /// The target is met if ours is at most `target` times the peer's.
    pub fn row<F: Figure>(
        &mut self,
        work: &str,
        peer: &str,
        [ours, theirs]: [F; 2],
        target: impl Into<Option<f64>>,
    ) {
        let ratio = ours.amount() / theirs.amount();
        let judge = |target: f64| {
            format!("{target:.2} | {}", if ratio <= target { "met" } else { "MISSED" })
        };
        let verdict = target.into().map_or("none | ".into(), judge);
        println!("| {work} | {ours} | {peer}: {theirs} | {ratio:.2} | {verdict} |");
    }

    /// Adds a line under the table.
    pub fn remark(&mut self, line: String) {
        self.remarks.push(line);
    }

    /// Finds a peer's program on the path, or else notes that `work` is skipped.
    pub fn peer(&mut self, program: &str, work: &str) -> Option<PathBuf> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut files = std::env::split_paths(&path).map(|folder| folder.join(program));
        files.find(|file| file.is_file()).or_else(|| {
            self.remark(format!("Skipped {work}: `{program}` is not installed."));
            None
        })
    }

    pub fn end(self) {
        println!("\nTimes are medians of whole processes, with peak memory in brackets.");
        if cfg!(debug_assertions) {
            println!("This is a debug build, so its own work takes far longer.");
        }
        self.remarks.iter().for_each(|line| println!("{line}"));
    }
}
