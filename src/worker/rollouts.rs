//! Codex's own records of its threads. Each has a running total of tokens, and a subagent has one of its own.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::transcript::Follower;

/// How often the folder is searched for new records.
const SEARCH_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Rollouts {
    home: Option<PathBuf>,
    searched_at: Option<Instant>,
    /// The files whose first line has been read.
    seen: BTreeSet<PathBuf>,
    /// The thread itself comes first, and then its subagents and theirs.
    threads: Vec<Thread>,
}

struct Thread {
    id: String,
    record: Follower,
    tokens: u64,
}

impl Rollouts {
    pub fn under(home: Option<PathBuf>) -> Self {
        Self { home, ..Self::default() }
    }

    pub fn look_again(&mut self) {
        self.searched_at = None;
    }

    /// What the thread `id` has used, and what its subagents have.
    pub fn tokens_of(&mut self, id: &str) -> (u64, u64) {
        if self.searched_at.is_none_or(|at| at.elapsed() > SEARCH_EVERY) {
            self.search(id);
            self.searched_at = Some(Instant::now());
        }
        for Thread { record, tokens, .. } in &mut self.threads {
            record.read(|line| {
                let line: Value = serde_json::from_slice(line).unwrap_or_default();
                let total = &line["payload"]["info"]["total_token_usage"];
                let counts = total["input_tokens"].as_u64().zip(total["output_tokens"].as_u64());
                *tokens = counts.map_or(*tokens, |(input, output)| input.saturating_add(output));
            });
        }
        let mut totals = self.threads.iter().map(|thread| thread.tokens);
        (totals.next().unwrap_or(0), totals.fold(0, u64::saturating_add))
    }

    fn search(&mut self, id: &str) -> Option<()> {
        // Folders and files are named by their time, and a subagent is newer than its parent.
        let walk = walkdir::WalkDir::new(self.home.as_ref()?.join("sessions"));
        let newest_first =
            walk.sort_by(|one, other| other.file_name().cmp(one.file_name())).into_iter().flatten();
        let (ending, mut newer) = (format!("{id}.jsonl"), Vec::new());
        let mut files =
            newest_first.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path);
        let own = files.find(|file| {
            newer.extend((!self.seen.contains(file)).then(|| file.clone()));
            file.to_string_lossy().ends_with(&ending)
        })?;
        if self.seen.insert(own.clone()) {
            self.threads.push(Thread { id: id.into(), record: Follower::new(&own, 0), tokens: 0 });
        }
        for file in newer.into_iter().rev().filter(|file| *file != own) {
            let (mut record, mut about) = (Follower::new(&file, 0), None);
            record.read_while(|line| {
                about.replace(serde_json::from_slice::<Value>(line).unwrap_or_default()).is_some()
            });
            let Some(about) = about else { continue };
            let parent =
                &about["payload"]["source"]["subagent"]["thread_spawn"]["parent_thread_id"];
            if self.threads.iter().any(|thread| *parent == thread.id) {
                let id = about["payload"]["id"].as_str().unwrap_or_default().into();
                self.threads.push(Thread { id, record, tokens: 0 });
            }
            self.seen.insert(file);
        }
        Some(())
    }
}
