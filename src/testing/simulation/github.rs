//! One pull request on GitHub, and what has to be true of it once its follower has come to rest.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::flight::Flight;
use crate::flight::event::{CheckState, Errand};
use crate::flight::follow::{Check, Comment, Sight, Voice};

pub const URL: &str = "https://github.example/owner/name/pull/1";
/// What no agent may ever be told.
const POISON: &str = "poison";

#[derive(Default)]
pub struct PullRequest(pub Sight);

impl PullRequest {
    pub fn post(&mut self, root: Option<u64>, voice: Voice, body: String) {
        let comments = &mut self.0.comments;
        let number = comments.len();
        let (id, created_at) = (format!("comment-{number}"), format!("{number:05}"));
        let is_resolved =
            root.is_some() && comments.iter().any(|it| it.root == root && it.is_resolved);
        comments.push(Comment {
            id,
            root,
            voice,
            body,
            created_at,
            is_resolved,
            ..Comment::default()
        });
    }

    /// Someone comments, edits or resolves, or CI fails.
    pub fn review(&mut self, rng: &mut Rng) {
        let root = rng.choice([None, Some(1), Some(2), Some(3)]).flatten();
        let comments = self.0.comments.iter_mut();
        match rng.u8(..9) {
            0..4 => self.post(root, Voice::Writer, "Change it".into()),
            4 => self.post(root, Voice::Stranger, POISON.into()),
            5 => self.post(root, Voice::Bot, POISON.into()),
            6 => {
                comments.filter(|it| it.voice == Voice::Writer).for_each(|it| it.body += ", edited")
            }
            7 => comments
                .filter(|it| it.root.is_some() && it.root == root)
                .for_each(|it| it.is_resolved = true),
            _ => {
                self.0.checks =
                    vec![Check { name: "ci".into(), state: CheckState::Failed, log: String::new() }]
            }
        }
    }

    /// What a look shows. GitHub repeats and reorders what it lists.
    pub fn look(&self, rng: &mut Rng) -> Sight {
        let mut sight = self.0.clone();
        sight.comments.extend_from_within(..rng.usize(..=sight.comments.len()));
        rng.shuffle(&mut sight.comments);
        sight
    }

    pub fn push(&mut self, commit: &str) {
        let Sight { head, checks, .. } = &mut self.0;
        checks.retain(|_| **head == *commit);
        *head = commit.into();
    }

    /// Answers a request that is no part of a look.
    pub fn answer(&mut self, path: &str, fields: Option<&Value>) -> Value {
        let body = || fields.unwrap()["body"].as_str().unwrap().into();
        match Vec::from_iter(path.split('/'))[..] {
            ["graphql"] => return json!({"data": {}}),
            [.., "pulls", _] => {}
            [.., "issues", _, "comments"] => self.post(None, Voice::Own, body()),
            [.., root, "replies"] => self.post(root.parse().ok(), Voice::Own, body()),
            _ => unreachable!("the simulator's GitHub has no {path}"),
        }
        json!({
            "number": 1, "node_id": "1", "html_url": URL, "state": "open",
            "head": {"sha": self.0.head}, "base": {"ref": "main"},
        })
    }

    pub fn check(&self, flight: &Flight) {
        assert!(
            flight.route().nodes().all(|ix| !flight.node(ix).description.contains(POISON)),
            "follower: a stranger has given an agent work"
        );
        let threads = Vec::from_iter(flight.errands.iter().flat_map(|it| {
            if let Errand::Review { threads } = &it.1 { threads.as_slice() } else { &[] }
        }));
        for comment in &self.0.comments {
            let times = threads.iter().filter(|it| it.comments.contains(&comment.id)).count();
            let is_due = comment.voice == Voice::Writer;
            assert!(
                times == usize::from(is_due) || times == 0 && comment.is_resolved,
                "follower: {} is acted on {times} times",
                comment.id
            );
        }
        let answers = self.0.comments.iter().filter(|it| it.voice == Voice::Own);
        let answers = Vec::from_iter(answers.map(|it| &it.body));
        assert_eq!(
            [answers.len(), BTreeSet::from_iter(&answers).len()],
            [threads.len(); 2],
            "follower: each thread is answered once"
        );
    }
}
