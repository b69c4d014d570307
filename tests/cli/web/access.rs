//! A token that lasts, one further address, and notices that link to the page.

use std::os::unix::fs::PermissionsExt;

use super::chromium::Browser;
use super::{Server, flight_page, parked};
use crate::flight::leg;
use crate::flight::process::exit_code;
use crate::sandbox::Sandbox;

#[test]
fn the_token_outlasts_a_restart_until_a_new_one_is_asked_for() {
    let sandbox = Sandbox::new();
    let first = Server::start(&sandbox);
    let (token, file) = (first.token.clone(), sandbox.journal_home().join("page.tokens"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    let second = first.restart(&sandbox, "", || ());
    assert_eq!(
        second.send(&format!("GET /?token={token}"), &format!("Host: {}\r\n", second.host), "").0,
        200
    );
    // A sandboxed worker can read the file, so nothing in it may open the page.
    for line in std::fs::read_to_string(&file).unwrap().lines() {
        let asked =
            second.send(&format!("GET /?token={line}"), &format!("Host: {}\r\n", second.host), "");
        assert!(asked.0 == 403 && !line.contains(&token));
    }

    let third = Server::start_with(&sandbox, "--port 0 --new-token");
    assert_ne!(third.token, token);
    assert_eq!((second.ask("GET", "/", "").0, third.ask("GET", "/", "").0), (403, 200));
    std::fs::write(file, "").unwrap();
    assert_eq!(
        third
            .send(
                "GET /?token=",
                &format!("Host: {}\r\nAuthorization: Bearer \r\n", third.host),
                ""
            )
            .0,
        403
    );
}

#[test]
fn one_public_address_is_accepted_whether_or_not_its_tunnel_rewrites_the_host() {
    let sandbox = Sandbox::new();
    let server = Server::start_with(&sandbox, "--port 0 --public-url HTTPS://Desk.example:443/");
    for (host, origin, status) in [
        ("desk.example", "https://desk.example", 200),
        (&server.host, "https://desk.example", 200),
        ("desk.example", "http://desk.example", 403),
        ("desk.example:8443", "https://desk.example", 403),
        ("other.example", "https://desk.example", 403),
        (&server.host, "https://other.example", 403),
    ] {
        let headers = format!("Host: {host}\r\nOrigin: {origin}\r\n");
        assert_eq!(
            server.send(&format!("GET /?token={}", server.token), &headers, "").0,
            status,
            "{headers}"
        );
    }
    assert_eq!(server.send("GET /", "Host: desk.example\r\n", "").0, 403);
    for url in [
        "desk.example",
        "https://desk.example/contrail",
        "ftp://desk.example",
        "https://me@desk.example",
    ] {
        sandbox
            .run(&format!("serve --port 0 --public-url {url}"))
            .exits(2)
            .says("a scheme and a host alone");
    }
}

#[test]
fn a_notice_says_what_is_left_and_what_to_do_and_links_to_its_leg_without_the_token() {
    let sandbox = Sandbox::new();
    let server = Server::start_with(&sandbox, "--port 0 --public-url https://desk.example");
    sandbox.plan(&[leg("a&b c", r#"echo '{"cost_usd": 1}' > "$CONTRAIL_REPORT"; exit 3"#)], &[]);
    assert_eq!(
        exit_code(sandbox.start_with_notices("flight run dag.json --path p --budget-usd 5")),
        Some(11)
    );
    let (notices, page) = (sandbox.read("../notices"), flight_page(&sandbox));
    let expected = format!(
        "Flight p ($4.00 of its budget left): leg a&b c has failed: its command exited 3. \
         Run contrail flight why p 'a&b c' https://desk.example{page}?node=a%26b%20c"
    );
    assert!(
        notices.lines().any(|line| line == expected) && !notices.contains(&server.token),
        "{notices}"
    );
}

#[test]
fn a_link_with_no_token_works_only_in_a_browser_that_has_been_let_in() {
    let sandbox = parked("<p>evidence");
    let Some(browser) = Browser::start(&sandbox) else { return };
    let server = Server::start(&sandbox);
    let link = format!("http://{}{}?node=g", server.host, flight_page(&sandbox));
    browser.go(&link);
    browser.until_shows("main", "with its token");
    browser.go(&server.url);
    browser.go(&link);
    browser.until_shows("#node", "Decide g");

    let bookmark = server.url_of("/flights");
    let server = server.restart(&sandbox, "--new-token", || ());
    browser.until_shows("#offline", "with its token");
    browser.go(&link);
    browser.until_shows("body", "with its token");
    assert_eq!(browser.eval("getComputedStyle(document.querySelector('main')).fontSize"), "17px");
    browser.go(&server.url);
    browser.go(&bookmark);
    browser.until_shows("h1", "Flights");
}
