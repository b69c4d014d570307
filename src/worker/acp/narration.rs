//! The protocol's messages, and the client's notes, as steps.

use agent_client_protocol_schema::v1::ToolCallUpdate;
use serde::Deserialize;
use serde_json::Value;

use super::Note;
use super::permissions::{self, ToolCall};
use crate::worker::story::{Call, Narrator, Outcome, StoryStep, changed_lines, text_of};

pub fn narrate(line: &Value, narrator: &mut Narrator) -> bool {
    if line["jsonrpc"] == "2.0" {
        match line["method"].as_str() {
            Some("session/update") => update(&line["params"]["update"], narrator),
            Some("session/request_permission") => call(&line["params"]["toolCall"], narrator),
            _ => narrator.end_speech(),
        }
        return true;
    }
    let Ok(note) = Note::deserialize(line) else { return false };
    match note {
        Note::Began { agent, model, .. } => narrator.add(StoryStep::Began { agent, model }),
        Note::Denied { call, what } => narrator.deny(&call, Some(what)),
        Note::Printed { text } => narrator.set_aside(&text),
        Note::Spent { total, unknown, ends_turn: true, .. } => {
            let cost_usd = (!unknown.cost).then(|| total.microusd.dollars());
            narrator.add(StoryStep::Usage { tokens: total.tokens, cost_usd });
        }
        Note::Spent { .. } => {}
        Note::Reported { .. } => drop(narrator.take_aside()),
        Note::OverBudget => {
            narrator.take_aside();
            narrator.fail("it has spent all that it may");
        }
        // An error in the protocol says more than what was printed around it.
        Note::Failed { code, message } => {
            let output = narrator.take_aside().filter(|_| code.is_none());
            narrator.add(StoryStep::Failed { text: message, output });
        }
    }
    true
}

fn update(update: &Value, narrator: &mut Narrator) {
    match text_of(&update["sessionUpdate"]) {
        "agent_message_chunk" => narrator.go_on_saying(text_of(&update["content"]["text"]), false),
        "agent_thought_chunk" => narrator.go_on_saying(text_of(&update["content"]["text"]), true),
        "tool_call" | "tool_call_update" => call(update, narrator),
        _ => {}
    }
}

/// Any update may be the first to be seen of its call, and may say no more than what has changed.
fn call(update: &Value, narrator: &mut Narrator) {
    let Ok(typed) = ToolCallUpdate::deserialize(update) else { return };
    let (id, mut tool) = (&*typed.tool_call_id.0, ToolCall::default());
    tool.update(&typed);
    let parts = || update["content"].as_array().into_iter().flatten();
    let lines = permissions::diffs(&typed.fields)
        .map(|diff| changed_lines(diff.old_text.as_deref().unwrap_or_default(), &diff.new_text));
    let lines = lines.reduce(|sum, more| (sum.0 + more.0, sum.1 + more.1));
    let subject = tool.subject().to_owned();
    let is_over = permissions::is_over(&typed);
    match (narrator.open_call(id), tool.kind()) {
        (Some(Call::Edit { lines: known, .. }), _) if is_over => *known = lines.or(*known),
        (Some(_), _) if is_over || subject.is_empty() || typed.fields.kind.is_none() => {}
        (_, "execute") => narrator.begin(id, Call::Run(subject)),
        (_, "read") => narrator.begin(id, Call::Read(subject)),
        (_, "edit" | "delete") => narrator.begin(id, Call::Edit { path: subject, lines }),
        _ => narrator.begin(id, Call::Other(tool.to_string())),
    }
    if is_over {
        let output: Vec<&str> = parts().map(|part| text_of(&part["content"]["text"])).collect();
        let exit_code = ["/exit_code", "/exitCode", "/metadata/exit"]
            .iter()
            .find_map(|place| update["rawOutput"].pointer(place)?.as_i64());
        let failed = update["status"] == "failed";
        narrator.end(id, Outcome { failed, exit_code, output: &output.join("\n") });
    }
}
