//! A second verifier, written from `journal-format/README.md` with none of contrail's code.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::three_notes;
use crate::sandbox::Sandbox;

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
        blake3::hash(data_of(line).as_bytes()).as_bytes(),
    ]
    .concat()
}

/// Checks the hashes and chains of some event lines, and gives the head after each.
fn heads(lines: &[&str]) -> Vec<String> {
    let (mut tips, mut head, mut heads) = (BTreeMap::new(), ZERO, Vec::new());
    for line in lines {
        let event: Value = serde_json::from_str(line).unwrap();
        let hash = blake3::hash(&hashed_bytes(line));
        assert_eq!(hash, digest(&event["hash"]), "{line}");
        let tip = tips.entry(event["stream"].to_string()).or_insert((0, ZERO));
        assert_eq!((event["version"].as_u64(), digest(&event["prev"])), (Some(tip.0 + 1), tip.1));
        *tip = (tip.0 + 1, hash);
        head = blake3::hash(&[*head.as_bytes(), *hash.as_bytes()].concat());
        heads.push(format!("{}:{head}", heads.len() + 1));
    }
    heads
}

fn frame(stream: Option<&str>, head: &str) -> [Value; 2] {
    let (seq, hash) = head.split_once(':').unwrap();
    [
        json!({"contrail_export": {"format": 1, "stream": stream}}),
        json!({"end": {"seq": seq.parse::<u64>().unwrap(), "hash": hash}}),
    ]
}

fn vectors() -> Vec<BTreeMap<String, String>> {
    serde_json::from_str(VECTORS).unwrap()
}

#[test]
fn the_vectors_follow_from_the_spec() {
    let vectors = vectors();
    let lines: Vec<&str> = vectors.iter().map(|vector| vector["line"].as_str()).collect();
    for (vector, head) in vectors.iter().zip(heads(&lines)) {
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
    let [header, trailer] = frame(None, head);
    sandbox.run_with_input("import -", format!("{header}\n{lines}{trailer}\n")).ok();
    assert_eq!(sandbox.run("log --json --stream note/").ok().stdout, lines);
    sandbox.run(&format!("verify --anchor {head}")).ok();
}

#[test]
fn a_real_export_verifies_by_the_spec() {
    let sandbox = three_notes();
    let awkward = r#"{ "data": {"data": "解\u6790 }"}, "n": 18446744073709551616 }"#;
    sandbox.run_with_input(r#"append note/a ',"data":' --key ключ --data -"#, awkward).ok();
    for (stream, events) in [(None, 4), (Some("note/a"), 3)] {
        let export = sandbox.run(&format!("export {}", stream.unwrap_or_default())).ok();
        let lines: Vec<&str> = export.stdout.lines().collect();
        let [header, lines @ .., trailer] = &lines[..] else { panic!("{export:#?}") };
        let heads = heads(lines);
        assert_eq!(heads.len(), events);
        let framing = [header, trailer].map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert_eq!(framing, frame(stream, &heads[events - 1]));
        assert_eq!(heads[events - 1] == sandbox.head(), stream.is_none());
    }
}
