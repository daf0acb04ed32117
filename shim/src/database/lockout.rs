//! Lets an app back into its database after it has shut everybody out, as an owner can: with a
//! connection limit, a revoked right, or a setting that fails each login. Exports log in as it does.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use redstone_frameworks::postgres::{DATABASE, ROLE, SOCKET};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

const PROTOCOL: u32 = 3 << 16;
const MESSAGE_BYTES: u32 = 8192;

/// Whether the server refuses the app's role, for another reason than being busy.
pub async fn is_locked_out(sockets: &Path) -> bool {
    refusal(sockets).await.ok().flatten().is_some_and(|why| !why.contains("too many clients"))
}

async fn refusal(sockets: &Path) -> io::Result<Option<String>> {
    let mut server = UnixStream::connect(sockets.join(SOCKET)).await?;
    let names = format!("user\0{ROLE}\0database\0{DATABASE}\0\0");
    let head = [names.len() as u32 + 8, PROTOCOL].map(u32::to_be_bytes).concat();
    server.write_all(&[head.as_slice(), names.as_bytes()].concat()).await?;
    loop {
        let (kind, length) = (server.read_u8().await?, server.read_u32().await?);
        let mut body = vec![0; length.saturating_sub(4).min(MESSAGE_BYTES) as usize];
        server.read_exact(&mut body).await?;
        match kind {
            b'E' => return Ok(Some(String::from_utf8_lossy(&body).into_owned())),
            b'Z' => return server.write_all(b"X\0\0\0\x04").await.map(|()| None),
            _ => {}
        }
    }
}

/// Runs `postgres`, whose server must be stopped, without a socket. That is a superuser's session, so
/// it takes none of the app's settings and looks up no name in the app's schemas.
pub fn lift(mut postgres: Command, temp: &Path) -> io::Result<()> {
    eprintln!("The app's role could not log in, so its limits and settings are reset.");
    let script = temp.join("lockout.sql");
    let statements = format!(
        "ALTER DATABASE {DATABASE} CONNECTION LIMIT -1\n\
         GRANT CONNECT ON DATABASE {DATABASE} TO {ROLE}\n\
         ALTER DATABASE {DATABASE} RESET ALL\n\
         ALTER ROLE {ROLE} RESET ALL\n\
         ALTER ROLE {ROLE} IN DATABASE {DATABASE} RESET ALL\n"
    );
    fs::write(&script, statements)?;
    postgres.args(["--search_path=pg_catalog", DATABASE]);
    postgres.stdin(File::open(script)?).stdout(Stdio::null()).status().map(drop)
}
