//! Stands where `egressd` does: it answers CONNECT, and relays to one test server whatever is asked.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio_rustls::TlsAcceptor;

#[derive(Clone)]
pub enum Behaviour {
    Relay,
    /// Plays the far end of TLS too, since the test servers speak plain HTTP.
    RelayTls(TlsAcceptor),
    Refuse(u16),
    Silence,
}

pub struct Relay {
    folder: tempfile::TempDir,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Relay {
    pub fn start(upstream: SocketAddr, behaviour: Behaviour) -> Self {
        let relay = Self { folder: tempfile::tempdir().expect("a folder"), heads: Arc::default() };
        let (listener, heads) =
            (UnixListener::bind(relay.socket()).expect("a socket"), relay.heads.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, upstream, behaviour.clone(), heads.clone()));
            }
        });
        relay
    }

    pub fn socket(&self) -> PathBuf {
        Path::join(self.folder.path(), "models.sock")
    }

    /// Each CONNECT request, whole.
    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().expect("a lock").clone()
    }
}

async fn serve(
    stream: UnixStream,
    upstream: SocketAddr,
    behaviour: Behaviour,
    heads: Arc<Mutex<Vec<String>>>,
) -> std::io::Result<()> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
    heads.lock().expect("a lock").push(head);
    let tls = match behaviour {
        Behaviour::Silence => return std::future::pending().await,
        Behaviour::Refuse(status) => {
            let answer = format!("HTTP/1.1 {status} No\r\nRedstone-Reason: the reason\r\n\r\n");
            return stream.write_all(answer.as_bytes()).await;
        }
        Behaviour::Relay => None,
        Behaviour::RelayTls(acceptor) => Some(acceptor),
    };
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let mut upstream = TcpStream::connect(upstream).await?;
    match tls {
        Some(tls) => copy_bidirectional(&mut tls.accept(stream).await?, &mut upstream).await?,
        None => copy_bidirectional(&mut stream, &mut upstream).await?,
    };
    Ok(())
}
