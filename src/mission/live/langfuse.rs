//! Langfuse's public API: OTLP to write, v2 to read, and the older read for a server without v2.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::Engine;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::providers::{Pinned, Sighted, Versions};
use super::remote::{Miss, Reply, Request};
use super::services::Keys;
use crate::mission::names::{Domain, SpanId};
use crate::mission::otlp;
use crate::mission::trace::{Span, TraceRef};
use crate::system::http::encoded;
use crate::{Error, Result, Timestamp};

/// Bounds paging, which a faulty server could keep up for ever.
const PAGES: usize = 1000;

pub struct Langfuse<'a> {
    pub domain: Domain,
    pub keys: &'a Keys,
    pub timeout: Duration,
}

#[derive(Deserialize)]
struct Page<T> {
    data: Vec<T>,
    #[serde(default)]
    meta: Meta,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    cursor: Option<String>,
    total_pages: Option<usize>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    #[serde(flatten)]
    versions: Versions,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
    prompt: Body,
    #[serde(default)]
    labels: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Body {
    Text(String),
    Chat(Vec<Message>),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Message {
    Said { role: String, content: String },
    Placeholder { name: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    id: SpanId,
    parent_observation_id: Option<String>,
    is_root_observation: Option<bool>,
    name: Option<String>,
    start_time: Option<Timestamp>,
    session_id: Option<String>,
    trace_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OldTrace {
    name: Option<String>,
    session_id: Option<String>,
    observations: Vec<Row>,
}

impl Langfuse<'_> {
    pub fn versions(&self, name: &str) -> Result<Option<Versions>> {
        for page in 1..=PAGES {
            let listed: Option<Page<Listed>> =
                self.get(&format!("v2/prompts?name={}&page={page}&limit=100", encoded(name)))?;
            let Page { data, meta } = listed.ok_or_else(|| self.error(Miss::Status(404)))?;
            let found = data.into_iter().find(|listed| listed.name == name);
            if found.is_some() || meta.total_pages.is_none_or(|pages| page >= pages) {
                return Ok(found.map(|listed| listed.versions));
            }
        }
        Err(self.error(Miss::Garbled))
    }

    /// A version's text: with its includes expanded, or else as it is stored.
    pub fn text(&self, name: &str, version: u32, expanded: bool) -> Result<Option<Pinned>> {
        let stored = if expanded { "" } else { "&resolve=false" };
        let Some::<Version>(found) =
            self.get(&format!("v2/prompts/{}?version={version}{stored}", encoded(name)))?
        else {
            return Ok(None);
        };
        let said = |message| match message {
            Message::Said { role, content } => format!("{role}: {content}"),
            Message::Placeholder { name } => format!("placeholder: {name}"),
        };
        let text = match found.prompt {
            Body::Text(text) => text,
            Body::Chat(messages) => messages.into_iter().map(said).collect::<Vec<_>>().join("\n\n"),
        };
        Ok(Some(Pinned { text, labels: found.labels }))
    }

    /// Adds a version with no label, and gives its number. It is not idempotent.
    pub fn create(&self, name: &str, text: &str) -> Result<u32, Miss> {
        let body = json!({"name": name, "type": "text", "prompt": text}).to_string();
        parse::<Version>(self.exchange("v2/prompts", Some(&body))?).map(|created| created.version)
    }

    /// A trace, if any of it can be read yet.
    pub fn trace(&self, id: &str) -> Result<Option<Sighted>> {
        let id = &encoded(id);
        let OldTrace { name, session_id, observations: rows } = match self.rows(id)? {
            Some(observations) => OldTrace { observations, ..OldTrace::default() },
            None => self.get(&format!("traces/{id}"))?.unwrap_or_default(),
        };
        if rows.is_empty() && name.is_none() {
            return Ok(None);
        }
        let is_root = |row: &&Row| {
            row.parent_observation_id.as_deref().is_none_or(str::is_empty)
                || row.is_root_observation == Some(true)
        };
        let root = rows.iter().rev().filter(is_root).min_by_key(|row| row.start_time);
        let said = |field: fn(&Row) -> &Option<String>| {
            root.into_iter()
                .chain(&rows)
                .find_map(|row| field(row).clone().filter(|it| !it.is_empty()))
        };
        Ok(Some(Sighted {
            name: name.or_else(|| said(|row| &row.trace_name)).or_else(|| root?.name.clone()),
            session: session_id.or_else(|| said(|row| &row.session_id)),
            root: root.map(|root| root.id.clone()),
            spans: rows.iter().map(|row| row.id.clone()).collect(),
        }))
    }

    /// Whether the server has only the older read, which shows a write far later.
    pub fn is_slow_to_show(&self, trace: &str) -> Result<bool> {
        Ok(self.rows(&encoded(trace))?.is_none())
    }

    /// Success means only that it is queued.
    pub fn send(&self, trace: &TraceRef, span: &Span) -> Result<(), Miss> {
        self.exchange("otel/v1/traces", Some(&otlp::request(trace, span))).map(drop)
    }

    pub fn error(&self, miss: Miss) -> Error {
        let prefix = format!("{}_LANGFUSE", self.domain.name().to_uppercase());
        Error::failed(format!("Langfuse {miss} (domain {})", self.domain)).hint(match miss {
            Miss::Status(401 | 403) => format!("check {prefix}_PUBLIC_KEY and {prefix}_SECRET_KEY"),
            Miss::Status(429 | 500..) | Miss::TimedOut | Miss::CutShort => "try again later".into(),
            _ => format!("check {prefix}_BASE_URL"),
        })
    }

    /// `None` from a server that has no v2 reads.
    fn rows(&self, trace: &str) -> Result<Option<Vec<Row>>> {
        let (mut rows, mut cursors, mut cursor) = (Vec::new(), BTreeSet::new(), String::new());
        // A page may be empty and still have another after it.
        while cursors.len() < PAGES && cursors.insert(cursor.clone()) {
            let query = format!(
                "v2/observations?traceId={trace}&fields=core,basic,trace_context&limit=1000{cursor}"
            );
            let Some(Page { data, meta }) = self.get::<Page<Row>>(&query)? else { return Ok(None) };
            rows.extend(data);
            match meta.cursor.filter(|next| !next.is_empty()) {
                Some(next) => cursor = format!("&cursor={}", encoded(&next)),
                None => return Ok(Some(rows)),
            }
        }
        Err(self.error(Miss::Garbled))
    }

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        match self.exchange(path, None).and_then(parse) {
            Err(Miss::Status(404)) => Ok(None),
            got => got.map(Some).map_err(|miss| self.error(miss)),
        }
    }

    fn exchange(&self, path: &str, body: Option<&str>) -> Result<Reply, Miss> {
        let Keys { base_url, public, secret } = self.keys;
        let basic =
            base64::engine::general_purpose::STANDARD.encode(format!("{}:{}", public.0, secret.0));
        let headers = vec![
            ("authorization", format!("Basic {basic}")),
            ("x-langfuse-ingestion-version", "4".into()),
        ];
        let url = format!("{}/api/public/{path}", base_url.trim_end_matches('/'));
        Request { url, headers, body, timeout: self.timeout }.send()
    }
}

fn parse<T: DeserializeOwned>(reply: Reply) -> Result<T, Miss> {
    serde_json::from_slice(&reply.body)
        .map_err(|cause| if cause.is_eof() { Miss::CutShort } else { Miss::Garbled })
}
