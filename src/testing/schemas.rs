//! Generates the newest format's schemas from the types, and tests that the files are current.
//!
//! `CONTRAIL_BLESS=1 cargo test --lib schemas` rewrites them.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, schema_for};
use serde_json::{Value, json};

use crate::Event;
use crate::base::json::to_pretty_json;
use crate::flight::Flight;
use crate::flight::graph::Dag;
use crate::journal::{FORMAT, Local, Machine, Redaction};

/// Each file's name, without `.schema.json`, and its content. A new machine adds one line.
fn schemas() -> Vec<(String, Schema)> {
    vec![
        ("envelope".into(), envelope()),
        ("dag".into(), dag_as_written()),
        // The machines.
        events::<Flight>(),
        events::<crate::tracker::Tracker>(),
        events::<crate::episode::Agent>(),
        events::<crate::mission::Mission>(),
        events::<crate::mission::Prompt>(),
        events::<crate::mission::Trace>(),
        events::<crate::inbox::Dismissals>(),
        events::<Local>(),
        events::<Redaction>(),
    ]
}

fn envelope() -> Schema {
    let generator = SchemaSettings::default().for_serialize().into_generator();
    let mut schema = generator.into_root_schema_for::<Event>();
    let time = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-5][0-9]\.[0-9]{3}Z$";
    at(&mut schema, "/properties/at")["pattern"] = json!(time);
    for count in ["seq", "format", "version"] {
        at(&mut schema, "/properties")[count]["minimum"] = json!(1);
    }
    at(&mut schema, "/properties/format")["maximum"] = json!(FORMAT);
    at(&mut schema, "/properties/redacted")["type"] = json!("string");
    at(&mut schema, "/$defs/Actor")["additionalProperties"] = json!(false);
    schema.insert("additionalProperties".into(), false.into());
    titled(schema, "Event line", "One line of `contrail log --json`, or one event of an export.")
}

/// serde has an event as `{TYPE: DATA}`, and the journal as `{"type": TYPE, "data": DATA, …}`.
fn events<M: Machine<Event: JsonSchema>>() -> (String, Schema) {
    let mut schema = schema_for!(M::Event);
    for variant in at(&mut schema, "/oneOf").as_array_mut().unwrap() {
        let variant = variant.as_object_mut().unwrap();
        let (name, data) = variant["properties"].as_object().unwrap().iter().next().unwrap();
        let properties = json!({"type": {"const": name}, "data": data});
        variant.insert("properties".into(), properties);
        variant.insert("required".into(), json!(["type", "data"]));
        variant.remove("additionalProperties");
    }
    let name = format!("{}-events", M::KIND);
    let description = format!("The `type` and `data` of an event in a `{}/` stream.", M::KIND);
    let schema = titled(schema, &name.replace('-', " "), &description);
    (name, schema)
}

/// The types describe a graph as it is stored. People may write it more freely than that.
fn dag_as_written() -> Schema {
    let mut schema = schema_for!(Dag);
    at(&mut schema, "/properties")["$schema"] = json!({"type": ["string", "null"]});
    for list in [
        "/properties/pruned",
        "/properties/protect",
        "/$defs/Node/properties/may_change",
        "/$defs/Path/properties/nodes",
        "/$defs/Path/properties/edges",
    ] {
        at(&mut schema, list)["type"] = json!(["array", "null"]);
    }
    for (list, least) in [("/properties/paths", 1), ("/$defs/Gate/properties/options", 2)] {
        at(&mut schema, list)["minItems"] = json!(least);
    }

    let edge = at(&mut schema, "/$defs/Edge");
    let named = json!({
        "type": "object",
        "properties": {"from": {"type": "string"}, "to": {"type": "string"}},
        "required": ["from", "to"],
        "additionalProperties": false,
    });
    *edge = json!({"anyOf": [edge.take(), named]});

    // The list stays, for editors to complete from.
    let reversibility = at(&mut schema, "/$defs/Reversibility").as_object_mut().unwrap();
    let listed = reversibility.remove("enum").unwrap();
    let any_case = "^([Cc][Hh][Ee][Aa][Pp]|[Ee][Xx][Pp][Ee][Nn][Ss][Ii][Vv][Ee])$";
    reversibility.insert("anyOf".into(), json!([{"enum": listed}, {"pattern": any_case}]));

    titled(
        schema,
        "dag.json",
        "A flight's graph. `contrail flight validate` also checks its ids and cycles.",
    )
}

fn at<'a>(schema: &'a mut Schema, pointer: &str) -> &'a mut Value {
    schema.pointer_mut(pointer).unwrap_or_else(|| panic!("the schema has no {pointer}"))
}

fn titled(mut schema: Schema, title: &str, description: &str) -> Schema {
    schema.insert("title".into(), title.into());
    schema.insert("description".into(), description.into());
    schema
}

#[test]
fn the_published_schemas_are_current() {
    for (name, schema) in schemas() {
        let file = format!("journal-format/schemas/v{FORMAT}/{name}.schema.json");
        crate::testing::generated::assert_current(&file, &to_pretty_json(&schema));
    }
}

#[test]
fn every_machine_has_a_schema() {
    let names: Vec<String> = schemas().into_iter().map(|(name, _)| name).collect();
    for kind in crate::api::MACHINES.machines() {
        assert!(names.contains(&format!("{kind}-events")), "list the {kind} machine in schemas()");
    }
}
