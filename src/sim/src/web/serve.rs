//! A reader's web server.

use std::convert::Infallible;

use axum::body::{Body, to_bytes};
use axum::http::{Request, Response};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tagwarden_model::Level;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::Shared;
use super::control::{self, Answer};
use crate::device::Happening;
use crate::quirk::Quirk;

const LONGEST_BODY: usize = 1 << 20;

pub async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, shared: &Shared) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        if shared.unit().quirks.has(Quirk::Outage) || stream.set_nodelay(true).is_err() {
            continue;
        }
        let (links, tls, shared) = (shared.unit().links.clone(), tls.clone(), shared.clone());
        connections.spawn(links.run_until_cancelled_owned(async move {
            match tls {
                None => converse(stream, shared).await,
                Some(tls) => match tls.accept(stream).await {
                    Ok(stream) => converse(stream, shared).await,
                    Err(error) => tracing::warn!(%error, "a client failed the simulated reader's TLS handshake"),
                },
            }
        }));
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, shared: Shared) {
    let service = hyper::service::service_fn(|request| answer(request, shared.clone()));
    // How a client leaves is its own affair.
    let _ = (http1::Builder::new().serve_connection(TokioIo::new(stream), service)).await;
}

async fn answer(request: Request<Incoming>, shared: Shared) -> Result<Response<Body>, Infallible> {
    let (head, body) = request.into_parts();
    let body = to_bytes(Body::new(body), LONGEST_BODY).await;
    let body = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
    let mut unit = shared.unit();
    let before = unit.settings.outputs.clone();
    let answer = control::answer(&mut unit, &head, &body);
    for (&port, &is_on) in &unit.settings.outputs {
        if is_on != before.get(&port).is_some_and(|was_on| *was_on) {
            let level = if is_on { Level::High } else { Level::Low };
            shared.tell(Happening::Output { port, level });
        }
    }
    Ok(match answer {
        Ok(Answer::Json(value)) => axum::Json(value).into_response(),
        Ok(Answer::Done) => axum::http::StatusCode::NO_CONTENT.into_response(),
        Ok(Answer::Started) => {
            shared.tell(Happening::Connected);
            axum::http::StatusCode::NO_CONTENT.into_response()
        }
        Ok(Answer::Stream) => {
            let (buffer, mut lines) = unit.open_stream();
            let lines = stream::iter(buffer).chain(stream::poll_fn(move |it| lines.poll_recv(it)));
            Response::new(Body::from_stream(lines.map(Ok::<_, Infallible>)))
        }
        Err((status, message)) => {
            (status, axum::Json(serde_json::json!({"message": message}))).into_response()
        }
    })
}
