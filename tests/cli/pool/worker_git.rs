//! What a worker does to git has the same outcome in a pool as on the driver's machine.

use super::rig::{Owned, Rig};
use crate::flight::kept::each;
use crate::flight::worker_git::{
    Case, HARMFUL_FILES, INNER_REPOSITORIES, MOVED_HEADS, UNFINISHED_OPERATIONS, USERS_THINGS,
};
use crate::sandbox::Sandbox;

fn fly_in_a_pool(cases: &[Case]) {
    let Some(mut rig) = Rig::new() else { return };
    let _has_the_servers_files = std::mem::replace(&mut rig.sandbox, Sandbox::new());
    let mut flown = 0;
    let fly = |case: &Case| {
        rig.sandbox = Sandbox::with_repository();
        rig.sandbox.sh(r#"git init -q --bare "$SANDBOX/remote.git""#).ok();
        // The server may hand a task to the poll of a worker that has been killed.
        flown += 1;
        let queue = format!("legs-{flown}");
        let _worker = Owned::start(&mut rig.worker_command("one", &queue));
        case.fly(&rig.sandbox, &rig.run().replace("--queue legs", &format!("--queue {queue}")));
    };
    each(cases, |case| case.name, fly);
}

#[test]
fn work_in_a_repository_inside_the_folder_is_kept() {
    fly_in_a_pool(INNER_REPOSITORIES);
}

#[test]
fn an_unfinished_merge_or_rebase_does_not_land() {
    fly_in_a_pool(UNFINISHED_OPERATIONS);
}

#[test]
fn a_leg_lands_its_own_work_wherever_its_head_has_gone() {
    fly_in_a_pool(MOVED_HEADS);
}

#[test]
fn a_worker_touches_nothing_of_the_users() {
    fly_in_a_pool(USERS_THINGS);
}

#[test]
fn what_would_harm_the_checkout_does_not_land() {
    fly_in_a_pool(HARMFUL_FILES);
}
