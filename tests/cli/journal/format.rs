//! A second verifier, written from `journal-format/README.md` with none of contrail's code.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::three_notes;
use crate::sandbox::Sandbox;
use crate::schemas::{self, NEWEST_FORMAT, published};

const VECTORS: &str = include_str!("../../../journal-format/vectors.json");
const ZERO: blake3::Hash = blake3::Hash::from_bytes([0; 32]);

fn data_of(line: &str) -> &str {
    line.split_once(r#","data":"#).unwrap().1.strip_suffix('}').unwrap()
}

fn digest(hex: &Value) -> blake3::Hash {
    blake3::Hash::from_hex(hex.as_str().unwrap()).unwrap()
}

fn hashed_bytes(line: &str) -> Vec<u8> {
    let event: Value = serde_json::from_str(line).unwrap();
    let text = |value: &Value| {
        let bytes = value.as_str().unwrap_or_default().as_bytes();
        [&u16::try_from(bytes.len()).unwrap().to_be_bytes(), bytes].concat()
    };
    let at = chrono::DateTime::parse_from_rfc3339(event["at"].as_str().unwrap()).unwrap();
    [
        &u32::try_from(event["format"].as_u64().unwrap()).unwrap().to_be_bytes()[..],
        &text(&event["stream"]),
        &event["version"].as_u64().unwrap().to_be_bytes(),
        &text(&event["type"]),
        &at.timestamp_millis().to_be_bytes(),
        &text(&event["actor"]["name"]),
        &text(&event["actor"]["role"]),
        &text(&event["key"]),
        digest(&event["prev"]).as_bytes(),
        event.get("redacted").map_or(blake3::hash(data_of(line).as_bytes()), digest).as_bytes(),
    ]
    .concat()
}

/// Fails unless a rule of the spec holds.
macro_rules! rule {
    ($holds:expr) => {
        if !$holds {
            return Err(stringify!($holds));
        }
    };
}

fn is_control(c: char) -> bool {
    matches!(c, '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_normal(data: &str) -> bool {
    let (mut in_string, mut is_escaped) = (false, false);
    data.chars().all(|c| {
        in_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        !is_control(c) && (in_string || c != ' ')
    })
}

/// An event line, if it is spelled as the spec says and matches its hash.
fn read_line(line: &str) -> Result<Value, &'static str> {
    let event: Value = serde_json::from_str(line).map_err(|_| "JSON")?;
    rule!(schemas::validator(NEWEST_FORMAT, "envelope").is_valid(&event));
    rule!(["seq", "format", "version"].iter().all(|count| event[count].is_u64()));
    let members = [
        "seq", "format", "stream", "version", "type", "at", "actor", "key", "prev", "hash",
        "redacted",
    ];
    let member = |name| Some(format!("\"{name}\":{},", event.get(name)?));
    let envelope: String = members.into_iter().filter_map(member).collect();
    rule!(line.starts_with(&format!("{{{envelope}\"data\":")) && is_normal(data_of(line)));
    rule!(serde_json::from_str::<Value>(data_of(line)).is_ok());
    let is_name = |it: &str| it.len() <= 512 && !it.trim().is_empty() && !it.contains(is_control);
    let names = [&event["stream"], &event["type"], &event["actor"]["name"], &event["key"]];
    rule!(names.into_iter().filter_map(Value::as_str).all(is_name));
    rule!(blake3::hash(&hashed_bytes(line)) == digest(&event["hash"]));
    Ok(event)
}

/// Checks the hashes and chains of some event lines, and gives the head after each.
fn heads(lines: &[&str]) -> Result<Vec<String>, &'static str> {
    let (mut tips, mut head, mut heads) = (BTreeMap::new(), ZERO, Vec::new());
    for line in lines {
        let event = read_line(line)?;
        let hash = digest(&event["hash"]);
        let tip = tips.entry(event["stream"].to_string()).or_insert((0, ZERO));
        rule!((event["version"].as_u64(), digest(&event["prev"])) == (Some(tip.0 + 1), tip.1));
        *tip = (tip.0 + 1, hash);
        head = blake3::hash(&[*head.as_bytes(), *hash.as_bytes()].concat());
        heads.push(format!("{}:{head}", heads.len() + 1));
    }
    Ok(heads)
}

