//! Serves the files that agents wrote. They run with no origin, no forms and no network.

use std::path::PathBuf;

use super::message::Reply;
use super::routes::Visit;
use crate::base::error::IoContext;
use crate::base::limits;
use crate::{Digest, Result};

const POLICY: &str = "sandbox allow-scripts; default-src 'none'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; \
    style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; media-src 'self' data:; font-src 'self' data:; \
    form-action 'none'; base-uri 'none'; frame-ancestors 'self'";

pub fn serve(visit: &Visit<'_>, flight: &str, path: &[&str]) -> Result<Reply> {
    let handle = visit.flight(flight)?;
    let Some(file) = handle.artifact(&path.iter().collect::<PathBuf>()) else {
        return Ok(Reply::text(404, "There is no such artifact."));
    };
    let digest = visit.request.query("digest");
    let source =
        digest.and_then(|it| handle.kept_artifact(it.parse().ok()?)).unwrap_or(file.clone());
    let size = source.metadata().doing("read", &source)?.len();
    limits::check_size("the artifact", size as usize, limits::GRAPH_BYTES)?;
    let bytes = std::fs::read(&source).doing("read", &source)?;
    // A gate's form names a digest, and its frame must show those very bytes.
    if digest.is_some_and(|digest| digest != Digest::of(&bytes).to_string()) {
        return Ok(Reply::text(409, "The artifact has changed since this was shown."));
    }
    let content_type =
        match file.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "html" | "htm" => "text/html; charset=utf-8",
            "css" => "text/css",
            "js" | "mjs" => "text/javascript",
            "svg" => "image/svg+xml",
            "png" => "image/png",
            "jpg" | "jpeg" => "image/jpeg",
            "gif" => "image/gif",
            "webp" => "image/webp",
            _ => "text/plain; charset=utf-8",
        };
    Ok(Reply { policy: POLICY, ..Reply::of(content_type, bytes) })
}
