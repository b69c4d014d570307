//! A flight's progress on stderr: a line for each thing that happens, and on a terminal a live bar.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::summary::style_of;
use crate::base::text;
use crate::cli::ui::{self, ATTENTION, DIM};
use crate::flight::live::Observer;
use crate::flight::{Flight, Line};

pub struct Progress {
    bar: Option<ProgressBar>,
    /// The version whose lines have been shown.
    shown: u64,
    /// Lines wait a little when they come in floods, so that drawing does not slow the flight.
    waiting: Vec<String>,
    drawn: Instant,
}

impl Progress {
    pub fn new(flight: &Flight) -> Self {
        let bar = std::io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template(
                "{spinner} [{bar:20}] {pos}/{len} {elapsed} {wide_msg}",
            );
            let bar = ProgressBar::new(flight.route().len() as u64)
                .with_style(style.expect("the template is valid").progress_chars("=> "));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        });
        Self { bar, shown: flight.version, waiting: Vec::new(), drawn: Instant::now() }
    }

    fn draw(&mut self) {
        if !self.waiting.is_empty() {
            let lines = std::mem::take(&mut self.waiting).join("\n");
            match &self.bar {
                Some(bar) => bar.suspend(|| ui::remark_styled(&lines)),
                None => ui::remark_styled(&lines),
            }
            self.drawn = Instant::now();
        }
    }
}

impl Observer for Progress {
    fn progress(&mut self, flight: &Flight) {
        self.waiting.extend(lines_after(flight, self.shown));
        self.shown = flight.version;
        if self.drawn.elapsed() >= Duration::from_millis(50) {
            self.draw();
        }
        if let Some(bar) = &self.bar {
            let (stats, running) = (
                flight.stats(),
                text::list(flight.board.running().map(|ix| flight.route().id(ix))),
            );
            bar.set_length(stats.total as u64);
            bar.set_position((stats.done + stats.pruned) as u64);
            bar.set_message(text::printable(&running).into_owned());
        }
    }

    fn pausing(&mut self) {
        let message = "waiting for the running legs to finish; interrupt again to stop them";
        self.waiting.push(ui::tagged(ui::stderr_style(ATTENTION), "pausing: ", message));
        self.draw();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.draw();
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// Shows what has happened since a version, for a command that does not fly.
pub fn recount(flight: &Flight, version: u64) {
    lines_after(flight, version).for_each(|line| ui::remark_styled(&line));
}

fn lines_after(flight: &Flight, version: u64) -> impl Iterator<Item = String> {
    let has_colour = ui::stderr_style(DIM) == DIM;
    let unseen = flight.log.partition_point(|line| line.version <= version);
    flight.log.range(unseen..).map(move |Line { node, message, .. }| {
        let ix = node.as_ref().and_then(|node| flight.route().find(node));
        let style = ix.map_or(DIM, |ix| style_of(flight.board[ix].status()));
        let (style, message) =
            (if has_colour { style } else { ui::PLAIN }, text::one_line(message));
        match node {
            Some(node) => ui::tagged(style, format_args!("{node}: "), message),
            None => ui::tagged(style, message, ""),
        }
    })
}
