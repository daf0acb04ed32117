//! Makes an app's PostgreSQL appear at `localhost:5432`, where every client library can reach it.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::time::Duration;

use redstone_frameworks::Places;
use redstone_frameworks::postgres::{DATABASE, PORT, ROLE, SOCKET};
use tokio::io::copy_bidirectional_with_sizes;
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::time::{sleep, timeout};

/// The server asks for none, but some clients will not connect without one.
const PASSWORD: &str = "unused";
/// How long a connection waits for a server that is restarting.
const RESTART: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(20);
const BUFFER: usize = 32 * 1024;

/// Starts to listen, and returns the variables that tell the app of it.
pub async fn open(places: &Places) -> io::Result<Vec<(&'static str, String)>> {
    let folder = places.database_socket.as_ref();
    let socket = folder.ok_or_else(|| io::Error::other("there is no database"))?.join(SOCKET);
    let v4 = TcpListener::bind((Ipv4Addr::LOCALHOST, PORT)).await?;
    // Not every kernel has IPv6.
    let v6 = TcpListener::bind((Ipv6Addr::LOCALHOST, PORT)).await.ok();
    for listener in [v4].into_iter().chain(v6) {
        tokio::spawn(accept(listener, socket.clone()));
    }
    // In `pg`, the URL's sslmode overrides the `ssl` option of an app that was made for a hosted database.
    let url = format!("postgresql://{ROLE}:{PASSWORD}@localhost:{PORT}/{DATABASE}?sslmode=disable");
    Ok(vec![
        ("DATABASE_URL", url),
        ("PGHOST", "localhost".into()),
        ("PGPORT", PORT.to_string()),
        ("PGUSER", ROLE.into()),
        ("PGPASSWORD", PASSWORD.into()),
        ("PGDATABASE", DATABASE.into()),
    ])
}

async fn accept(listener: TcpListener, socket: PathBuf) {
    loop {
        match listener.accept().await {
            Ok((app, _)) => drop(tokio::spawn(relay(app, socket.clone()))),
            Err(_out_of_descriptors) => sleep(RETRY).await,
        }
    }
}

async fn relay(mut app: TcpStream, socket: PathBuf) {
    let connect = async {
        loop {
            match UnixStream::connect(&socket).await {
                Ok(server) => return server,
                Err(_) => sleep(RETRY).await,
            }
        }
    };
    if let Ok(mut server) = timeout(RESTART, connect).await {
        let _ = app.set_nodelay(true);
        let _ = copy_bidirectional_with_sizes(&mut app, &mut server, BUFFER, BUFFER).await;
    }
}
