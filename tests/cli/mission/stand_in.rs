//! Langfuse on loopback. It checks every request, and like Langfuse it keeps a resent span twice.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use base64::Engine;
use serde_json::{Map, Value, json};

use super::Fixture;
use crate::flight::loopback::{Request, Server, response};

pub const PUBLIC: &str = "pk-lf-planted-public";
pub const SECRET: &str = "sk-lf-planted-private";

static SCHEMAS: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("langfuse-requests.json")).unwrap());

#[derive(Clone, Copy)]
pub enum Fault {
    /// The request is not carried out.
    Status(u16),
    RetryAfter(u32),
    /// The request is carried out, and only its reply goes wrong.
    Hang,
    CutShort,
}

#[derive(Default)]
pub struct Project {
    /// The versions of the one prompt that it holds.
    pub prompts: Vec<Value>,
    pub rows: Vec<Value>,
    /// Each is spent on the next request for its endpoint.
    pub faults: Vec<(&'static str, Fault)>,
    /// How many reads of a trace will yet find nothing.
    pub lag: u32,
    pub is_v3: bool,
    breaches: Vec<String>,
}

pub struct Langfuse {
    pub server: Server,
    project: Arc<Mutex<Project>>,
}

impl Langfuse {
    pub fn behind(fixture: &mut Fixture) -> Self {
        let project = Arc::<Mutex<Project>>::default();
        let shared = Arc::clone(&project);
        let server = Server::start(move |request| {
            let reply = shared.lock().unwrap().reply(request);
            reply.unwrap_or_else(|| {
                loop {
                    std::thread::park();
                }
            })
        });
        fixture.set("CEREMONY_LANGFUSE_BASE_URL", &server.url);
        fixture.set("CEREMONY_LANGFUSE_PUBLIC_KEY", PUBLIC);
        fixture.set("CEREMONY_LANGFUSE_SECRET_KEY", SECRET);
        Self { server, project }
    }

    pub fn project(&self) -> MutexGuard<'_, Project> {
        self.project.lock().unwrap()
    }

    pub fn rows(&self) -> Value {
        json!(self.project().rows)
    }

    pub fn fail(&self, endpoint: &'static str, fault: Fault, times: usize) {
        self.project().faults.extend(vec![(endpoint, fault); times]);
    }
}

impl Drop for Langfuse {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.project().breaches, [""; 0]);
        }
    }
}

pub fn basic() -> String {
    base64::engine::general_purpose::STANDARD.encode(format!("{PUBLIC}:{SECRET}"))
}

/// The endpoint, the name in its path, and the query or the body.
fn parse(request: &Request) -> (String, &str, Value) {
    let words: Vec<&str> = request.sent_head.split(' ').collect();
    let target = words[1].strip_prefix("/api/public/").unwrap_or("outside the API");
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let (path, name) = match path.rsplit_once('/') {
        Some((folder @ ("v2/prompts" | "traces"), name)) => (format!("{folder}/*"), name),
        _ => (path.into(), ""),
    };
    let typed = |(key, value): (&str, &str)| {
        let value = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
        let parsed = serde_json::from_str(&value).ok().filter(|_| key != "traceId");
        (key.to_owned(), parsed.unwrap_or(json!(value)))
    };
    let query: Map<_, _> =
        query.split('&').filter_map(|pair| pair.split_once('=')).map(typed).collect();
    (
        format!("{} {path}", words[0]),
        name,
        serde_json::from_str(&request.body).unwrap_or(query.into()),
    )
}

