//! The screens. Their files are built in, and they may load nothing from anywhere else.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use super::Context;

pub const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; \
    style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

/// The route, the media type and the text of each file.
macro_rules! files {
    ($($kind:expr => $($name:literal),+;)+) => {
        &[
            ("/", HTML, include_str!("index.html")),
            ("/door/{name}", HTML, include_str!("door.html")),
            $($((concat!("/page/", $name), $kind, include_str!($name)),)+)+
        ]
    };
}

const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml" => "icon.svg";
    STYLE => "base.css", "desk.css", "door.css", "vendor/uPlot.min.css";
    SCRIPT => "api.js", "desk.js", "dom.js", "door.js", "format.js", "parts.js", "plot.js", "records.js",
        "sign-in.js", "vendor/uPlot.iife.min.js";
    SCRIPT => "views/attention.js", "views/encoders.js", "views/graph.js", "views/history.js", "views/journey.js",
        "views/load.js", "views/loads.js", "views/outputs.js", "views/overview.js", "views/readers.js",
        "views/rules.js", "views/search.js", "views/signal.js", "views/stock.js";
};

pub fn routes() -> Router<Context> {
    FILES
        .iter()
        .fold(Router::new(), |router, &(path, kind, text)| {
            router.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)))
        })
}

pub fn serves(path: &str) -> bool {
    path.starts_with("/door/") || FILES.iter().any(|&(known, ..)| known == path)
}
