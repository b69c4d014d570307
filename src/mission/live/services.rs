//! Where missions are kept, and the outside services that are set up.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::mission::names::Domain;

pub struct Services {
    /// Holds a folder for each mission.
    pub home: PathBuf,
    /// How a seat calls `contrail mission`, as shell words.
    pub program: String,
    /// The variables that a seat needs from the launching environment.
    pub variables: Vec<String>,
    /// A domain that is not here uses the embedded provider.
    pub langfuse: BTreeMap<Domain, Keys>,
    pub door: Option<Door>,
    /// For one request.
    pub timeout: Duration,
    /// How long Langfuse may take to make a write readable.
    pub lag: Duration,
    /// How much longer a server without v2 reads may take.
    pub further_lag: Duration,
}

pub struct Keys {
    pub base_url: String,
    pub public: Secret,
    pub secret: Secret,
}

pub struct Door {
    pub url: String,
    pub token: Option<Secret>,
}

/// A key or a token, which can be neither printed nor serialized.
pub struct Secret(pub(super) String);

impl From<String> for Secret {
    fn from(value: String) -> Self {
        Self(value)
    }
}

impl Services {
    /// `text` with every key taken out.
    pub(super) fn scrub(&self, text: &str) -> String {
        /// A shorter key would match ordinary words.
        const LEAST_BYTES: usize = 8;
        let keys = self.langfuse.values().flat_map(|keys| [&keys.public, &keys.secret]);
        let all = keys.chain(self.door.iter().flat_map(|door| &door.token));
        all.filter(|key| key.0.len() >= LEAST_BYTES)
            .fold(text.into(), |text, key| text.replace(&key.0, "[redacted: key]"))
    }
}
