//! What a person sees and types, on a real terminal: tmux, on a socket of its own.

use std::path::PathBuf;

use super::scenes::{RUN, forked_road};
use super::{held, leg};
use crate::sandbox::{Run, Sandbox, eventually, find_program};

pub struct Terminal<'a> {
    sandbox: &'a Sandbox,
    tmux: PathBuf,
}

impl<'a> Terminal<'a> {
    /// Runs a shell command, and then shows its exit code. `None` if there is no tmux.
    pub fn open(sandbox: &'a Sandbox, command: &str) -> Option<Self> {
        let Some(tmux) = find_program("tmux") else {
            crate::sandbox::skipped("tmux");
            return None;
        };
        let (terminal, script) =
            (Self { sandbox, tmux }, format!("{command}; echo \"exit $?.\"; cat"));
        terminal.tmux(&["new-session", "-d", "-x", "160", "-y", "100", "sh", "-c", &script]).ok();
        Some(terminal)
    }

    fn tmux(&self, arguments: &[&str]) -> Run {
        let mut tmux = self.sandbox.program(&self.tmux);
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.sandbox.root.join("tmux"));
        self.sandbox.finish(tmux.args(arguments))
    }

    /// The screen, with the escape codes of its colours, once it shows `text`.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        eventually(&format!("the screen shows {text:?}"), || {
            self.tmux(&["capture-pane", "-p", "-J"]).stdout.contains(text)
        });
        self.tmux(&["capture-pane", "-p", "-J", "-e"]).ok().stdout
    }

    #[track_caller]
    pub fn reply(&self, question: &str, line: &str) {
        self.shows(question);
        self.tmux(&["send-keys", line, "Enter"]).ok();
    }

    fn give_reasons(&self) {
        self.reply("What did you predict?", "A scan is slow");
        self.reply("What did you observe?", "It takes a second");
        self.reply("What is the gap", "none");
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn the_demo_asks_for_its_answer_and_lands() {
    let sandbox = Sandbox::new();
    let Some(terminal) = Terminal::open(&sandbox, "contrail demo .") else { return };
    terminal.give_reasons();
    terminal.reply("Your pick (1 table, 2 csv, 3 stop)?", "2");
    assert!(terminal.shows("exit 0.").contains("flight accept thin server-errors"));
    sandbox
        .sh("git merge -q flight/thin && ./logstat sample.log")
        .ok()
        .says("path,requests,errors");
}

#[test]
fn harvest_takes_the_reasons_before_the_pick_and_then_resumes() {
    let sandbox = Sandbox::parked_at_store();
    let Some(terminal) = Terminal::open(&sandbox, "contrail flight harvest p") else { return };
    terminal.shows("files (leads to scan)");
    // Neither a bare Enter nor an unknown label gets past a question.
    terminal.reply("What did you predict?", "");
    terminal.give_reasons();
    terminal.reply("Your pick", "9");
    terminal.reply("Your pick", "files");
    assert!(terminal.shows("exit 0.").contains("pruned index"));
    let answer = &sandbox.events("--type gate_answered")[0]["data"];
    assert_eq!([&answer["predicted"], &answer["pick"]], ["A scan is slow", "files"]);
    assert_eq!(sandbox.launches(), ["first", "scan"]);
}

#[test]
fn harvest_records_nothing_without_a_terminal_or_a_whole_answer() {
    let sandbox = Sandbox::parked_at_store();
    sandbox.refuses("flight harvest p", 2).says("flight answer p --file");
    let Some(terminal) = Terminal::open(&sandbox, "contrail flight harvest p") else { return };
    terminal.give_reasons();
    terminal.reply("Your pick", "C-d");
    terminal.shows("exit 2.");
    assert!(sandbox.events("--type gate_answered").is_empty());
}

#[test]
fn run_asks_which_path_to_fly() {
    let sandbox = Sandbox::new();
    sandbox.write("dag.json", forked_road().to_string());
    let Some(terminal) = Terminal::open(&sandbox, "contrail flight run dag.json") else { return };
    terminal.reply("Which path (1 p)?", "p");
    terminal.shows("exit 10.");
}

#[test]
fn progress_is_live_and_in_colour_unless_that_is_turned_off() {
    for (environment, has_colour) in [("", true), ("NO_COLOR=1", false)] {
        let sandbox = Sandbox::new();
        sandbox.plan(&[leg("quick", "true"), leg("slow", &held("slow"))], &[]);
        let command = format!("{environment} contrail {RUN}");
        let Some(terminal) = Terminal::open(&sandbox, &command) else { return };
        terminal.shows("quick: done");
        terminal.shows("] 1/2");
        sandbox.release("slow");
        let screen = terminal.shows("exit 0.");
        assert!(!screen.contains("/2"), "the bar is left in {screen}");
        assert_eq!(screen.contains('\x1b'), has_colour, "{screen}");
    }
}
