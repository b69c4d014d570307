//! What the environment, and then the env file, say of the services.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::base::{limits, text};
use crate::cli::context::{seconds, variable};
use crate::mission::live::{Door, Keys, Services};
use crate::mission::names::Domain;
use crate::system::input::Document;
use crate::system::{files, input};
use crate::{Error, Result};

const SEATS_VARIABLES: [&str; 10] = [
    "PATH",
    "HOME",
    "XDG_DATA_HOME",
    "CONTRAIL_HOME",
    "MIADI_RUN_HOME",
    "MIADI_ENV_FILE",
    "MIADI_SRC",
    "MIADI_API_URL",
    "CONTRAIL_HTTP_TIMEOUT_SECS",
    "CONTRAIL_TRACE_WAIT_SECS",
];

pub fn services() -> Result<Services> {
    let file = env_file()?;
    let setting = |name: &str| {
        variable(name).map(|value| value.trim().into()).or_else(|| assigned(&file, name))
    };

    let (mut langfuse, mut variables) =
        (BTreeMap::new(), SEATS_VARIABLES.map(String::from).to_vec());
    for domain in Domain::ALL {
        let names = ["PUBLIC_KEY", "SECRET_KEY", "BASE_URL"]
            .map(|it| format!("{}_LANGFUSE_{it}", domain.name().to_uppercase()));
        match names.each_ref().map(|name| setting(name)) {
            [Some(public), Some(secret), url] => {
                let base_url = url.unwrap_or_else(|| "https://cloud.langfuse.com".into());
                langfuse.insert(
                    domain,
                    Keys { base_url, public: public.into(), secret: secret.into() },
                );
            }
            [None, None, _] => {}
            _ => {
                return Err(Error::input(format!(
                    "only one of {} and {} is set",
                    names[0], names[1]
                ))
                .hint("set both to use Langfuse, or neither to use the journal"));
            }
        }
        // Unset variables are named too, so that a running tmux server lends the seat none of its own.
        variables.extend(names);
    }
    let home = variable("MIADI_RUN_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".miadi/missions")));
    let program = std::env::current_exe().ok().filter(|program| program.ends_with("contrail"));
    let lag = seconds("CONTRAIL_TRACE_WAIT_SECS")?;
    Ok(Services {
        home: files::resolve(
            &home.ok_or_else(|| {
                Error::input("there is no home folder").hint("set MIADI_RUN_HOME")
            })?,
        )?,
        program: format!(
            "{} mission",
            program.map_or("contrail".into(), |program| text::shell_word(program.display()))
        ),
        door: variable("MIADI_API_URL")
            .map(|url| Door { url, token: setting("MIADI_API_TOKEN_WRITER").map(Into::into) }),
        timeout: seconds("CONTRAIL_HTTP_TIMEOUT_SECS")?.unwrap_or(Duration::from_secs(15)),
        lag: lag.unwrap_or(Duration::from_mins(1)),
        further_lag: if lag.is_some() { Duration::ZERO } else { Duration::from_mins(14) },
        langfuse,
        variables,
    })
}

/// A file that is named has to exist, or a typo would quietly swap Langfuse for the journal.
fn env_file() -> Result<String> {
    if let Some(file) = variable("MIADI_ENV_FILE") {
        let text = input::read_text(file.as_ref(), limits::DOCUMENT_BYTES);
        return text.map_err(|error| error.within("MIADI_ENV_FILE"));
    }
    let Some(folder) = variable("MIADI_SRC") else { return Ok(String::new()) };
    Ok(Document::read(&PathBuf::from(folder).join(".env"))?.map(|it| it.text).unwrap_or_default())
}

/// The value of the last `NAME=value` line. It is literal: nothing in it is expanded or run.
fn assigned(file: &str, name: &str) -> Option<String> {
    let value = file.split(['\n', '\r']).rev().find_map(|line| {
        let (key, value) = line.split_once('=')?;
        let mut words = key.split_whitespace().skip_while(|word| *word == "export");
        (words.next()?.eq_ignore_ascii_case(name) && words.next().is_none()).then_some(value)
    })?;
    let quoted = |quote| Some(value.trim().strip_prefix(quote)?.split_once(quote)?.0);
    let bare = || value.split(" #").next()?.split("\t#").next();
    let value = quoted('"').or_else(|| quoted('\'')).or_else(bare)?.trim();
    (!value.is_empty()).then(|| value.into())
}
