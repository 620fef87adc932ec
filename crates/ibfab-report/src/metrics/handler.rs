//! Answers one HTTP request.

use std::io::Write;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{ACCEPT_ENCODING, ALLOW, CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, VARY};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};
use prometheus_client::encoding::prometheus_text;
use tokio::sync::Semaphore;

use super::Page;

/// The most pages that are built at once. Further scrapes wait.
const MAX_CONCURRENT_PAGES: usize = 2;

/// Which metrics a scrape asks for, with `/metrics?set=lean` or `/metrics?set=full`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Set {
    /// All that there are.
    #[default]
    Full,
    /// Enough for alerts. It grows with the trouble in a fabric, and not with its size.
    Lean,
}

pub(super) struct Handler {
    make: Box<dyn Fn(Set) -> Option<Page> + Send + Sync>,
    permits: Arc<Semaphore>,
}

impl Handler {
    pub(super) fn new(make: impl Fn(Set) -> Option<Page> + Send + Sync + 'static) -> Self {
        Self { make: Box::new(make), permits: Arc::new(Semaphore::new(MAX_CONCURRENT_PAGES)) }
    }

    pub(super) async fn answer(self: Arc<Self>, request: Parts) -> Response<Full<Bytes>> {
        if !matches!(request.method, Method::GET | Method::HEAD) {
            return response(StatusCode::METHOD_NOT_ALLOWED, "Use GET.\n");
        }
        if request.uri.path() != "/metrics" {
            return response(StatusCode::NOT_FOUND, "The metrics are at /metrics.\n");
        }
        let mut parameters = request.uri.query().unwrap_or_default().split('&');
        let set = match parameters.find_map(|it| it.strip_prefix("set=")) {
            None | Some("full") => Set::Full,
            Some("lean") => Set::Lean,
            Some(_) => return response(StatusCode::BAD_REQUEST, "The sets are full and lean.\n"),
        };
        let encodings = request.headers.get_all(ACCEPT_ENCODING).into_iter();
        let compresses = encodings.filter_map(|it| it.to_str().ok()).any(accepts_gzip);

        // The permit is held until the page is built, even if the client has gone.
        let permit = Arc::clone(&self.permits).acquire_owned().await;
        let body = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            encode(&(self.make)(set)?, compresses)
        });
        let Ok(Some(body)) = body.await else {
            return response(StatusCode::SERVICE_UNAVAILABLE, "There are no metrics now.\n");
        };
        let mut response = response(StatusCode::OK, body);
        if compresses {
            response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        response
    }
}

fn accepts_gzip(encodings: &str) -> bool {
    encodings.split(',').any(|encoding| {
        let (name, weight) = encoding.split_once(';').unwrap_or((encoding, ""));
        let is_refused = weight.trim().strip_prefix("q=").is_some_and(|it| it.parse() == Ok(0.0));
        name.trim().eq_ignore_ascii_case("gzip") && !is_refused
    })
}

fn encode(page: &Page, compresses: bool) -> Option<Vec<u8>> {
    if !compresses {
        return Some(page.to_string().into());
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    write!(encoder, "{page}").and_then(|()| encoder.finish()).ok()
}

fn response(status: StatusCode, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    let headers = [
        (CONTENT_TYPE, prometheus_text::CONTENT_TYPE),
        (ALLOW, "GET, HEAD"),
        (VARY, "Accept-Encoding"),
    ];
    response.headers_mut().extend(headers.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response
}
