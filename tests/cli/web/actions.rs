//! Each button does what its command does, and nothing more when it is sent twice.

use serde_json::json;

use super::{Server, after, flight_page, parked};
use crate::flight::agents::agent_leg;
use crate::flight::scripted::{ASKS, one_leg};
use crate::flight::{graph, held, leg, with};
use crate::sandbox::{Sandbox, eventually, find_program, skipped};

impl Server {
    /// The hidden fields of the form on `page` that is sent to `path`.
    #[track_caller]
    pub fn hidden(&self, page: &str, path: &str) -> String {
        let page = self.page(page);
        let form = page
            .rsplit_once(&format!("action=\"{path}?"))
            .unwrap_or_else(|| panic!("no form for {path}: {page}"))
            .1;
        let inputs = form.split_once("</form>").unwrap().0.split("type=\"hidden\" ").skip(1);
        let value = |input: &str, key| {
            input
                .split('>')
                .next()
                .unwrap()
                .split_once(key)
                .map_or(String::new(), |it| it.1.split('"').next().unwrap().into())
        };
        let pairs = inputs.map(|input| (value(input, "name=\""), value(input, "value=\"")));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }

    /// Sends one form twice at once, and gives what each came to, sorted.
    #[track_caller]
    fn twice(&self, path: &str, form: &str) -> [String; 2] {
        let send = || {
            let (status, reply) = self.ask("POST", path, form);
            assert_eq!(status, 303, "{reply}");
            reply
                .split_once("did=")
                .unwrap()
                .1
                .chars()
                .take_while(char::is_ascii_alphabetic)
                .collect()
        };
        let mut outcomes =
            std::thread::scope(|it| [it.spawn(send), it.spawn(send)].map(|it| it.join().unwrap()));
        outcomes.sort();
        outcomes
    }
}

const ONCE: [&str; 2] = ["already", "done"];

impl Sandbox {
    #[track_caller]
    fn until_idle(&self, status: &str) {
        eventually(status, || {
            self.status()["status"] == status && self.status()["liveness"] == "idle"
        });
    }
}

#[test]
fn a_leg_is_answered_retried_accepted_and_revised_and_the_flight_synced() {
    let work = format!("touch f$N; case $N in 1) {ASKS} ;; 2|3) exit 1 ;; esac");
    let sandbox = Sandbox::scripted(&one_leg(json!({})), &work);
    sandbox.fly_scripted("", 11);
    let (server, flight) = (Server::start(&sandbox), flight_page(&sandbox));
    assert!(server.page("/").contains("Your answer"));
    for (verb, form, did, then) in [
        ("retry", "note=--8080%0D%0A%24(not)", "done", "BLOCKED"),
        ("retry", "note=&continue=on", "done", "BLOCKED"),
        ("accept", "", "landed", "COMPLETE"),
        ("revise", "note=More", "done", "COMPLETE"),
    ] {
        let path = format!("{flight}/{verb}");
        let form = format!("{}&{form}", server.hidden(&format!("{flight}?node=a"), &path));
        assert_eq!(server.twice(&path, &form), ["already", did], "{verb}");
        sandbox.until_idle(then);
    }
    assert_eq!(sandbox.packet("worker-a.2")["note"], "--8080\n$(not)");
    sandbox.sh("touch fix; git add fix; git commit -qm Fix").ok();
    assert_eq!(server.twice(&format!("{flight}/sync"), "from=main"), ["level", "merged"]);
    assert_eq!(sandbox.recorded("branch_synced").len(), 1);
    assert_eq!(sandbox.git_says("diff --name-only main flight/p"), "f1\nf2\nf3\nf5");

    let (status, page) = server.ask("POST", &format!("{flight}/sync"), "from=--absent");
    assert!(
        status == 422 && page.contains("git has no branch") && !page.contains("--from"),
        "{page}"
    );
}

