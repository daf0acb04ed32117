//! Dials doors, and carries bytes between them and loopback.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use redstone_proto::door::{APP_PORT, PROXY_PORT, SOCKET};
use tokio::io::{AsyncReadExt, copy_bidirectional_with_sizes};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::time::{Instant, sleep};

/// Connections that wait at the preview door.
const OFFERS: usize = 4;
const BUFFER: usize = 64 * 1024;
const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
/// How long a visitor waits for a server that is restarting.
const RESTART: Duration = Duration::from_secs(15);
/// How long a dev script that starts several servers has to start the framework's own.
const SETTLE: Duration = Duration::from_secs(3);

/// Tries until `attempt` gives something. The pause is a small part of the time waited so far, so
/// it adds little to a short wait and costs little in a long one.
async fn persist<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = attempt().await {
            return found;
        }
        sleep((began.elapsed() / 50).clamp(Duration::from_millis(2), Duration::from_millis(250)))
            .await;
    }
}

/// Waits for the door's daemon, which may be restarting.
pub async fn dial(door: &Path) -> UnixStream {
    let socket = door.join(SOCKET);
    persist(async move || UnixStream::connect(&socket).await.ok()).await
}

async fn relay(mut tcp: TcpStream, mut door: UnixStream) {
    let _ = tcp.set_nodelay(true);
    let _ = copy_bidirectional_with_sizes(&mut tcp, &mut door, BUFFER, BUFFER).await;
}

/// Listens as the package manager's proxy, and returns the port. The usual one can be taken only
/// under the `local` provider, which shares the host's loopback.
pub async fn open_egress(door: &Path) -> io::Result<u16> {
    let addresses = [PROXY_PORT, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let listener = TcpListener::bind(&addresses[..]).await?;
    let (socket, port) = (door.join(SOCKET), listener.local_addr()?.port());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            if let Ok(door) = UnixStream::connect(&socket).await {
                tokio::spawn(relay(client, door));
            }
        }
    });
    Ok(port)
}

/// Once the app listens, keeps offering connections to it at the preview door.
pub async fn offer_connections(door: PathBuf, port: u16) {
    drop(persist(async move || connect_app(port).await).await);
    let _ = tokio::time::timeout(SETTLE, persist(async move || connect(port).await)).await;
    for _ in 0..OFFERS {
        tokio::spawn(offer(door.clone(), port));
    }
}

async fn offer(door: PathBuf, port: u16) {
    loop {
        let mut visitor = dial(&door).await;
        if visitor.read_u8().await.is_err() {
            sleep(Duration::from_millis(50)).await;
            continue;
        }
        tokio::spawn(async move {
            let app = persist(async move || connect_app(port).await);
            if let Ok(app) = tokio::time::timeout(RESTART, app).await {
                relay(app, visitor).await;
            }
        });
    }
}

async fn connect(port: u16) -> Option<TcpStream> {
    for address in LOOPBACKS {
        if let Ok(stream) = TcpStream::connect((address, port)).await {
            return Some(stream);
        }
    }
    None
}

/// The app is on the port expected, on the one it was given, or on the lowest that it listens on.
async fn connect_app(expected: u16) -> Option<TcpStream> {
    if let Some(stream) = connect(expected).await {
        return Some(stream);
    }
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    let ports = tables.iter().flatten().flat_map(|table| listening_ports(table));
    connect(ports.min_by_key(|port| (*port != APP_PORT, *port))?).await
}

/// Leaves out the ports that the kernel hands out, on which tools talk to their own workers.
fn listening_ports(table: &str) -> impl Iterator<Item = u16> {
    table.lines().filter_map(|row| {
        let [_, local, _, "0A", ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        u16::from_str_radix(local.rsplit_once(':')?.1, 16).ok().filter(|port| *port < 16000)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_listeners_on_chosen_ports_count() {
        let table = "sl local_address rem_address st\n\
            0: 0100007F:1435 00000000:0000 0A 0\n\
            1: 0100007F:1F90 0100007F:9C40 01 0\n\
            2: 0100007F:9C41 00000000:0000 0A 0\n";
        assert_eq!(super::listening_ports(table).collect::<Vec<_>>(), [5173]);
    }
}
