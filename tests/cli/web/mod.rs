//! The web page, over plain HTTP. `browser` has what only a real browser can show.

mod access;
mod actions;
mod browser;
mod chromium;
mod reading;
mod reviewing;
mod staying_true;
mod truth;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::json;

use crate::flight::{gate, leg};
use crate::port::ReservedPort;
use crate::sandbox::Sandbox;

const MARKUP: &str = "<img src=x onerror=alert(1)>";

pub struct Server {
    process: Child,
    pub url: String,
    pub host: String,
    token: String,
    /// `None` where the server chose its own.
    port: Option<ReservedPort>,
}

impl Server {
    pub fn start(sandbox: &Sandbox) -> Self {
        Self::start_on(ReservedPort::new(), sandbox, "")
    }

    /// Stops it, runs `meanwhile`, and starts another on the same port.
    fn restart(mut self, sandbox: &Sandbox, flags: &str, meanwhile: impl FnOnce()) -> Self {
        let port = self.port.take().unwrap();
        drop(self);
        meanwhile();
        Self::start_on(port, sandbox, flags)
    }

    fn start_on(port: ReservedPort, sandbox: &Sandbox, flags: &str) -> Self {
        let mut server = Self::start_with(sandbox, &format!("--port {} {flags}", port.number));
        server.port = Some(port);
        server
    }

    fn url_of(&self, path: &str) -> String {
        let joiner = if path.contains('?') { '&' } else { '?' };
        format!("http://{}{path}{joiner}token={}", self.host, self.token)
    }