fn frame(format: u64, stream: Option<&str>, head: &str) -> [String; 2] {
    let (seq, hash) = head.split_once(':').unwrap();
    [
        json!({"contrail_export": {"format": format, "stream": stream}}).to_string(),
        format!(r#"{{"end":{{"seq":{seq},"hash":"{hash}"}}}}"#),
    ]
}

/// The head of an export that passes every check.
fn verify(export: &str) -> Result<String, &'static str> {
    let lines = export.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
    let lines: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
    let [header, lines @ .., trailer] = &lines[..] else { return Err("a frame") };
    let said = &serde_json::from_str::<Value>(header).map_err(|_| "JSON")?["contrail_export"];
    let (format, only) = (said["format"].as_u64().unwrap_or(0), said["stream"].as_str());
    let head = heads(lines)?.pop().unwrap_or(format!("0:{ZERO}"));
    rule!(
        (1..=NEWEST_FORMAT).contains(&format) && frame(format, only, &head) == [*header, *trailer]
    );

    let (mut last_seq, mut needed, mut made) = (0, BTreeSet::new(), BTreeSet::new());
    for line in lines {
        let event = read_line(line)?;
        let (seq, data) = (event["seq"].as_u64().unwrap(), &event["data"]);
        let is_redacted = event.get("redacted").is_some();
        let is_redaction = event["stream"].as_str().unwrap().starts_with("redaction/")
            && (&event["type"], &event["version"]) == (&json!("data_redacted"), &json!(1))
            && event["actor"]["role"] == "driver"
            && !is_redacted;
        rule!(event["format"].as_u64().unwrap() <= format && (format > 1 || !is_redacted));
        let is_of = |only: &str| event["stream"] == only || is_redaction && data["stream"] == only;
        rule!(only.map_or(seq == last_seq + 1, |only| seq > last_seq && is_of(only)));
        last_seq = seq;
        if is_redacted {
            let now = blake3::hash(data_of(line).as_bytes()).to_string();
            needed.insert(json!([event["stream"], event["hash"], now]).to_string());
        }
        let named = data["events"].as_array().into_iter().flatten().filter(|_| is_redaction);
        made.extend(named.map(|it| json!([data["stream"], it["hash"], it["data"]]).to_string()));
    }
    rule!(needed.is_subset(&made));
    Ok(head)
}

fn vectors() -> Vec<BTreeMap<String, String>> {
    serde_json::from_str(VECTORS).unwrap()
}

#[test]
fn the_vectors_follow_from_the_spec() {
    let vectors = vectors();
    let lines: Vec<&str> = vectors.iter().map(|vector| vector["line"].as_str()).collect();
    for (vector, head) in vectors.iter().zip(heads(&lines).unwrap()) {
        let (data, bytes) = (data_of(&vector["line"]), hashed_bytes(&vector["line"]));
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(vector["data"], data);
        assert_eq!(vector["data_digest"], blake3::hash(data.as_bytes()).to_string());
        assert_eq!(vector["hashed_bytes"], hex);
        assert_eq!(vector["hash"], blake3::hash(&bytes).to_string());
        assert_eq!(vector["head"], head);
    }
}

#[test]
fn contrail_takes_the_vectors_and_prints_them_unchanged() {
    let (vectors, sandbox) = (vectors(), Sandbox::new());
    let lines: String = vectors.iter().map(|vector| format!("{}\n", vector["line"])).collect();
    let head = &vectors.last().unwrap()["head"];
    let [header, trailer] = frame(1, None, head);
    sandbox.run_with_input("import -", format!("{header}\n{lines}{trailer}\n")).ok();
    assert_eq!(sandbox.run("log --json --stream note/").ok().stdout, lines);
    sandbox.run(&format!("verify --anchor {head}")).ok();
}

#[test]
fn a_real_export_verifies_by_the_spec() {
    let sandbox = three_notes();
    let awkward = r#"{ "data": {"data": "解\u6790 }"}, "n": 18446744073709551616 }"#;
    sandbox.run_with_input(r#"append note/a ',"data":' --key ключ --data -"#, awkward).ok();
    assert_eq!(verify(&sandbox.run("export").ok().stdout), Ok(sandbox.head()));
    sandbox.run_with_input("redact --apply", "18446744073709551616").ok();
    assert_eq!(verify(&sandbox.run("export").ok().stdout), Ok(sandbox.head()));
    assert!(verify(&sandbox.run("export note/a").ok().stdout).unwrap().starts_with("4:"));
}

#[test]
fn both_verifiers_take_each_golden_export() {
    let sandbox = Sandbox::new();
    for export in super::golden::exports() {
        let text = std::fs::read_to_string(&export).unwrap();
        let head = verify(&text).unwrap_or_else(|rule| panic!("{export:?} breaks {rule}"));
        sandbox.run_with_input("verify --file -", text).ok().says(&head);
    }
}

#[test]
fn both_verifiers_refuse_each_vector_that_must_fail() {
    let (sandbox, text) = (Sandbox::new(), std::fs::read(published("must-fail.json")).unwrap());
    let vectors: Value = serde_json::from_slice(&text).unwrap();
    let export = |lines: &Value| {
        let lines = lines.as_array().unwrap().iter();
        lines.map(|line| format!("{}\n", line.as_str().unwrap())).collect::<String>()
    };
    for sound in vectors["sound"].as_array().unwrap().iter().map(export) {
        sandbox.run_with_input("verify --file -", &sound).ok().says(&verify(&sound).unwrap());
    }
    for vector in vectors["unsound"].as_array().unwrap() {
        let export = export(&vector["lines"]);
        assert!(verify(&export).is_err(), "{}", vector["fault"]);
        let run = sandbox.run_with_input("verify --file -", export);
        assert_eq!(run.code, Some(1), "{}", vector["fault"]);
    }
}

#[test]
fn one_streams_anchor_is_the_closing_line_of_its_earlier_export() {
    let sandbox = three_notes();
    let anchor = verify(&sandbox.run("export note/a").ok().stdout).unwrap();
    sandbox.sh("contrail append note/a later; contrail export note/a > one").ok();
    sandbox.run(&format!("verify --file one --anchor {anchor}")).ok();
    sandbox
        .refuses(&format!("verify --file one --anchor {}", sandbox.head()), 1)
        .says("of one stream");
}
