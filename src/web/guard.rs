//! Who gets in: only a request with the token, made to this server's address, from one of our own pages.
//!
//! The token travels in URLs and not in a cookie, which every other port of this host would get too.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use hyper::header::{AUTHORIZATION, HOST, ORIGIN};
use hyper::{HeaderMap, Method, Uri};

use super::message::{Reply, Request};
use crate::base::text;
use crate::system::files::{self, Access};
use crate::{Error, Result};

const TOKEN_BYTES: usize = 20;

pub struct Guard {
    token_file: PathBuf,
    port: u16,
    public: Option<Origin>,
}

/// Where a tunnel makes the page appear, as a browser writes it.
#[derive(Clone)]
pub struct Origin {
    scheme: String,
    host: String,
}

/// What lets a request in. Only its digest is stored, because a sandboxed worker can read any file.
/// The digests are read for each request, so taking one away takes effect at once.
pub struct Token(String);

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        const SHAPE: &str = "give a scheme and a host alone, such as https://desk.example.ts.net";
        let uri: Uri = url.trim().to_lowercase().parse().map_err(|_| SHAPE)?;
        let (scheme, host) = uri.scheme_str().zip(uri.authority()).ok_or(SHAPE)?;
        let usual_port = match scheme {
            "http" => ":80",
            "https" => ":443",
            _ => return Err(SHAPE),
        };
        let is_bare = uri.path() == "/" && uri.query().is_none() && !host.as_str().contains('@');
        let host = host.as_str().strip_suffix(usual_port).unwrap_or(host.as_str()).to_owned();
        is_bare.then(|| Self { scheme: scheme.into(), host }).ok_or(SHAPE)
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}://{}", self.scheme, self.host)
    }
}

impl Token {
    /// Makes a token that lets its holder in from now on. With `alone`, no earlier one does.
    pub fn issue(home: &Path, alone: bool) -> Result<Self> {
        let (file, mut random) = (Self::file(home), [0; TOKEN_BYTES]);
        let _turn =
            files::lock_file(&file.with_extension("lock"), crate::system::process::LOOKUP_LIMIT)?;
        getrandom::fill(&mut random)
            .map_err(|cause| Error::failed(format!("cannot make a token: {cause}")))?;
        let token = Self(text::hex(&random));
        let earlier = if alone { Vec::new() } else { Self::digests_in(&file) };
        let lines = earlier.into_iter().chain([token.digest()]).map(|it| format!("{it}\n"));
        files::replace(&file, String::from_iter(lines).as_bytes(), Access::Private).map(|()| token)
    }

    fn file(home: &Path) -> PathBuf {
        home.join("page.tokens")
    }

    fn digests_in(file: &Path) -> Vec<blake3::Hash> {
        let lines = std::fs::read_to_string(file).unwrap_or_default();
        lines.lines().filter_map(|line| line.parse().ok()).collect()
    }

    fn digest(&self) -> blake3::Hash {
        blake3::hash(self.0.as_bytes())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// An artifact can read its own address, so that has a key which opens one flight's artifacts and nothing else.
    pub fn artifact_key(&self, flight: &str) -> String {
        artifact_key(self.digest(), flight).0
    }
}

fn artifact_key(token: blake3::Hash, flight: &str) -> Token {
    Token(blake3::keyed_hash(token.as_bytes(), flight.as_bytes()).to_hex()[..40].into())
}

impl Guard {
    pub fn new(home: &Path, port: u16, public: Option<Origin>) -> Self {
        Self { token_file: Token::file(home), port, public }
    }

    /// The server's addresses, the one on this machine first.
    pub fn origins(&self) -> impl Iterator<Item = String> {
        [format!("http://127.0.0.1:{}", self.port)]
            .into_iter()
            .chain(self.public.iter().map(Origin::to_string))
    }

    pub fn admit(&self, request: &Request, headers: &HeaderMap) -> Result<Token, Reply> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        // A foreign name that resolves to this machine must not make its pages ours.
        let host = header(HOST).unwrap_or_default();
        let is_local =
            ["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", self.port));
        if !is_local
            && self.public.as_ref().is_none_or(|public| !public.host.eq_ignore_ascii_case(host))
        {
            return Err(Reply::refusal(
                "That is not this server's address. Open the one that contrail serve prints.",
            ));
        }
        let segments = request.segments();
        let artifact = match segments[..] {
            ["artifacts", flight, key, ..] => Some((flight, key)),
            _ => None,
        };
        // A tunnel may put our own address in `Host`. A sandboxed page has no origin, and may load the files beside it.
        let is_ours = |origin: &str| {
            is_local && origin == format!("http://{host}")
                || self.public.as_ref().is_some_and(|public| origin == public.to_string())
                || artifact.is_some() && origin == "null"
        };
        if !header(ORIGIN).is_none_or(is_ours) {
            return Err(Reply::refusal("Requests from other pages are refused."));
        }
        let bearer = || header(AUTHORIZATION)?.strip_prefix("Bearer ");
        let offered =
            artifact.map(|(_, key)| key).or_else(|| request.query("token").or_else(bearer));
        // Digests compare in constant time.
        let fits = |offered: &Token| {
            let expected = |token| match artifact {
                Some((flight, _)) => artifact_key(token, flight).digest(),
                None => token,
            };
            Token::digests_in(&self.token_file)
                .into_iter()
                .any(|it| expected(it) == offered.digest())
        };
        offered.map(|it| Token(it.into())).filter(fits).ok_or_else(|| match artifact {
            None if request.method == Method::GET => Reply::asking_for_token(),
            _ => Reply::refusal(Reply::NEEDS_TOKEN),
        })
    }
}