    fn start_with(sandbox: &Sandbox, flags: &str) -> Self {
        let mut process = sandbox
            .command(&format!("serve {flags}"))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let url = BufReader::new(process.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let (host, token) = url.strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { host: host.into(), token: token.into(), url, process, port: None }
    }

    #[cfg(target_os = "linux")]
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Sends a request exactly as it is given, and gives the status and the whole reply.
    fn send(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        write!(
            stream,
            "{line} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        let mut reply = String::new();
        let _ = stream.read_to_string(&mut reply);
        (reply[9..12].parse().unwrap(), reply)
    }

    fn ask(&self, method: &str, path: &str, body: &str) -> (u16, String) {
        let joiner = if path.contains('?') { '&' } else { '?' };
        self.send(
            &format!("{method} {path}{joiner}token={}", self.token),
            &format!("Host: {}\r\n", self.host),
            body,
        )
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        let (status, page) = self.ask("GET", path, "");
        assert_eq!(status, 200, "{page}");
        page
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// The address of flight `p`'s page.
pub fn flight_page(sandbox: &Sandbox) -> String {
    sandbox.status()["stream"].as_str().unwrap().replace("flight/", "/flights/")
}

/// The address of the first episode that is listed.
fn episode_page(server: &Server) -> String {
    let listing = server.page("/episodes");
    let link = after(&listing, "class=\"name\" href=\"/episodes/");
    format!("/episodes/{}", link.split('?').next().unwrap())
}

/// The value of the attribute that `opening` begins.
fn after<'a>(page: &'a str, opening: &str) -> &'a str {
    page.split_once(opening).unwrap().1.split('"').next().unwrap()
}

/// A flight that is parked at `g`, whose artifact is `html`.
fn parked(html: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut asking = gate("g", &[("on", "b"), ("off", "ABANDON")]);
    asking["gate"]["artifact"] = json!({"run": "cat page.html"});
    sandbox.write("page.html", html);
    sandbox.plan(&[asking, leg("b", "")], &[]);
    sandbox.run("flight run dag.json --path p").exits(10);
    sandbox
}

#[test]
fn no_route_answers_without_the_token_or_to_a_foreign_host_or_origin() {
    let sandbox = parked("<p>evidence");
    let (server, flight, head) = (Server::start(&sandbox), flight_page(&sandbox), sandbox.head());
    let (ours, token) = (format!("Host: {}\r\n", server.host), &server.token);
    let gate = format!("{flight}/gates/g");
    let key = after(&server.page(&gate), "title=\"The gate's artifact\" src=\"")
        .split('/')
        .nth(3)
        .unwrap()
        .to_owned();
    let reads = [
        "/",
        "/flights",
        &flight,
        &gate,
        "/episodes",
        "/missions",
        "/tracker",
        "/log",
        "/head",
        "/assets/app.js",
        "/assets/review.js",
        &format!("{flight}/review"),
        &format!("{flight}/fallout/b"),
        "/assets/app.css",
    ];
    reads.iter().for_each(|path| _ = server.page(path));
    let verbs =
        ["resume", "retry", "accept", "revise", "reroute", "sync", "pause", "stop", "abandon"];
    let others = [
        "/inbox/x/dismiss",
        "/inbox/x/restore",
        "/missions/x/launch",
        "/episodes/x/resume",
        "/tracker/x/done",
        &gate,
    ];
    let writes =
        [&verbs.map(|verb| format!("{flight}/{verb}"))[..], &others.map(String::from)].concat();
    for line in reads
        .iter()
        .map(|path| format!("GET {path}"))
        .chain(writes.iter().map(|path| format!("POST {path}")))
    {
        for (query, headers) in [
            (String::new(), ours.clone()),
            ("?token=".into(), ours.clone()),
            (format!("?token={key}"), ours.clone()),
            (format!("?token={token}"), "Host: rebound.example\r\n".into()),
            (format!("?token={token}"), format!("{ours}Origin: http://other.example\r\n")),
            (format!("?token={token}"), format!("{ours}Origin: null\r\n")),
        ] {
            let (status, reply) = server.send(&format!("{line}{query}"), &headers, "");
            assert!(status == 403 && !reply.contains(token), "{line}{query} {headers}");
        }
    }
    assert_eq!(sandbox.head(), head);
    sandbox
        .refuses(&format!("serve --port {}", server.host.split_once(':').unwrap().1), 1)
        .says("--port");
}

#[test]
fn nothing_outside_the_artifacts_is_served() {
    let sandbox = parked("<p>evidence");
    let server = Server::start(&sandbox);
    let page = server.page(&format!("{}/gates/g", flight_page(&sandbox)));
    let (folder, _) =
        after(&page, "title=\"The gate's artifact\" src=\"").rsplit_once('/').unwrap();
    let get = |path: String| {
        server.send(&format!("GET {path}"), &format!("Host: {}\r\n", server.host), "")
    };
    let (status, reply) = get(format!("{folder}/g.html"));
    assert!(
        status == 200
            && reply.contains("sandbox allow-scripts;")
            && reply.ends_with("<p>evidence")
            && !folder.contains(&server.token)
    );
    assert_eq!(get(format!("{folder}0/g.html")).0, 403);

    sandbox.sh("cd .ai/flight/p/artifacts; ln -s ../state.json link.html; ln -s .. up").ok();
    let absolute = sandbox
        .workspace
        .join("dag.json")
        .display()
        .to_string()
        .replace('/', "%2F")
        .replace(' ', "%20");
    for path in [
        "../state.json",
        "%2e%2e/state.json",
        "..%2Fstate.json",
        "link.html",
        "up/state.json",
        &absolute,
        "",
        "%00",
    ] {
        assert_eq!(get(format!("{folder}/{path}")).0, 404, "{path}");
    }
    sandbox.sh("cd .ai/flight/p; mv artifacts moved; ln -s moved artifacts").ok();
    assert_eq!(get(format!("{folder}/g.html")).0, 404);
}

#[test]
fn an_answer_records_what_was_shown_and_is_refused_if_that_has_changed() {
    let sandbox = parked("<p>fast");
    let (server, gate) = (Server::start(&sandbox), format!("{}/gates/g", flight_page(&sandbox)));
    let digest = || after(&server.page(&gate), "name=\"artifact\" value=\"").to_owned();
    let form = |digest: &str, gap: &str| {
        format!(
            "node=g&seen=parked+1&shown=yes&artifact={digest}&commit=&predicted=my+guess&observed=o&gap={gap}&pick=on"
        )
    };
    let shown = digest();
    assert_eq!(server.ask("POST", &gate, &form(&shown, "+")).0, 422);

    sandbox.write(".ai/flight/p/artifacts/g.html", "<p>slow");
    let (status, page) = server.ask("POST", &gate, &form(&shown, "none"));
    assert!(status == 409 && page.contains("stale") && page.contains("my guess"), "{page}");
    assert_eq!(sandbox.status()["nodes"]["g"], "parked");

    assert_eq!(server.ask("POST", &gate, &form(&digest(), "none")).0, 303);
    assert_eq!(
        sandbox.events("--type gate_answered")[0]["data"]["shown"]["artifact"],
        blake3::hash(b"<p>slow").to_hex().as_str()
    );
    assert_eq!(server.ask("POST", &format!("{}/resume", flight_page(&sandbox)), "").0, 303);
    sandbox.until_node_is("b", "done");
}

#[test]
fn markup_shows_as_text_on_every_page() {
    let sandbox = Sandbox::with_every_need(MARKUP);
    let server = Server::start(&sandbox);
    let episode = episode_page(&server);
    let node = format!("{}?node=bad", flight_page(&sandbox));
    for path in [
        "/",
        &node,
        "/episodes",
        &episode,
        "/missions",
        "/missions/miadiRun-2701020900-x.v1",
        "/tracker",
        "/log",
        "/log?grep=%3Cimg+src%3Dx",
    ] {
        let page = server.page(path);
        assert!(page.contains("&lt;img src=x") && !page.contains("<img"), "{path}: {page}");
    }
    assert!(server.page(&node).contains(&format!(
        "<pre tabindex=\"0\">{}</pre>",
        MARKUP.replace('<', "&lt;").replace('>', "&gt;")
    )));
    assert!(!server.page("/log?type=gate_parked").contains("leg_done"));

    let items = sandbox.inbox();
    let act = |at: usize, verb: &str| {
        server
            .ask(
                "POST",
                &format!("/inbox/{}/{verb}", items[at]["id"].as_str().unwrap()),
                "into=docs",
            )
            .0
    };
    assert_eq!([act(0, "dismiss"), act(2, "dismiss"), act(5, "fold")], [422, 303, 303]);
    assert_eq!(sandbox.inbox().len(), items.len() - 2);
}
