//! Turns a tool's arguments into a command line. Text never passes through a shell, or for an option.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::tools::{Param, Shape, Slot, Tool, WORKSPACE};
use crate::base::text;
use crate::system::process;

/// A last resort. The longest call runs the checks of a leg, which have timeouts of their own.
const CALL_LIMIT: Duration = Duration::from_secs(24 * 3600);

impl Tool {
    pub fn params(&self) -> impl Iterator<Item = &Param> {
        self.params.iter().chain([&WORKSPACE])
    }

    pub(super) fn schema(&self) -> Map<String, Value> {
        let described = |param: &Param| {
            let mut schema = match param.shape {
                Shape::Text => json!({"type": "string"}),
                Shape::Number => {
                    json!({"type": if param.name.ends_with("usd") { "number" } else { "integer" }})
                }
                Shape::Switch => json!({"type": "boolean"}),
                Shape::List => json!({"type": "array", "items": {"type": "string"}}),
                Shape::Object => json!({"type": "object"}),
                Shape::OneOf(words) => json!({"type": "string", "enum": words}),
            };
            schema["description"] = json!(param.about);
            (param.key(), schema)
        };
        let required: Vec<_> =
            self.params().filter(|param| param.is_required).map(Param::key).collect();
        let members = [
            ("type", json!("object")),
            ("properties", Value::Object(self.params().map(described).collect())),
            ("required", json!(required)),
            ("additionalProperties", json!(false)),
        ];
        members.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// What the command printed, its result first; or why it was refused.
    pub(super) async fn call(
        &self,
        program: &Path,
        arguments: &Map<String, Value>,
        agent: &str,
    ) -> Result<Vec<String>, String> {
        let (command, input) = self.command(program, arguments, agent)?;
        let failed = |cause: io::Error| match cause.kind() {
            ErrorKind::TimedOut => {
                "the command was stopped after a day; look at what it recorded before you try again"
                    .to_owned()
            }
            _ => format!("cannot run the command: {cause}; check that the workspace exists"),
        };
        let output = process::run_async(command, input.into(), CALL_LIMIT).await.map_err(failed)?;
        let texts = [&output.stdout, &output.stderr]
            .map(|bytes| String::from_utf8_lossy(bytes).trim_end().to_owned());
        let texts: Vec<String> = texts.into_iter().filter(|text| !text.is_empty()).collect();
        // Exit 8 is a mission's "recorded, but not yet sent", and must not invite a second try.
        if matches!(output.status.code(), Some(0 | 8)) { Ok(texts) } else { Err(texts.join("\n")) }
    }

    pub(super) fn check_names(&self, arguments: &Map<String, Value>) -> Result<(), String> {
        if let Some(unknown) =
            arguments.keys().find(|key| self.params().all(|param| param.key() != **key))
        {
            return Err(format!(
                "there is no argument {unknown:?}; they are {}",
                text::quoted_list(self.params().map(Param::key))
            ));
        }
        Ok(())
    }

    fn command(
        &self,
        program: &Path,
        arguments: &Map<String, Value>,
        agent: &str,
    ) -> Result<(Command, String), String> {
        self.check_names(arguments)?;
        let mut command = Command::new(program);
        command.args(self.words);
        let (mut positionals, mut input) = (Vec::new(), String::new());
        for param in self.params() {
            for value in param.values(arguments.get(&param.key()))? {
                match (param.slot, param.shape) {
                    (Slot::Verb, _) => _ = command.arg(value),
                    (Slot::Flag(flag), Shape::Switch) => {
                        _ = command.args((value == "true").then_some(flag))
                    }
                    (Slot::Flag(flag), _) => _ = command.arg(format!("{flag}={value}")),
                    (Slot::Input(flag), _) => {
                        (input, _) = (value, command.arg(format!("{flag}=-")))
                    }
                    (Slot::Positional, _) => positionals.push(value),
                    (Slot::Folder, _) if value.is_empty() => {}
                    (Slot::Folder, _) => _ = command.current_dir(value),
                    (Slot::Person(flag), _) => {
                        command.args([
                            format!("{flag}={value}"),
                            format!("--relayed-by={}", text::one_line(agent)),
                        ]);
                    }
                }
            }
        }
        command.args(self.has_json.then_some("--json")).arg("--").args(positionals);
        Ok((command, input))
    }
}

impl Param {
    /// What the field is called in JSON.
    pub(super) fn key(&self) -> String {
        self.name.replace('-', "_")
    }

    pub(super) fn values(&self, given: Option<&Value>) -> Result<Vec<String>, String> {
        let unfit =
            || format!("{:?} is missing, or is not what the tool's schema asks for", self.name);
        match (given.filter(|value| !value.is_null()), self.shape) {
            (None, _) if !self.is_required => Ok(Vec::new()),
            (Some(Value::String(word)), Shape::OneOf(words)) if words.contains(&word.as_str()) => {
                Ok(vec![word.clone()])
            }
            (
                Some(Value::String(text)),
                Shape::Text | Shape::List | Shape::Object | Shape::Number,
            ) => Ok(vec![text.clone()]),
            (Some(Value::Array(items)), Shape::List) => {
                items.iter().map(|it| it.as_str().map(String::from).ok_or_else(unfit)).collect()
            }
            (Some(value @ Value::Number(_)), Shape::Number)
            | (Some(value @ Value::Bool(_)), Shape::Switch)
            | (Some(value @ Value::Object(_)), Shape::Object) => Ok(vec![value.to_string()]),
            _ => Err(unfit()),
        }
    }
}
