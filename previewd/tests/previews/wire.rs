//! HTTP/1.1 as bytes, for both ends.

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), future).await.expect("waited too long")
}

pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

/// A whole response. `headers` are whole lines.
pub fn reply(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
}

#[derive(Clone, Debug)]
pub struct Message {
    pub head: String,
    /// Only if its length was declared.
    pub body: String,
}

impl Message {
    /// A request's target or a response's status.
    pub fn target(&self) -> &str {
        self.head.split(' ').nth(1).unwrap()
    }

    pub fn status(&self) -> u16 {
        self.target().parse().unwrap()
    }

    pub fn all(&self, name: &str) -> Vec<&str> {
        let fields = self.head.lines().filter_map(|line| line.split_once(": "));
        fields
            .filter(|(other, _)| other.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
            .collect()
    }

    /// The line with which a browser would send back the cookie that this sets.
    pub fn cookie(&self) -> String {
        format!("Cookie: {}\r\n", self.all("set-cookie")[0].split(';').next().unwrap())
    }

    #[track_caller]
    pub fn assert_page(&self, status: u16, name: &str) {
        assert_eq!((self.status(), self.all("redstone-preview")), (status, vec![name]), "{self:?}");
    }
}

pub trait Wire: AsyncRead + AsyncWrite + Unpin + Sized {
    async fn say(&mut self, text: &str) {
        soon(self.write_all(text.as_bytes())).await.unwrap();
    }

    async fn read_through(&mut self, end: &str) -> Option<String> {
        let mut text = String::new();
        while !text.ends_with(end) {
            text.push(self.read_u8().await.ok()?.into());
        }
        Some(text)
    }

    async fn expect(&mut self, end: &str) -> String {
        soon(self.read_through(end)).await.expect("the connection ended")
    }

    async fn try_message(&mut self) -> Option<Message> {
        let mut message =
            Message { head: self.read_through("\r\n\r\n").await?, body: String::new() };
        let length = message.all("content-length").first().map_or(0, |text| text.parse().unwrap());
        self.take(length).read_to_string(&mut message.body).await.ok()?;
        Some(message)
    }

    async fn message(&mut self) -> Message {
        soon(self.try_message()).await.expect("the connection ended")
    }

    /// All that arrives until the peer closes or resets the connection.
    async fn rest(&mut self) -> String {
        let mut bytes = Vec::new();
        let _ = soon(self.read_to_end(&mut bytes)).await;
        String::from_utf8_lossy(&bytes).into()
    }

    /// Writes `piece` over and over until the peer hangs up, and returns how many bytes that took.
    async fn flood(&mut self, piece: &str) -> usize {
        let mut sent = 0;
        soon(async {
            while self.write_all(piece.as_bytes()).await.is_ok() {
                sent += piece.len();
            }
        })
        .await;
        sent
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> Wire for T {}
