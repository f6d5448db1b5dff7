//! Opens the listeners, keeps their secrets current, and closes them.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context as _;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use tagwarden_daemon::{Handle, Misconfigured, Preparation};
use tagwarden_monitor::Monitor;
use tagwarden_site::Site;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tracing::{info, warn};

use super::access::{Access, role_for};
use super::connection::Connections;
use super::socket::Socket;
use super::{Context, control, instruct_browsers, is_open, limits, outbox, recording, router};

pub struct Server {
    listen: Option<SocketAddr>,
    listener: Option<Arc<TcpListener>>,
    access: watch::Sender<Access>,
    socket: Option<Socket>,
    connections: Connections,
}

impl Server {
    /// Takes the addresses, so that a clash is found before any reader is touched.
    pub async fn bind(site: &Site) -> anyhow::Result<Self> {
        let access = watch::Sender::new(Access::load(&site.api).map_err(Misconfigured)?);
        let mut listener = None;
        if let Some(address) = site.api.listen {
            let bound = TcpListener::bind(address)
                .await
                .with_context(|| format!("cannot listen on {address} (api.listen)"))?;
            listener = Some(Arc::new(bound));
        }
        let socket = Socket::bind(&site.source.path).inspect_err(|error| {
            warn!(
                cause = format!("{error:#}"),
                remedy = "set TAGWARDEN_RUNTIME_DIR to a private folder with a short path",
                "`status`, `tail` and `where` cannot reach this daemon"
            );
        });
        Ok(Self {
            listen: site.api.listen,
            listener,
            access,
            socket: socket.ok(),
            connections: Connections::default(),
        })
    }

    /// The address of the status page.
    pub fn page(&self) -> Option<String> {
        let listener = self.listener.as_ref()?;
        let scheme = if self.access.borrow().tls.is_some() {
            "https"
        } else {
            "http"
        };
        Some(format!("{scheme}://{}/", listener.local_addr().ok()?))
    }

    pub fn serve(&self, daemon: Handle, monitor: Monitor) {
        let context = Context {
            daemon,
            monitor,
            closing: self.connections.closing.clone(),
        };
        let router_with = |extra| {
            router(extra)
                .layer(axum::extract::DefaultBodyLimit::disable())
                .layer(from_fn(limits::receive_body))
                .with_state(context.clone())
        };
        if let Some(socket) = &self.socket {
            let listener = Arc::clone(&socket.listener);
            let accept = move || {
                let listener = Arc::clone(&listener);
                async move { Ok((listener.accept().await?.0, None)) }
            };
            let router = router_with(
                recording::routes()
                    .merge(control::routes())
                    .merge(outbox::routes()),
            );
            tokio::spawn(self.connections.clone().serve(accept, router));
        }
        if let Some(listener) = self.listener.clone() {
            self.serve_tcp(
                listener,
                self.access.subscribe(),
                router_with(Router::new()),
            );
        }
    }

    /// Reads the token and the certificate again at each reload.
    pub fn share_in_reloads(&self) -> Preparation {
        let (bound, access) = (self.listen, self.access.clone());
        Box::new(move |site| {
            // The secrets of another address may be too weak for this one, or absent.
            let renewed = Some(Access::load(&site.api)?).filter(|_| site.api.listen == bound);
            let access = access.clone();
            Ok(Box::new(move || {
                renewed
                    .into_iter()
                    .for_each(|it| access.send_modify(|old| old.renew(it)));
            }))
        })
    }

    /// Reads the secrets that `[api]` names, and says what is wrong with them.
    pub fn verify(site: &Site) -> anyhow::Result<()> {
        Access::load(&site.api).map(drop)
    }

    fn serve_tcp(
        &self,
        listener: Arc<TcpListener>,
        access: watch::Receiver<Access>,
        router: Router,
    ) {
        let router = router
            .layer(from_fn_with_state(access.clone(), guard))
            .layer(map_response(instruct_browsers));
        let accept = move || {
            let (listener, access) = (Arc::clone(&listener), access.clone());
            async move {
                let (stream, _) = listener.accept().await?;
                let _ = stream.set_nodelay(true);
                Ok((stream, access.borrow().tls.clone()))
            }
        };
        tokio::spawn(self.connections.clone().serve(accept, router));
        info!(url = self.page(), "serving the status page");
    }

    pub async fn close(self) {
        self.connections.close().await;
    }
}

async fn guard(
    State(access): State<watch::Receiver<Access>>,
    mut request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    let needed = (!is_open(path)).then(|| role_for(request.method(), path));
    let checked = access.borrow().check(request.headers(), needed);
    let failure = match checked {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            return next.run(request).await;
        }
        Err(failure) => failure,
    };
    warn!(cause = failure.message, "refused an HTTP request");
    let mut response = match request.uri().path().starts_with("/epcis/") {
        true => super::epcis::Problem(failure).into_response(),
        false => failure.into_response(),
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        // SOAP clients send a password only when asked. A browser would open a prompt of its own.
        let is_soap = request.uri().path().starts_with("/services/");
        let scheme = if is_soap {
            "Basic realm=\"tagwarden\""
        } else {
            "Bearer"
        };
        let headers = response.headers_mut();
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static(scheme));
    }
    response
}
