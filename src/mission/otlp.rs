//! An observation as OTLP/JSON, with the attributes that Langfuse reads.

use serde_json::json;

use super::trace::{Kind, Span, TraceRef};

pub fn request(trace: &TraceRef, span: &Span) -> String {
    // Only a generation is linked to a prompt's version.
    let linked =
        span.prompt.as_ref().filter(|_| matches!(span.kind, Kind::Execution | Kind::Return));
    let reference =
        span.prompt.as_ref().map(|(name, version)| trace.domain.prompt_reference(name, *version));
    let metadata =
        json!({"kind": span.kind, "mission": span.mission(), "prompt": reference, "by": span.by});
    let texts = [
        (
            "langfuse.observation.type",
            Some(if linked.is_some() { "generation" } else { "event" }.into()),
        ),
        ("langfuse.observation.input", reference),
        (
            "langfuse.observation.output",
            Some(json!({"summary": span.summary, "detail": span.detail}).to_string()),
        ),
        ("langfuse.observation.metadata.miadi_run", Some(metadata.to_string())),
        ("langfuse.observation.prompt.name", linked.map(|(name, _)| name.clone())),
        // Every span repeats the trace's own name, so none renames it.
        ("langfuse.trace.name", trace.name.clone()),
        ("session.id", trace.session.clone()),
    ];
    let texts = texts
        .into_iter()
        .filter_map(|(key, text)| Some(json!({"key": key, "value": {"stringValue": text?}})));
    let version = linked.map(|(_, version)| json!({"key": "langfuse.observation.prompt.version", "value": {"intValue": version}}));
    let time = format!("{}000000", span.at.unix_millis());
    let mut body = json!({
        "traceId": trace.id,
        "spanId": span.id,
        "name": span.name(trace),
        "startTimeUnixNano": time,
        "endTimeUnixNano": time,
        "attributes": texts.chain(version).collect::<Vec<_>>(),
    });
    if span.id != trace.root {
        body["parentSpanId"] = json!(trace.root);
    }
    let scope = json!({"scope": {"name": "contrail"}, "spans": [body]});
    json!({"resourceSpans": [{"resource": {"attributes": []}, "scopeSpans": [scope]}]}).to_string()
}
