//! The status page. Its files are built in, and it may load nothing from anywhere else.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use super::Context;

pub const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; \
    style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: &[(&str, &str, &str)] = &[
    ("/", HTML, include_str!("index.html")),
    ("/page/icon.svg", "image/svg+xml", include_str!("icon.svg")),
    ("/page/style.css", "text/css", include_str!("style.css")),
    ("/page/detections.js", SCRIPT, include_str!("detections.js")),
    ("/page/dom.js", SCRIPT, include_str!("dom.js")),
    ("/page/graph.js", SCRIPT, include_str!("graph.js")),
    ("/page/main.js", SCRIPT, include_str!("main.js")),
    ("/page/status.js", SCRIPT, include_str!("status.js")),
    ("/page/tag.js", SCRIPT, include_str!("tag.js")),
];

pub fn routes() -> Router<Context> {
    FILES
        .iter()
        .fold(Router::new(), |router, &(path, kind, text)| {
            router.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)))
        })
}

pub fn serves(path: &str) -> bool {
    FILES.iter().any(|&(known, ..)| known == path)
}
