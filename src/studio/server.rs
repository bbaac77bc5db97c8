//! HTTP on loopback. Every address starts with a random token, and every request must name this
//! server as its host and come from its own page.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::running::RequestHandle;
use super::{Studio, Workspace};
use crate::base::limits::{Interrupt, JOB_STACK_BYTES};
use crate::report::html::{ARROW_HEAD, MODULES, STYLE};

const MOST_REQUEST_BYTES: usize = 64 << 20;
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'";

macro_rules! embedded {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embedded![
    "studio.css",
    "studio/api.js",
    "studio/backdrop.js",
    "studio/canvas.js",
    "studio/checks.js",
    "studio/completion.js",
    "studio/editor.js",
    "studio/fields.js",
    "studio/figures.js",
    "studio/forms.js",
    "studio/game.js",
    "studio/gestures.js",
    "studio/history.js",
    "studio/inspector.js",
    "studio/jobs.js",
    "studio/message.js",
    "studio/names.js",
    "studio/product.js",
    "studio/results.js",
    "studio/run_joining.js",
    "studio/runs.js",
    "studio/session.js",
    "studio/step_form.js",
    "studio/store.js",
    "studio/studio.js",
    "studio/texts.js",
    "studio/toolbar.js",
    "studio/why.js"
];

struct Server {
    studio: Studio,
    token: String,
    port: u16,
}

/// Stops the work on a request when its page has gone.
struct CancelOnDrop(Interrupt);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}

fn respond(status: StatusCode, kind: &str, body: String) -> Response {
    let headers = [
        (header::CONTENT_TYPE, format!("{kind}; charset=utf-8")),
        (header::CONTENT_SECURITY_POLICY, POLICY.to_owned()),
        (header::REFERRER_POLICY, "same-origin".to_owned()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
        (header::CACHE_CONTROL, "no-store".to_owned()),
    ];
    (status, headers, body).into_response()
}

fn refuse(status: StatusCode, why: &str) -> Response {
    respond(status, "application/json", json!({ "error": why }).to_string())
}

fn file(name: &str) -> Response {
    let script =
        FILES.iter().chain(&MODULES).find_map(|&(file, text)| (file == name).then_some(text));
    match (name, script) {
        ("", _) => respond(
            StatusCode::OK,
            "text/html",
            include_str!("../../web/studio.html").replace("<!-- arrow head -->", ARROW_HEAD),
        ),
        ("report.css", _) => respond(StatusCode::OK, "text/css", STYLE.to_owned()),
        (_, Some(text)) if name.ends_with(".css") => {
            respond(StatusCode::OK, "text/css", text.to_owned())
        }
        (_, Some(text)) => respond(StatusCode::OK, "text/javascript", text.to_owned()),
        (_, None) => refuse(StatusCode::NOT_FOUND, "there is no such page"),
    }
}

impl Server {
    /// Checking `Origin` stops cross-site requests, and checking `Host` stops DNS rebinding.
    fn is_same_origin(&self, headers: &HeaderMap) -> bool {
        let is_this_server = |host: &&str| {
            ["127.0.0.1", "localhost"].iter().any(|name| *host == format!("{name}:{}", self.port))
        };
        let host =
            headers.get(header::HOST).and_then(|value| value.to_str().ok()).filter(is_this_server);
        host.is_some_and(|host| {
            headers.get(header::ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"))
        })
    }

    /// The path after the token. The token is compared in constant time.
    fn after_token<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (given, rest) = path.strip_prefix('/')?.split_once('/')?;
        let difference = given.bytes().zip(self.token.bytes()).fold(0, |bits, (a, b)| bits | a ^ b);
        (given.len() == self.token.len() && difference == 0).then_some(rest)
    }

    async fn handle(self: Arc<Self>, request: Request) -> Response {
        let (head, body) = request.into_parts();
        if !self.is_same_origin(&head.headers) {
            return refuse(StatusCode::FORBIDDEN, "this request has a foreign host or origin");
        }
        let Some(name) = self.after_token(head.uri.path()).map(str::to_owned) else {
            return refuse(
                StatusCode::FORBIDDEN,
                "open the whole address that `csmv studio` printed",
            );
        };
        if head.method != Method::POST {
            return file(&name);
        }
        let Ok(bytes) = to_bytes(body, MOST_REQUEST_BYTES).await else {
            return refuse(StatusCode::PAYLOAD_TOO_LARGE, "this is too large for the studio");
        };
        let Ok(request) = serde_json::from_slice::<Value>(&bytes) else {
            return refuse(StatusCode::BAD_REQUEST, "this request is not JSON");
        };
        let running = RequestHandle::default();
        let _cancel = CancelOnDrop(running.interrupt.clone());
        let work = move || {
            self.studio
                .answer(&name, &request, &running)
                .map(|reply| reply.map(|json| json.to_string()))
        };
        match tokio::task::spawn_blocking(work).await {
            Ok(Some(Ok(reply))) => respond(StatusCode::OK, "application/json", reply),
            Ok(Some(Err(why))) => refuse(StatusCode::UNPROCESSABLE_ENTITY, &why),
            Ok(None) => refuse(StatusCode::NOT_FOUND, "there is no such question"),
            Err(_) => refuse(
                StatusCode::INTERNAL_SERVER_ERROR,
                "internal error: this is a bug in csmv; please report it with the model",
            ),
        }
    }
}

/// Serves until the process ends. `announce` is called with the address once it can be opened.
pub fn serve(path: &Path, port: u16, announce: impl FnOnce(&str)) -> Result<(), String> {
    let studio = Studio::new(Workspace::at(path)?);
    let run = || -> std::io::Result<()> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let (token, port) =
            (format!("{:032x}", rand::random::<u128>()), listener.local_addr()?.port());
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .thread_stack_size(JOB_STACK_BYTES)
            .build()?;
        announce(&format!("http://127.0.0.1:{port}/{token}/"));
        let server = Arc::new(Server { studio, token, port });
        let router =
            axum::Router::new().fallback(move |request| Arc::clone(&server).handle(request));
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
        })
    };
    run().map_err(|error| format!("cannot serve on port {port}: {error}"))
}
