//! A flight's branch, commit by commit, for a person to review.

use std::collections::BTreeMap;

use crate::Result;
use crate::flight::live::Handle;
use crate::flight::state::agreement::{NODE, REVERTS, trailers};
use crate::git::facts::CommitId;
use crate::git::{Patch, Repository};

#[derive(Default)]
pub struct Commits {
    /// What each recorded landing changed. One that the repository no longer has is missing.
    pub landed: BTreeMap<CommitId, Patch>,
    /// The commits that no leg made, oldest first.
    pub by_hand: Vec<Patch>,
}

impl Handle<'_> {
    /// However many there are, it takes the same few git commands.
    pub fn commits(&self) -> Result<Commits> {
        self.refuse_imported()?;
        let (flight, repository) = (self.flight(), Repository::at(&self.workspace));
        let tip = self.result(&repository)?;
        let (dropped, standing): (Vec<_>, Vec<_>) =
            flight.landings().partition(|(node, ..)| flight.is_dropped(node));
        let is_a_drop = |message: &str| {
            dropped.iter().any(|(.., commit)| message.contains(&format!("{REVERTS}{commit}")))
        };
        let mut others = repository.commits_since(&self.start_of(&repository, &tip)?, &tip)?;
        others.retain(|it| trailers(&it.message, NODE).next().is_none() && !is_a_drop(&it.message));
        let secrets = self.secrets()?;
        let patches = |commits: Vec<&CommitId>| {
            let mut patches = repository.patches(&commits)?;
            for Patch { subject, diff, .. } in &mut patches {
                *subject = secrets.mask(subject).to_string();
                secrets.mask_bytes(diff);
            }
            Ok::<_, crate::Error>(patches.into_iter())
        };
        let landed = patches(standing.iter().map(|it| it.2).collect())?;
        let by_hand = patches(others.iter().rev().map(|it| &it.id).collect())?;
        Ok(Commits {
            landed: landed.map(|patch| (patch.commit.clone(), patch)).collect(),
            by_hand: by_hand.filter(|patch| !patch.diff.is_empty()).collect(),
        })
    }
}
