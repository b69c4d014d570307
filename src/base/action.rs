//! What a person can do, as data. Each machine lists its verbs, and offers those that its state
//! allows. A front end shows an offer as a button, a command or a tool.

use std::collections::BTreeMap;

use super::{credential, text};
use crate::{Error, ErrorKind, Result};

/// One kind of action.
#[derive(Debug)]
pub struct Verb {
    pub name: &'static str,
    /// The command's words, between `contrail` and what it acts on; and those that follow its arguments.
    pub command: (&'static str, &'static str),
    /// What a button calls it, before it is unfolded and when it acts.
    pub labels: [&'static str; 2],
    /// What the verb does. A button whose verb has none acts at once.
    pub effect: &'static str,
    pub fields: &'static [Field],
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The name of its flag, without the dashes.
    pub name: &'static str,
    pub label: &'static str,
    pub shape: Shape,
    pub is_required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// What the action is about, such as a node. A command takes it as an argument, and not as a flag.
    Subject,
    Subjects,
    Line,
    Text,
    Number,
    Switch,
}

impl Field {
    pub const fn needed(name: &'static str, shape: Shape, label: &'static str) -> Self {
        Self { name, label, shape, is_required: true }
    }

    pub const fn optional(name: &'static str, shape: Shape, label: &'static str) -> Self {
        Self { name, label, shape, is_required: false }
    }

    pub fn is_subject(&self) -> bool {
        matches!(self.shape, Shape::Subject | Shape::Subjects)
    }
}

/// An action that a state allows now.
#[derive(Clone, Debug)]
pub struct Offer {
    pub verb: &'static Verb,
    pub labels: [&'static str; 2],
    /// The fields that the offer fills in itself.
    pub given: Vec<(&'static str, String)>,
    /// The fields that it asks a person for.
    pub asks: Vec<Ask>,
    /// How things stood. A form that was made from another standing does nothing, so it is safe to send twice.
    pub standing: String,
}

#[derive(Clone, Debug)]
pub struct Ask {
    pub field: Field,
    /// The field's value now, or the values to choose from.
    pub values: Vec<String>,
    pub is_choice: bool,
    /// What stands for the field in a command.
    pub placeholder: &'static str,
}

impl Verb {
    /// An offer that asks for every field but the subject.
    pub fn offer(&'static self, subject: Option<&str>, standing: impl ToString) -> Offer {
        let (subjects, asked): (Vec<Field>, _) = self.fields.iter().partition(|it| it.is_subject());
        Offer {
            verb: self,
            labels: self.labels,
            given: subjects
                .iter()
                .zip(subject)
                .map(|(field, it)| (field.name, it.into()))
                .collect(),
            asks: asked
                .into_iter()
                .map(|field| Ask {
                    field,
                    values: Vec::new(),
                    is_choice: false,
                    placeholder: "TEXT",
                })
                .collect(),
            standing: standing.to_string(),
        }
    }
}

impl Offer {
    /// Asks only for the fields that `is_wanted` picks by name.
    pub fn asking_only(mut self, is_wanted: impl Fn(&str) -> bool) -> Self {
        self.asks.retain(|ask| is_wanted(ask.field.name));
        self
    }

    pub fn with_choices(self, name: &str, values: Vec<String>) -> Self {
        self.with_ask(name, |ask| {
            (ask.values, ask.is_choice, ask.placeholder) = (values, true, "OPTION")
        })
    }

    pub fn with_ask(mut self, name: &str, change: impl FnOnce(&mut Ask)) -> Self {
        self.asks.iter_mut().find(|ask| ask.field.name == name).map(change);
        self
    }

    /// The command that takes it up on `target`, with a word in capitals for what has to be filled in.
    pub fn command(&self, target: &str) -> String {
        let (Verb { command: (before, after), fields, .. }, mut words) = (self.verb, Vec::new());
        for field in *fields {
            let given = self.given.iter().find(|(name, _)| *name == field.name);
            let asked =
                self.asks.iter().find(|ask| ask.field.name == field.name && ask.field.is_required);
            let value = match (given, asked.map(|ask| &ask.values[..])) {
                (Some((_, value)), _) | (None, Some([value])) => text::shell_word(value),
                (None, Some(_)) => asked.map_or("", |ask| ask.placeholder).into(),
                (None, None) => continue,
            };
            words.push(if field.is_subject() {
                value
            } else {
                format!("--{} {value}", field.name)
            });
        }
        let words =
            ["contrail", before, target].into_iter().chain(words.iter().map(String::as_str));
        Vec::from_iter(words.chain([*after]).filter(|word| !word.is_empty())).join(" ")
    }
}

/// The values that a person has given for a verb's fields.
#[derive(Clone, Debug, Default)]
pub struct Form(BTreeMap<String, Vec<String>>);

impl Form {
    /// A blank value counts as none.
    pub fn add(&mut self, name: &str, value: &str) {
        if !value.trim().is_empty() {
            self.0.entry(name.into()).or_default().push(text::unix_lines(value));
        }
    }

    /// Adds to the refusal of a credential which field has it.
    pub fn locate_credential(&self, error: Error) -> Error {
        let has_it = |values: &[String]| values.iter().any(|it| credential::refuse(it).is_err());
        let mut fields = self.0.iter().take_while(|_| error.kind() == ErrorKind::Credential);
        match fields.find(|(_, values)| has_it(values)) {
            Some((name, _)) => error.at_field(name),
            None => error,
        }
    }

    pub fn all(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.all(name).first().cloned()
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)?.into_iter().next()
    }

    pub fn need(&self, name: &'static str) -> Result<String> {
        self.get(name)
            .ok_or_else(|| Error::input("this is blank").at_field(name).hint("fill it in"))
    }

    pub fn number<T: std::str::FromStr + PartialOrd + Default>(
        &self,
        name: &'static str,
    ) -> Result<Option<T>> {
        let read = |value: String| {
            let number = value.trim().parse().ok().filter(|number| *number >= T::default());
            number.ok_or_else(|| {
                Error::input(format!("{:?} is not a number that fits here", text::clip(&value, 40)))
                    .at_field(name)
                    .hint("give one such as 25")
            })
        };
        self.get(name).map(read).transpose()
    }
}

pub fn unknown(verb: &str) -> Error {
    Error::not_found(format!("there is no action {:?}", text::clip(verb, 40)))
        .hint("start from the inbox")
}
