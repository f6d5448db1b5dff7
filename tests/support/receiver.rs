//! The far end of an `http:` output.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

use super::eventually;

#[derive(Clone, Debug)]
pub struct Post {
    pub at: Instant,
    pub head: String,
    pub body: String,
}

impl Post {
    pub fn records(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap();
        self.body.lines().map(parse).collect()
    }

    fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let length = |line: &str| line.strip_prefix("content-length: ")?.parse().ok();
        let mut body = vec![0; head.lines().find_map(length).unwrap_or(0)];
        stream.read_exact(&mut body)?;
        let (at, body) = (Instant::now(), String::from_utf8(body).unwrap());
        Ok(Self { at, head, body })
    }
}

/// Keeps every request with its answer. It serves one connection at a time, until the test
/// program ends.
pub struct Receiver {
    pub port: u16,
    posts: Arc<Mutex<Vec<(Post, &'static str)>>>,
}

impl Receiver {
    /// `answer` gives a status, such as `200 OK`, any headers, and any body after an empty line. Port 0 is any free one.
    pub fn start(port: u16, answer: impl FnMut(&Post) -> &'static str + Send + 'static) -> Self {
        Self::wrapped(port, |stream| stream, answer)
    }

    /// `wrap` can put TLS around each connection.
    pub fn wrapped<S: Read + Write>(
        port: u16,
        wrap: impl Fn(std::net::TcpStream) -> S + Send + 'static,
        mut answer: impl FnMut(&Post) -> &'static str + Send + 'static,
    ) -> Self {
        let posts = Arc::<Mutex<Vec<_>>>::default();
        let kept = Arc::clone(&posts);
        let keep = move |post: Post| {
            let status = answer(&post);
            kept.lock().unwrap().push((post, status));
            status
        };
        let port = serve(port, wrap, keep);
        Self { port, posts }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/in", self.port)
    }

    pub fn posts(&self) -> Vec<Post> {
        let posts = self.posts.lock().unwrap();
        posts.iter().map(|(post, _)| post.clone()).collect()
    }

    /// The records that were answered with 2xx, repeats included.
    pub fn accepted(&self) -> Vec<Value> {
        let posts = self.posts.lock().unwrap();
        let accepted = posts.iter().filter(|(_, status)| status.starts_with('2'));
        accepted.flat_map(|(post, _)| post.records()).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, enough: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        eventually(|| Some(self.accepted()).filter(|records| enough(records)))
            .unwrap_or_else(|| panic!("the records never came: {:?}", self.accepted()))
    }
}

/// A receiver that keeps nothing. Returns its port.
pub fn serve<S: Read + Write>(
    port: u16,
    wrap: impl Fn(std::net::TcpStream) -> S + Send + 'static,
    mut answer: impl FnMut(Post) -> &'static str + Send + 'static,
) -> u16 {
    let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let mut stream = BufReader::new(wrap(connection));
            if let Ok(post) = Post::read(&mut stream) {
                let answer = answer(post);
                let (status, body) = answer.split_once("\r\n\r\n").unwrap_or((answer, ""));
                let length = body.len();
                let reply = format!(
                    "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
                );
                let stream = stream.get_mut();
                // The daemon may have been killed meanwhile.
                let _ = (stream.write_all(reply.as_bytes())).and_then(|()| stream.flush());
            }
        }
    });
    port
}

/// Events that are too old to use. Each gives a `late` record at once, which makes them the
/// quickest way to get numbered records.
pub fn stale_events(numbers: std::ops::Range<u32>) -> String {
    numbers
        .map(|n| format!("{{\"event\":\"old\",\"time\":\"2020-01-01T00:00:00Z\",\"n\":{n}}}\n"))
        .collect()
}

/// The numbers of the records that [`stale_events`] gave.
pub fn numbers(records: &[Value]) -> Vec<u32> {
    let number = |record: &Value| record["event"]["n"].as_str()?.parse().ok();
    records.iter().filter_map(number).collect()
}
