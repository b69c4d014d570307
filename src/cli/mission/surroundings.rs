//! What the environment, and then the env file, say of the services.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::cli::context::{seconds, variable};
use crate::input::Document;
use crate::mission::live::{Door, Keys, Services};
use crate::mission::names::Domain;
use crate::{Error, Result, files, text};

const SEATS_VARIABLES: [&str; 8] = [
    "PATH",
    "HOME",
    "XDG_DATA_HOME",
    "CONTRAIL_HOME",
    "MIADI_RUN_HOME",
    "MIADI_ENV_FILE",
    "MIADI_SRC",
    "MIADI_API_URL",
];

pub fn services() -> Result<Services> {
    let file = variable("MIADI_ENV_FILE")
        .map(PathBuf::from)
        .or_else(|| Some(PathBuf::from(variable("MIADI_SRC")?).join(".env")));
    let file = file
        .map(|file| Document::read(&file))
        .transpose()?
        .flatten()
        .map(|file| file.text)
        .unwrap_or_default();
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
                variables.extend(names);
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
    }
    let home = variable("MIADI_RUN_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".miadi/missions")));
    let program = std::env::current_exe().ok().filter(|program| program.ends_with("contrail"));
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
        lag: seconds("CONTRAIL_TRACE_WAIT_SECS")?.unwrap_or(Duration::from_secs(60)),
        langfuse,
        variables,
    })
}

/// The value of the last `NAME=value` line. It is literal: nothing in it is expanded or run.
fn assigned(file: &str, name: &str) -> Option<String> {
    let value = file.split(['\n', '\r']).rev().find_map(|line| {
        let (key, value) = line.split_once('=')?;
        key.trim()
            .trim_start_matches("export ")
            .trim()
            .eq_ignore_ascii_case(name)
            .then(|| value.trim())
    })?;
    let quoted = |quote| Some(value.strip_prefix(quote)?.split_once(quote)?.0);
    let value = quoted('"').or_else(|| quoted('\'')).or_else(|| value.split(" #").next())?.trim();
    (!value.is_empty()).then(|| value.into())
}
