//! A proxy on loopback that ends TLS and passes the bytes on, as an operator's would.

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use crate::block_on;
use crate::certificates::Certificates;

pub struct TlsProxy {
    pub port: u16,
    server: JoinHandle<()>,
}

impl TlsProxy {
    pub fn start(name: &str, target: u16) -> Self {
        let acceptor = Certificates::for_names(&[name]).acceptor();
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let serve = async move {
            while let Ok((client, _)) = listener.accept().await {
                let handshake = acceptor.accept(client);
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut server).await
                });
            }
        };
        Self { port, server: block_on(async { tokio::runtime::Handle::current() }).spawn(serve) }
    }
}

impl Drop for TlsProxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}
