//! The few messages of PostgreSQL's protocol that the tool needs.
//!
//! `psql` would obey the meta-commands in an import. The client libraries give either typed binary
//! values or several statements at a time, and a query needs the server's own text for just one.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use redstone_common::{Code, Error, Result};
use redstone_frameworks::postgres::{DATABASE, ROLE, SOCKET};

use crate::database::{several_statements, too_slow, volume_full, would_write};

const VERSION_3: u32 = 3 << 16;
/// A function can catch the server's own timeout, so the tool has one too, a little later.
const GRACE_S: u32 = 3;

pub struct Server {
    pub socket_folder: PathBuf,
    pub pg_dump: PathBuf,
}

pub struct Wire {
    reader: BufReader<UnixStream>,
    writer: BufWriter<UnixStream>,
    timeout_s: u32,
}

impl Wire {
    pub fn connect(server: &Server, timeout_s: u32) -> Result<Self> {
        let timeout = format!("{timeout_s}s");
        // These override what the app may have set for its role or its database.
        let settings = [
            ["user", ROLE],
            ["database", DATABASE],
            ["application_name", "redstone"],
            ["client_encoding", "UTF8"],
            ["standard_conforming_strings", "on"],
            ["bytea_output", "hex"],
            ["extra_float_digits", "1"],
            ["client_min_messages", "error"],
            ["default_transaction_read_only", "off"],
            ["DateStyle", "ISO"],
            ["statement_timeout", &timeout],
            // Ends a statement whose caller has gone.
            ["client_connection_check_interval", "500"],
        ];
        let mut startup = VERSION_3.to_be_bytes().to_vec();
        startup.extend(settings.as_flattened().iter().flat_map(|text| text.bytes().chain([0])));
        startup.push(0);
        let connect = || -> io::Result<Self> {
            let stream = UnixStream::connect(server.socket_folder.join(SOCKET))?;
            let patience = Some(Duration::from_secs((timeout_s + GRACE_S).into()));
            stream.set_read_timeout(patience)?;
            stream.set_write_timeout(patience)?;
            let mut writer = BufWriter::new(stream.try_clone()?);
            writer.write_all(&(startup.len() as u32 + 4).to_be_bytes())?;
            writer.write_all(&startup)?;
            Ok(Self { reader: BufReader::new(stream), writer, timeout_s })
        };
        let mut wire = connect().map_err(|cause| lost(&cause, timeout_s))?;
        loop {
            match wire.receive()? {
                (b'Z', _) => return Ok(wire),
                (b'R', method) if method != [0; 4] => {
                    return Err(Error::internal("connect to PostgreSQL", "it wants a password"));
                }
                _ => {}
            }
        }
    }

    pub fn send(&mut self, kind: u8, parts: &[&[u8]]) -> Result<()> {
        let length = parts.iter().map(|part| part.len()).sum::<usize>() as u32 + 4;
        let head: [&[u8]; 2] = [&[kind], &length.to_be_bytes()];
        let sent = head.iter().chain(parts).try_for_each(|part| self.writer.write_all(part));
        sent.map_err(|cause| lost(&cause, self.timeout_s))
    }

    /// The next message's kind and body. After an error, the connection is good for nothing more.
    pub fn receive(&mut self) -> Result<(u8, Vec<u8>)> {
        match self.read() {
            Ok((b'E', body)) => Err(explain(&body, self.timeout_s)),
            Ok(message) => Ok(message),
            Err(cause) => Err(lost(&cause, self.timeout_s)),
        }
    }

    fn read(&mut self) -> io::Result<(u8, Vec<u8>)> {
        self.writer.flush()?;
        let mut head = [0; 5];
        self.reader.read_exact(&mut head)?;
        let [kind, length @ ..] = head;
        let (length, mut body) = (u32::from_be_bytes(length).saturating_sub(4), Vec::new());
        if (&mut self.reader).take(length.into()).read_to_end(&mut body)? < length as usize {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok((kind, body))
    }
}

/// The part of a message's body that has not been read yet.
pub struct Body<'a>(pub &'a [u8]);

impl<'a> Body<'a> {
    pub fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub fn i16(&mut self) -> Option<i16> {
        Some(i16::from_be_bytes(self.bytes(2)?.try_into().ok()?))
    }

    pub fn i32(&mut self) -> Option<i32> {
        Some(i32::from_be_bytes(self.bytes(4)?.try_into().ok()?))
    }

    pub fn text(&mut self) -> Option<String> {
        let length = self.0.iter().position(|byte| *byte == 0)?;
        Some(String::from_utf8_lossy(&self.bytes(length + 1)?[..length]).into())
    }
}

fn lost(cause: &io::Error, timeout_s: u32) -> Error {
    match cause.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => too_slow(timeout_s),
        _ => Error::new(
            Code::Unavailable,
            format!("the app's PostgreSQL does not answer ({cause}); try again in a moment"),
        ),
    }
}

fn explain(body: &[u8], timeout_s: u32) -> Error {
    let mut body = Body(body);
    let fields = Vec::from_iter(std::iter::from_fn(|| body.text()));
    let field = |kind: char| fields.iter().find_map(|field| field.strip_prefix(kind));
    // The message, its detail and its hint.
    let said = Vec::from_iter(['M', 'D', 'H'].into_iter().filter_map(field)).join(". ");
    let code = match field('C').unwrap_or_default() {
        "25006" => return would_write(),
        "57014" => return too_slow(timeout_s),
        "53100" => return volume_full(),
        "42601" if field('R') == Some("exec_parse_message") => return several_statements(),
        "42501" => Code::PermissionDenied,
        "40001" | "40P01" | "55P03" => Code::Conflict,
        "53300" | "57P01" | "57P02" | "57P03" => Code::Unavailable,
        _ => Code::InvalidArgument,
    };
    Error::new(code, format!("PostgreSQL says: {said}"))
}