#[test]
fn a_flight_is_rerouted_paused_given_more_budget_and_abandoned() {
    let sandbox = Sandbox::new();
    let spends = format!(r#"{}; echo '{{"tokens": 50}}' > "$CONTRAIL_REPORT""#, held("spare"));
    let mut dag = graph(&[leg("a", "exit 1"), leg("b", &held("b"))], &[("a", "b")]);
    dag["nodes"].as_array_mut().unwrap().push(leg("spare", &spends));
    sandbox.write(
        "dag.json",
        with(dag, json!({"pruned": [{"id": "spare", "sibling_of": "a"}]})).to_string(),
    );
    sandbox.run("flight run dag.json --path p --budget-tokens 10").exits(11);
    let (server, flight) = (Server::start(&sandbox), flight_page(&sandbox));
    let act = |verb, form, did| {
        assert_eq!(server.twice(&format!("{flight}/{verb}"), form), did, "{verb}")
    };

    act("reroute", "node=a&seen=failed+1&to=spare&then=resume", ONCE);
    sandbox.until_node_is("spare", "running");
    act("pause", "", ["already", "pausing"]);
    sandbox.release("spare");
    sandbox.until_idle("PAUSED");
    server.ask("POST", &format!("{flight}/resume"), "");
    eventually("it asks for a budget", || server.page("/").contains("name=\"budget-tokens\""));
    sandbox.until_idle("PAUSED");
    act("resume", "budget-tokens=500", ["already", "started"]);
    sandbox.until_node_is("b", "running");
    act("abandon", "reason=-Enough", ["abandoned", "already"]);
    sandbox.until_idle("ABANDONED");
    assert_eq!(sandbox.recorded("flight_abandoned"), [json!({"reason": "-Enough"})]);
}

#[test]
fn a_gate_that_is_answered_again_says_who_picked_what() {
    let sandbox = parked("<p>evidence");
    let (server, gate) = (Server::start(&sandbox), format!("{}/gates/g", flight_page(&sandbox)));
    let hidden = server.hidden(&gate, &gate);
    let form =
        |pick| format!("{hidden}&predicted=my+guess&observed=o&gap=g&pick={pick}&then=resume");
    assert_eq!(server.twice(&gate, &form("on")), ONCE);
    let (status, page) = server.ask("POST", &gate, &form("off"));
    assert!(
        status == 409 && page.contains("picked on") && page.contains("On to the flight"),
        "{page}"
    );
    sandbox.until_idle("COMPLETE");
    assert_eq!(sandbox.recorded("gate_answered").len(), 1);
    assert!(server.page(&gate).contains("Open at full size"));
}

#[test]
fn a_mission_is_read_launched_in_ones_own_name_and_returned() {
    let sandbox = Sandbox::with_every_need("no key");
    let Some(tmux) = find_program("tmux") else { return skipped("tmux") };
    sandbox.put_on_path("tmux", &format!(r#"exec {tmux:?} -f /dev/null -S "$SANDBOX/tmux" "$@""#));
    let (server, mission) = (Server::start(&sandbox), "/missions/miadiRun-2701020900-x.v1");
    let page = server.page(mission);
    assert!(
        page.contains("Mend the links.")
            && page.contains("/bin/sh -c true")
            && !page.contains("WHO"),
        "{page}"
    );
    let launch = format!("{mission}/launch");
    assert_eq!(server.twice(&launch, "seen=another+prompt&authorized-by=ops"), ["already"; 2]);
    let form = server.hidden(mission, &launch) + "&authorized-by=ops";
    assert_eq!(server.twice(&launch, &form), ONCE);
    eventually("its seat has gone", || server.page("/missions").contains("its seat has gone"));
    assert_eq!(server.twice(&format!("{mission}/return"), "summary=All+mended"), ONCE);
    let page = server.page(mission);
    assert!(page.contains("<dd>ops</dd>") && page.contains("All mended"), "{page}");
}

#[test]
fn a_tracker_entry_is_found_taken_and_closed_with_its_whole_headline() {
    let sandbox = Sandbox::new();
    sandbox.sh("contrail inflight add 'auth: do **not** deploy' 'It leaks'; contrail inflight add other; contrail inflight wait auth ops").ok();
    sandbox.run("inbox").says("auth: do **not** deploy");
    let server = Server::start(&sandbox);
    let page = server.page("/tracker?find=LEAKS&state=waiting");
    assert!(page.contains("<h3>auth: do **not** deploy") && !page.contains("<h3>other"), "{page}");
    let tracker = after(&page, "action=\"/tracker/").split('/').next().unwrap();
    let entry = after(&page, "name=\"entry\" value=\"");
    assert!(server.page("/").contains(&format!("#entry-{}", after(&page, "id=\"entry-"))));
    let act = |verb| {
        server
            .twice(&format!("/tracker/{tracker}/{verb}"), &format!("entry={entry}&session=night-1"))
    };
    let before = sandbox.events("").len();
    ["take", "clear", "done"].into_iter().for_each(|verb| drop(act(verb)));
    assert_eq!(sandbox.events("").len(), before + 3);
    let page = server.page("/tracker?state=done");
    assert!(page.contains("session night-1") && page.contains("Reopen"), "{page}");
}

#[test]
fn an_episode_is_resumed_and_read_and_its_observations_are_dealt_with() {
    let sandbox = Sandbox::new();
    let reports = json!({
        "planner": {"objective": "Mend src/__init__.py"},
        "executor": {"summary": "Now a < b in src/__init__.py"},
        "evaluator": {"verdict": "pass", "advice": ["Test it sooner"], "observations": ["skill: Sort first", "knowledge: It is slow"]},
    });
    reports
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(role, it)| sandbox.write(format!("../{role}"), it.to_string()));
    sandbox.write("agent/file", "");
    sandbox.put_on_path(
        "crew",
        r#"[ -e "$SANDBOX/quota" ] || exit 75; cp "$SANDBOX/$CONTRAIL_ROLE" "$CONTRAIL_REPORT""#,
    );
    sandbox.run("episode run --dir agent --worker crew").exits(12);
    sandbox.write("../quota", "");
    let server = Server::start(&sandbox);
    let inbox = server.page("/");
    let agent =
        format!("/episodes/{}", after(&inbox, "action=\"/episodes/").split('/').next().unwrap());
    let (episode, resume) =
        (sandbox.inbox()[0]["subject"].as_str().unwrap().to_owned(), format!("{agent}/resume"));
    assert_eq!(server.twice(&resume, &server.hidden("/", &resume)), ["already", "started"]);
    eventually("it has closed", || server.page("/episodes").contains("completed"));

    assert_eq!(server.twice(&format!("{agent}/promote"), "observation=o1&to=notes"), ONCE);
    assert_eq!(server.twice(&format!("{agent}/dismiss"), "observation=o2"), ONCE);
    assert!(sandbox.inbox().is_empty());
    sandbox.sh("mv agent moved").ok();
    let page = server.page(&format!("{agent}/{episode}"));
    let (shown, _) = page.split_once("The whole file").unwrap();
    assert!(
        shown.contains("a &lt; b in src/__init__.py")
            && shown.contains("Test it sooner")
            && shown.contains("relocate"),
        "{shown}"
    );
    assert!(shown.find("<h2>Outcome").unwrap() < shown.find("<h2>Objective").unwrap());
}

#[test]
fn a_dismissal_is_undone_from_the_command_line_too() {
    let sandbox = Sandbox::with_every_need("no key");
    let listed = sandbox.inbox();
    let id = listed[2]["id"].as_str().unwrap();
    assert_eq!(
        Server::start(&sandbox).twice(&format!("/inbox/{id}/dismiss"), ""),
        ["already", "dismissed"]
    );
    sandbox.run("inbox --dismissed").ok().says(id).says("inbox restore");
    sandbox.run(&format!("inbox restore {id}")).ok();
    assert_eq!(sandbox.inbox().len(), listed.len());
    sandbox.run(&format!("inbox restore {id}")).says("--dismissed");
    assert_eq!(sandbox.recorded("item_restored").len(), 1);
}

#[test]
fn each_attempt_has_its_own_transcript_check_review_and_diff() {
    let work = r#"printf '\033[31mtry %s\033[0m\n' $N; echo $N > a; [ $N != 2 ] || touch extra; [ $N != 3 ] || rm extra"#;
    let leg =
        with(agent_leg("a"), json!({"check": "grep 3 a || { echo 'error: not three'; false; }"}));
    let sandbox = Sandbox::scripted(&graph(&[leg], &[]), work);
    sandbox
        .put_reviewer(r#"[ ! -e extra ] || report '{"approve": false, "findings": ["No extra"]}'"#);
    sandbox.fly_scripted("--repair 2 --reviewer reviewer", 0);
    let (server, flight) = (Server::start(&sandbox), flight_page(&sandbox));
    for (attempt, shown) in [
        (1, ["error: not three", "+1"]),
        (2, ["No extra", "<code>extra</code>"]),
        (3, ["approved", "+3"]),
    ] {
        let page = server.page(&format!("{flight}?node=a&attempt={attempt}"));
        assert!(page.contains(&format!("attempt={attempt}\" data-swap tabindex")), "the timeline");
        let panel = page
            .split_once("id=\"attempt-facts\"")
            .unwrap()
            .1
            .split_once("id=\"lately\"")
            .unwrap()
            .0;
        assert!(
            shown.iter().all(|it| panel.contains(it))
                && panel.contains(&format!(">try {attempt}<")),
            "{panel}"
        );
    }
}

#[test]
fn a_copied_command_names_its_own_flight_and_a_gate_shows_the_diff_so_far_above_any_failures() {
    let sandbox = Sandbox::with_repository();
    let mut nodes = Vec::from_iter((0..10).map(|at| leg(&format!("bad{at}"), "exit 1")));
    nodes.extend([
        crate::flight::mutating("a", "echo new > a"),
        crate::flight::gate("g", &[("on", "b"), ("off", "ABANDON")]),
        leg("b", ""),
    ]);
    sandbox.plan(&nodes, &[("a", "g")]);
    sandbox.run("flight run dag.json --path p").exits(11);
    let (server, flight) = (Server::start(&sandbox), flight_page(&sandbox));
    let page = server.page(&format!("{flight}?node=bad0"));
    assert!(page.find(">Decide<").unwrap() < page.find("needs-rest").unwrap());
    assert!(page.contains(&format!(
        "contrail flight logs {} bad0",
        flight.replace("/flights/", "flight/")
    )));
    assert!(server.page(&format!("{flight}/gates/g")).contains("+new"));
}

#[test]
fn the_log_reaches_any_event_whole_and_one_stream_exactly() {
    let sandbox = Sandbox::new();
    let note = |stream: &str, data| {
        json!({"stream": stream, "type": "t", "data": data}).to_string() + "\n"
    };
    let first = note("note/a", json!({"long": "x".repeat(5000) + "end"}));
    sandbox.run_with_input("append --batch", first + &note("note/ab", json!({})).repeat(1100)).ok();
    let server = Server::start(&sandbox);
    let page = server.page("/log?exact=note/a");
    assert!(page.contains("It is cut here") && !page.contains("note/ab"));
    assert!(server.page("/log/1").contains("xend"));
    assert!(server.page("/log?n=1000").contains("before=102"));
    assert!(server.page("/log?before=102&n=400").contains("id=\"e1\""));
    assert_eq!(
        ["/log/0", "/log/9999", "/log/x"].map(|path| server.ask("GET", path, "").0),
        [404; 3]
    );
}