impl Project {
    fn reply(&mut self, request: &Request) -> Option<String> {
        let (endpoint, name, input) = parse(request);
        let schema = SCHEMAS.get(&endpoint).unwrap_or(&Value::Bool(false));
        let breach = jsonschema::validate(schema, &input).err().map(|error| error.to_string());
        let headers = ["content-type: application/json", "x-langfuse-ingestion-version: 4"];
        let lacking =
            headers.iter().find(|it| endpoint.starts_with("POST") && !request.head.contains(**it));
        if let Some(breach) = breach.or(lacking.map(|header| format!("no {header}"))) {
            self.breaches.push(format!("{endpoint}: {breach}"));
            return Some(response(400, "a: b", "{}"));
        }
        let fault = self.faults.iter().position(|(at, _)| *at == endpoint);
        let fault = fault.map(|index| self.faults.remove(index).1);
        let is_known = request.sent_head.contains(&format!("Basic {}\r\n", basic()));
        // A careless server quotes the keys back.
        let careless = json!({"message": format!("{PUBLIC} {SECRET}")});
        let (status, body) = match fault {
            _ if !is_known => (401, careless),
            Some(Fault::Status(status)) => (status, careless),
            Some(Fault::RetryAfter(secs)) => {
                return Some(response(429, &format!("retry-after: {secs}"), "{}"));
            }
            _ => self.serve(&endpoint, name, &input).unwrap_or((404, careless)),
        };
        let whole = response(status, "content-type: application/json", &body.to_string());
        match fault {
            Some(Fault::Hang) => None,
            Some(Fault::CutShort) => Some(whole[..whole.len() - 1].into()),
            _ => Some(whole),
        }
    }

    fn serve(&mut self, endpoint: &str, name: &str, input: &Value) -> Option<(u16, Value)> {
        let body = match endpoint {
            "POST v2/prompts" => {
                let mut version = input.clone();
                version["version"] = json!(self.prompts.len() + 1);
                self.prompts.push(version.clone());
                return Some((201, version));
            }
            "GET v2/prompts" => {
                let versions = Vec::from_iter(1..=self.prompts.len());
                let held = self.prompts.first().filter(|it| it["name"] == input["name"]);
                let listed = held.map(
                    |it| json!({"name": it["name"], "versions": versions, "labels": ["latest"]}),
                );
                json!({"data": Vec::from_iter(listed), "meta": {"page": 1, "totalPages": 1}})
            }
            "GET v2/prompts/*" => self
                .prompts
                .iter()
                .find(|it| it["name"] == name && it["version"] == input["version"])?
                .clone(),
            "GET v2/observations" if !self.is_v3 => self.page(input),
            "GET traces/*" if self.is_v3 => {
                let rows = self.rows_of(&json!(name));
                json!({"name": rows.last()?["traceName"], "sessionId": rows.last()?["sessionId"], "observations": rows})
            }
            "POST otel/v1/traces" => {
                let spans = input["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array()?;
                self.rows.extend(spans.iter().map(row));
                json!({})
            }
            _ => return None,
        };
        Some((200, body))
    }

    /// The first page is empty, and each later one has two rows.
    fn page(&mut self, query: &Value) -> Value {
        let Some(from) =
            query["cursor"].as_str().and_then(|it| it.strip_prefix("a+/=")?.parse().ok())
        else {
            let cursor = (self.lag == 0).then_some("a+/=0");
            self.lag = self.lag.saturating_sub(1);
            return json!({"data": [], "meta": {"cursor": cursor}});
        };
        let rows = self.rows_of(&query["traceId"]);
        let cursor = (from + 2 < rows.len()).then(|| format!("a+/={}", from + 2));
        json!({"data": Vec::from_iter(rows.iter().skip(from).take(2)), "meta": {"cursor": cursor}})
    }

    fn rows_of(&self, trace: &Value) -> Vec<&Value> {
        self.rows.iter().rev().filter(|row| row["traceId"] == *trace).collect()
    }
}

fn row(span: &Value) -> Value {
    let attributes = span["attributes"].as_array().unwrap().iter();
    let said: BTreeMap<_, _> =
        attributes.map(|it| (it["key"].as_str().unwrap(), &it["value"])).collect();
    let value = |key: &str, kind: &str| said.get(key).map(|value| &value[kind]);
    let text = |key: &str| value(key, "stringValue").and_then(Value::as_str);
    let nanos = span["startTimeUnixNano"].as_str().unwrap().parse().unwrap();
    json!({
        "id": span["spanId"],
        "traceId": span["traceId"],
        "parentObservationId": span["parentSpanId"],
        "name": span["name"],
        "startTime": chrono::DateTime::from_timestamp_nanos(nanos).to_rfc3339(),
        "type": text("langfuse.observation.type").map(str::to_uppercase),
        "output": text("langfuse.observation.output"),
        "traceName": text("langfuse.trace.name"),
        "sessionId": text("session.id"),
        "promptName": text("langfuse.observation.prompt.name"),
        "promptVersion": value("langfuse.observation.prompt.version", "intValue"),
    })
}
