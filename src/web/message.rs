//! Requests and replies, as plain data.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::Full;
use hyper::Method;
use hyper::body::Bytes;
use maud::{DOCTYPE, PreEscaped, html};
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};

use crate::base::action::Form;

/// Our own pages run only our own script, and can be neither framed nor made to load from elsewhere.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const ENTER: &str = include_str!("assets/enter.js");

pub struct Request {
    pub method: Method,
    path: Vec<String>,
    query: BTreeMap<String, String>,
    form: BTreeMap<String, String>,
}

impl Request {
    pub fn new(head: &hyper::http::request::Parts) -> Self {
        let segments = head.uri.path().split('/').filter(|segment| !segment.is_empty());
        Self {
            method: head.method.clone(),
            path: segments
                .map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned())
                .collect(),
            query: pairs(head.uri.query().unwrap_or_default().as_bytes()),
            form: BTreeMap::new(),
        }
    }

    pub fn form(&self) -> Form {
        let mut form = Form::default();
        self.form.iter().for_each(|(name, value)| form.add(name, value));
        form
    }

    pub fn take_form(&mut self, body: &[u8]) {
        self.form = pairs(body);
    }

    pub fn segments(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    /// A value that is not empty.
    pub fn query(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn field(&self, name: &str) -> &str {
        self.form.get(name).map_or("", String::as_str)
    }
}

fn pairs(encoded: &[u8]) -> BTreeMap<String, String> {
    form_urlencoded::parse(encoded).into_owned().collect()
}

pub struct Reply {
    pub status: u16,
    pub content_type: &'static str,
    pub policy: &'static str,
    pub location: Option<String>,
    pub body: Vec<u8>,
}

impl Reply {
    pub const NEEDS_TOKEN: &str = "Open the address that contrail serve prints, with its token. \
        After that, your links and bookmarks work in this browser.";

    /// For a link whose token is missing or old. A browser that has been let in puts in its own.
    pub fn asking_for_token() -> Self {
        Self::turning_away(Self::NEEDS_TOKEN, Some(ENTER))
    }

    pub fn refusal(why: &str) -> Self {
        Self::turning_away(why, None)
    }

    /// A refusal's page. Its reader may not load contrail's assets, so it carries its own.
    fn turning_away(why: &str, script: Option<&str>) -> Self {
        const STYLE: &str = ":root { color-scheme: light dark } main { max-width: 34rem; margin: 15vh auto; padding: 0 20px; font: 17px/1.5 system-ui, sans-serif }";
        static POLICY: LazyLock<String> = LazyLock::new(|| {
            let [script, style] =
                [ENTER, STYLE].map(|it| BASE64_STANDARD.encode(Sha256::digest(it)));
            format!(
                "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; base-uri 'none'; frame-ancestors 'none'"
            )
        });
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { "contrail" }
                    style { (PreEscaped(STYLE)) }
                    @if let Some(script) = script { script { (PreEscaped(script)) } }
                }
                body { main { h1 { "contrail" } div role="alert" { p { (why) } } } }
            }
        };
        Self {
            status: 403,
            policy: &POLICY,
            ..Self::of("text/html; charset=utf-8", page.into_string())
        }
    }

    pub fn of(content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, content_type, policy: PAGE_POLICY, location: None, body: body.into() }
    }

    pub fn text(status: u16, text: &str) -> Self {
        Self { status, ..Self::of("text/plain; charset=utf-8", text) }
    }

    pub fn see(location: String) -> Self {
        Self { location: Some(location), ..Self::text(303, "") }
    }
}

impl From<Reply> for hyper::Response<Full<Bytes>> {
    fn from(Reply { status, content_type, policy, location, body }: Reply) -> Self {
        let headers = [
            ("content-type", content_type),
            ("content-security-policy", policy),
            // The origin alone, so that no artifact learns the token from its referrer.
            ("referrer-policy", "strict-origin"),
            ("x-content-type-options", "nosniff"),
            ("cache-control", "no-store"),
        ];
        let headers =
            headers.into_iter().chain(location.as_deref().map(|location| ("location", location)));
        let response = headers
            .fold(hyper::Response::builder().status(status), |response, (name, value)| {
                response.header(name, value)
            });
        response.body(body.into()).expect("every header is ours, or is percent-encoded")
    }
}
