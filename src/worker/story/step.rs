//! One thing that an agent did, in the same terms for every agent.

use serde::Serialize;

use crate::base::text;
use crate::worker::{Usage, Usd};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum StoryStep {
    Began {
        agent: String,
        model: Option<String>,
    },
    Said {
        text: String,
    },
    Thought {
        text: String,
    },
    /// The output is the last few lines of a command that failed.
    Ran {
        command: String,
        exit_code: Option<i64>,
        failed: bool,
        output: Option<String>,
    },
    Read {
        path: String,
    },
    /// Not every agent counts the lines.
    Edited {
        path: String,
        added: Option<u64>,
        removed: Option<u64>,
    },
    /// Any other tool.
    Used {
        tool: String,
    },
    Denied {
        what: String,
    },
    /// A call that has not ended.
    Running {
        what: String,
    },
    Reported {
        text: String,
    },
    Usage {
        tokens: u64,
        cost_usd: Option<f64>,
    },
    Failed {
        text: String,
        output: Option<String>,
    },
    /// The last few lines that an agent which has not ended printed outside its protocol.
    Aside {
        output: String,
    },
    /// A line that is no agent's message, such as a check's output.
    Printed {
        text: String,
    },
}

impl StoryStep {
    /// The word that opens its line. What was only printed has none.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Began { .. } => "began",
            Self::Said { .. } => "said",
            Self::Thought { .. } => "thought",
            Self::Ran { .. } => "ran",
            Self::Read { .. } => "read",
            Self::Edited { .. } => "edited",
            Self::Used { .. } => "used",
            Self::Denied { .. } => "denied",
            Self::Running { .. } => "running",
            Self::Reported { .. } => "reported",
            Self::Usage { .. } => "spent",
            Self::Failed { .. } => "failed",
            Self::Aside { .. } => "aside",
            Self::Printed { .. } => "",
        }
    }

    pub fn is_setback(&self) -> bool {
        matches!(self, Self::Ran { failed: true, .. } | Self::Denied { .. } | Self::Failed { .. })
    }

    /// What follows the verb. It is short, and may have several lines.
    pub fn detail(&self) -> String {
        let brief = |text: &str, chars| text::clip(&text::one_line(text), chars).into_owned();
        match self {
            Self::Began { agent, model: Some(model) } => format!("{agent}, with {model}"),
            Self::Said { text } => text::clip(text, 1000).into(),
            Self::Reported { text } | Self::Failed { text, output: None } => brief(text, 500),
            Self::Failed { text, output: Some(output) } => {
                format!("{}\n{output}", brief(text, 500))
            }
            Self::Printed { text } | Self::Aside { output: text } => text.clone(),
            Self::Ran { command, exit_code, failed, output } => {
                let ending = match (exit_code, failed) {
                    (Some(code), _) => format!(" (exit {code})"),
                    (None, true) => " (failed)".into(),
                    (None, false) => String::new(),
                };
                let output = output.iter().map(|output| format!("\n{output}"));
                [brief(command, 200), ending].into_iter().chain(output).collect()
            }
            Self::Edited { path, added: Some(added), removed: Some(removed) } => {
                format!("{path} (+{added} -{removed})")
            }
            Self::Usage { tokens, cost_usd } => {
                let microusd = Usd::from_dollars(cost_usd.unwrap_or(0.0));
                Usage { tokens: *tokens, microusd }.to_string()
            }
            Self::Began { agent: text, .. }
            | Self::Thought { text }
            | Self::Read { path: text }
            | Self::Edited { path: text, .. }
            | Self::Used { tool: text }
            | Self::Denied { what: text }
            | Self::Running { what: text } => brief(text, 200),
        }
    }

    /// The verb with its padding, and the detail with its later lines indented to match.
    pub fn columns(&self) -> (String, String) {
        const WIDTH: usize = 9;
        match self.verb() {
            "" => (String::new(), self.detail()),
            verb => (format!("{verb:WIDTH$}"), text::hanging(&self.detail(), &" ".repeat(WIDTH))),
        }
    }

    pub(super) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let (first, second) = match self {
            Self::Began { agent: text, model: more }
            | Self::Failed { text, output: more }
            | Self::Ran { command: text, output: more, .. } => (Some(text), more.as_mut()),
            Self::Said { text }
            | Self::Thought { text }
            | Self::Read { path: text }
            | Self::Edited { path: text, .. }
            | Self::Used { tool: text }
            | Self::Denied { what: text }
            | Self::Running { what: text }
            | Self::Reported { text }
            | Self::Aside { output: text }
            | Self::Printed { text } => (Some(text), None),
            Self::Usage { .. } => (None, None),
        };
        first.into_iter().chain(second)
    }
}

impl std::fmt::Display for StoryStep {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (verb, detail) = self.columns();
        write!(f, "{verb}{detail}")
    }
}
