//! A mission's relations to its episode.

use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::{Value, json};

use super::{Fixture, ID, NAME, SEAT, each, prepare};
use crate::flight::loopback::{Server, response};

fn statuses(fixture: &Fixture) -> Value {
    each(&fixture.record()["episode"]["relations"], "status")
}

/// An episode door that refuses its first `refusals` requests.
pub fn door(fixture: &mut Fixture, refusals: u16) -> Server {
    let asked = AtomicU16::new(0);
    let door = Server::start(move |request| {
        let status = match request.body.contains(r#""dryRun":true"#) {
            _ if asked.fetch_add(1, Ordering::Relaxed) < refusals => 403,
            true => 200,
            false => 201,
        };
        response(status, "content-type: text/plain", &request.sent_head)
    });
    fixture.set("MIADI_API_URL", &door.url);
    fixture.set("MIADI_API_TOKEN_WRITER", "planted-writer-token");
    door
}

#[test]
fn the_door_is_asked_to_hold_the_prompt_and_the_trace() {
    let mut fixture = Fixture::new();
    let (door, trace) = (door(&mut fixture, 0), fixture.trace());
    let arguments = prepare(&trace, &format!("{SEAT} --episode 'a/b c?'"));
    fixture.declines(&format!("{arguments} --dry-run"), 0);
    fixture.mission(&arguments).ok();
    assert_eq!(statuses(&fixture), json!([201, 201]));
    let expected = [true, false].map(|dry_run| [
        json!({"reference": format!("miadi-tracing:ceremony/prompt/{NAME}@1"), "name": NAME, "relation": "is-prompted-by", "dryRun": dry_run}),
        json!({"reference": format!("miadi-tracing:ceremony/trace/{trace}"), "name": NAME, "session": NAME, "relation": "is-traced-in", "dryRun": dry_run}),
    ]);
    assert_eq!(door.requests().len(), 4);
    for (request, body) in door.requests().iter().zip(expected.concat()) {
        assert!(
            request.sent_head.starts_with("POST /api/chronicle/episodes/a%2Fb%20c%3F/tracing ")
        );
        assert!(request.sent_head.contains("Bearer planted-writer-token\r\n"));
        assert_eq!(serde_json::from_str::<Value>(&request.body).unwrap(), body);
    }
}

#[test]
fn relations_are_pending_until_a_door_holds_them() {
    let mut fixture = Fixture::new();
    fixture.prepared(SEAT);
    assert_eq!(statuses(&fixture), json!(["pending", "pending"]));
    fixture.declines("sync", 0).says("2 still pending");
    let door = door(&mut fixture, 1);
    fixture.mission("sync").exits(8).says("is-prompted-by is not held");
    assert_eq!(statuses(&fixture), json!([403, 201]));
    fixture.mission("sync").ok().says("0 still pending");
    assert_eq!(door.requests().len(), 3);
}

#[test]
fn a_local_episode_lists_its_missions() {
    let mut fixture = Fixture::new();
    let door = door(&mut fixture, 0);
    fixture.run("episode begin --domain garden --slug beds").ok();
    let listed = fixture.run("episode list --json").ok().json();
    let episode = listed[0]["id"].as_str().unwrap();
    fixture.prepared(&format!("{SEAT} --episode {episode}"));
    fixture.mission("show ID").ok().says("held in the journal");
    fixture.run(&format!("episode show {episode}")).ok().says(&format!("mission: {ID} (prepared)"));
    assert!(door.requests().is_empty());
}
