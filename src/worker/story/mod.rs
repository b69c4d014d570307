//! A log as a list of steps, in memory that does not grow with it.

mod narrator;
mod step;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

pub(super) use self::narrator::{Call, Narrator, Outcome, changed_lines, text_of};
pub use self::step::StoryStep;
use super::transcript::Follower;
use crate::base::secrets::Secrets;
use crate::base::{credential, text};

const TEXT_CHARS: usize = 20_000;
const OUTPUT_LINES: usize = 5;

/// Reads a log, which may still be growing.
pub struct Story {
    log: PathBuf,
    editor: Editor,
    lines: Follower,
    narrator: Narrator,
}

impl Story {
    pub fn new(log: &Path, secrets: Secrets) -> Self {
        let (lines, narrator) = (Follower::new(log, 0), Narrator::default());
        Self { log: log.into(), editor: Editor { secrets, ..Editor::default() }, lines, narrator }
    }

    /// Gives paths from the agent's folder, if that is in one of these.
    pub fn in_folders_of(mut self, parents: impl IntoIterator<Item = PathBuf>) -> Self {
        let parents = parents.into_iter().map(|it| it.canonicalize().unwrap_or(it).join(""));
        self.editor.parents = parents.map(|parent| parent.to_string_lossy().into()).collect();
        self
    }

    /// Gives `each` the steps that are new since the last call, until it returns false.
    pub fn read(&mut self, mut each: impl FnMut(StoryStep) -> bool) {
        let Self { lines, narrator, editor, .. } = self;
        lines.read_while(|line| {
            narrator.read(line);
            narrator.steps.drain(..).all(|step| each(editor.tidy(step)))
        });
    }

    /// A step for each call that has not ended, and has not had one yet.
    pub fn running(&mut self) -> Vec<StoryStep> {
        self.narrator.announce();
        self.narrator.steps.drain(..).map(|step| self.editor.tidy(step)).collect()
    }

    /// What is left of a log that has been read, if no more is to be waited for.
    pub fn end(&mut self) -> Vec<StoryStep> {
        self.lines.rest().iter().for_each(|line| self.narrator.read(line));
        self.narrator.finish();
        self.running()
    }

    /// Skips to the log's end, and gives the last `count` steps before it.
    ///
    /// It reads from ever further back until it has more than that, since the first may be cut.
    pub fn skip_to_last(&mut self, count: usize) -> Vec<StoryStep> {
        self.skip_to_last_within(count, u64::MAX)
    }

    fn skip_to_last_within(&mut self, count: usize, most_bytes: u64) -> Vec<StoryStep> {
        let len = self.log.metadata().map_or(0, |log| log.len());
        let mut window: u64 = 256 << 10;
        loop {
            let (start, mut steps, mut seen) = (len.saturating_sub(window), VecDeque::new(), 0);
            (self.lines, self.narrator) = (Follower::new(&self.log, start), Narrator::default());
            if start > 0 {
                self.lines.read_while(|line| !line.ends_with(b"\n"));
            }
            self.read(|step| {
                steps.push_back(step);
                seen += 1;
                steps.drain(..steps.len().saturating_sub(count));
                true
            });
            if seen > count || start == 0 || window >= most_bytes {
                return steps.into();
            }
            window = window.saturating_mul(4);
        }
    }

    /// The last `count` steps of the log as it stands.
    pub fn last(&mut self, count: usize) -> Vec<StoryStep> {
        self.last_within(count, u64::MAX)
    }

    /// [`Self::last`], but it looks only about `most_bytes` back.
    pub fn last_within(&mut self, count: usize, most_bytes: u64) -> Vec<StoryStep> {
        let mut steps = [self.skip_to_last_within(count, most_bytes), self.end()].concat();
        steps.split_off(steps.len().saturating_sub(count))
    }
}

/// What is done to every step before anyone sees it.
#[derive(Default)]
struct Editor {
    secrets: Secrets,
    /// The folders that hold agents' own, with a slash at the end.
    parents: Vec<String>,
}

impl Editor {
    /// Masking comes before every cut, which could hide the start of a credential.
    fn tidy(&self, mut step: StoryStep) -> StoryStep {
        for text in step.texts_mut() {
            *text = credential::mask_silently(&self.secrets.mask(text));
            self.parents.iter().for_each(|parent| *text = from_own_folder(text, parent));
        }
        if let StoryStep::Ran { output: Some(output), .. }
        | StoryStep::Failed { output: Some(output), .. }
        | StoryStep::Aside { output } = &mut step
        {
            let lines = output.lines().rev().filter(|line| !line.trim().is_empty());
            let mut lines: Vec<_> =
                lines.take(OUTPUT_LINES).map(|it| text::clip(it, 200)).collect();
            lines.reverse();
            *output = lines.join("\n");
        }
        step.texts_mut().for_each(|text| *text = text::clip(text, TEXT_CHARS).into());
        step
    }
}

/// `text`, with each path under a folder of `parent` given from that folder.
fn from_own_folder(text: &str, parent: &str) -> String {
    let mut pieces = text.split(parent);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| match piece.split_once('/') {
        Some((folder, rest)) if !folder.contains(' ') => text + rest,
        _ => text + parent + piece,
    })
}
