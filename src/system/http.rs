//! The client for every request that leaves the process, and the spelling of URLs.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// The bundled roots, and the system's, among which a company's network has its own.
static ROOTS: LazyLock<RootCerts> = LazyLock::new(|| {
    let system = rustls_native_certs::load_native_certs().certs;
    let all = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().chain(&system);
    all.map(|root| Certificate::from_der(root).to_owned()).into()
});

/// A client that gives up on a request, from its first byte to its last, after `timeout`.
///
/// It follows no redirect, and leaves every status for its caller to judge.
pub fn agent(timeout: Duration) -> ureq::Agent {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    let tls = tls.root_certs(ROOTS.clone()).build();
    let config = ureq::Agent::config_builder().timeout_global(Some(timeout)).tls_config(tls);
    config.max_redirects(0).http_status_as_error(false).build().new_agent()
}

/// Text as one segment of a path, or as a value in a query.
pub fn encoded(text: &str) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// The absolute path that has these segments.
pub fn path_of(segments: &[&str]) -> String {
    format!("/{}", segments.iter().map(|segment| encoded(segment)).collect::<Vec<_>>().join("/"))
}
