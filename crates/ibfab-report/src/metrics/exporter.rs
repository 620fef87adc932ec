//! Serves scrapes with `hyper`, with a bound on what any client can take up.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::Page;
use super::handler::{Handler, Set};

/// The most connections. A further one closes the oldest, so that idle connections cannot keep a
/// scrape out.
const MAX_CLIENTS: usize = 16;
const MAX_REQUEST_BYTES: usize = 8192;
/// How long a client has to send its request, and how long to take the whole answer.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(120);

/// Answers `GET /metrics` on threads of its own, until it is dropped. It compresses the answer for
/// a client that takes gzip, and has no authentication.
#[derive(Debug)]
pub struct Exporter {
    address: SocketAddr,
    stop: Arc<Notify>,
}

impl Exporter {
    /// Listens at `address`. Each scrape calls `source`, and gets status 503 if that has no page.
    ///
    /// # Errors
    /// If the address is taken, or is not this machine's.
    pub fn bind(
        address: SocketAddr,
        source: impl Fn() -> Option<Page> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Self::bind_sets(address, move |_| source())
    }

    /// As [`bind`](Self::bind), for a source that has a page for each [`Set`].
    ///
    /// # Errors
    /// If the address is taken, or is not this machine's.
    pub fn bind_sets(
        address: SocketAddr,
        source: impl Fn(Set) -> Option<Page> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let exporter = Self { address: listener.local_addr()?, stop: Arc::default() };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            TcpListener::from_std(listener)?
        };
        runtime.spawn(accept(listener, Arc::new(Handler::new(source))));
        let stop = Arc::clone(&exporter.stop);
        thread::Builder::new()
            .name("metrics".into())
            .spawn(move || runtime.block_on(stop.notified()))?;
        Ok(exporter)
    }

    /// Where it listens. This has the real port, if port 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        self.stop.notify_one();
    }
}

async fn accept(listener: TcpListener, source: Arc<Handler>) {
    let mut clients = VecDeque::<JoinHandle<()>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        clients.retain(|client| !client.is_finished());
        if clients.len() == MAX_CLIENTS {
            clients.pop_front().inspect(|oldest| oldest.abort());
        }
        clients.push_back(tokio::spawn(serve(stream, Arc::clone(&source))));
    }
}

async fn serve(stream: TcpStream, source: Arc<Handler>) {
    let service = service_fn(|request: hyper::Request<_>| {
        let answer = Arc::clone(&source).answer(request.into_parts().0);
        async { Ok::<_, Infallible>(answer.await) }
    });
    let connection = (http1::Builder::new().keep_alive(false).half_close(true))
        .title_case_headers(true)
        .max_buf_size(MAX_REQUEST_BYTES)
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service);
    _ = tokio::time::timeout(RESPONSE_TIMEOUT, connection).await;
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use flate2::read::GzDecoder;

    use super::*;

    fn exporter() -> Exporter {
        let source = |set| {
            let mut page = Page::new();
            page.gauge("up", "Up.").sample(&[], u8::from(set == Set::Full));
            Some(page)
        };
        Exporter::bind_sets(([127, 0, 0, 1], 0).into(), source).unwrap()
    }

    fn ask(exporter: &Exporter, request: &str) -> String {
        let mut stream = TcpStream::connect(exporter.address()).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        io::read_to_string(stream).unwrap()
    }

    #[test]
    fn only_a_get_of_the_metrics_has_them() {
        let exporter = exporter();
        let cases = [
            ("GET /metrics?a=b", "200"),
            ("HEAD /metrics", "200"),
            ("GET /", "404"),
            ("PUT /metrics", "405"),
            ("?", "400"),
            ("GET /metrics?set=thin", "400"),
        ];
        for (index, (request, status)) in cases.into_iter().enumerate() {
            let answer = ask(&exporter, &format!("{request} HTTP/1.1\r\n\r\n"));
            assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{answer}");
            assert_eq!(answer.ends_with("\nup 1\n"), index == 0);
        }
    }

    #[test]
    fn a_scrape_chooses_its_set_and_its_compression() {
        let exporter = exporter();
        let request = |encodings| {
            format!("GET /metrics?set=lean HTTP/1.1\r\nAccept-Encoding: {encodings}\r\n\r\n")
        };
        assert!(ask(&exporter, &request("br, gzip;q=0")).ends_with("\nup 0\n"));

        let (mut stream, mut answer) =
            (TcpStream::connect(exporter.address()).unwrap(), Vec::new());
        stream.write_all(request("br, gzip;q=0.5").as_bytes()).unwrap();
        stream.read_to_end(&mut answer).unwrap();
        let (head, body) =
            answer.split_at(answer.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
        assert!(String::from_utf8_lossy(head).contains("Content-Encoding: gzip"));
        assert!(io::read_to_string(GzDecoder::new(body)).unwrap().ends_with("\nup 0\n"));
    }

    #[test]
    fn idle_clients_do_not_keep_a_scrape_out() {
        let exporter = exporter();
        let connect = |_| TcpStream::connect(exporter.address()).unwrap();
        let _idle: Vec<_> = (0..2 * MAX_CLIENTS).map(connect).collect();
        assert!(ask(&exporter, "GET /metrics HTTP/1.0\r\n\r\n").ends_with("\nup 1\n"));
    }
}
