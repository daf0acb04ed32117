//! The tool's side of its door to redstoned.

use std::io::{self, BufWriter, Cursor, Read, Write};
use std::os::unix::net::UnixStream;

use prost::Message;
use redstone_common::{Error, Result};
use redstone_proto::data_tool::{FRAME_BYTES, FromTool, Nothing, ToTool, from_tool, to_tool};
use redstone_proto::door::CHUNK_BYTES;

pub struct Link(pub UnixStream);

pub fn unsent(cause: io::Error) -> Error {
    Error::internal("answer redstoned", cause)
}

impl Link {
    pub fn send(&self, message: from_tool::Message) -> io::Result<()> {
        let frame = FromTool { message: Some(message) }.encode_to_vec();
        (&self.0).write_all(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat())
    }

    pub fn receive(&self) -> io::Result<to_tool::Message> {
        let mut length = [0; 4];
        (&self.0).read_exact(&mut length)?;
        let length = u32::from_be_bytes(length) as usize;
        if length > FRAME_BYTES {
            return Err(out_of_turn());
        }
        let mut frame = vec![0; length];
        (&self.0).read_exact(&mut frame)?;
        ToTool::decode(&frame[..])?.message.ok_or_else(out_of_turn)
    }

    /// Runs `work` while the app stands still.
    pub fn while_paused<T>(&self, work: impl FnOnce() -> T) -> io::Result<T> {
        self.send(from_tool::Message::Pause(Nothing {}))?;
        let to_tool::Message::Paused(_) = self.receive()? else { return Err(out_of_turn()) };
        let result = work();
        self.send(from_tool::Message::Resume(Nothing {}))?;
        Ok(result)
    }

    /// Sends all that `write` writes.
    pub fn download<T>(&self, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
        let mut sink = BufWriter::with_capacity(CHUNK_BYTES, Download(self));
        let result = write(&mut sink).and_then(|done| sink.flush().map(|()| done).map_err(unsent));
        // After a failure nothing more is sent, so that an early one is the whole answer.
        drop(sink.into_parts());
        result
    }

    pub fn upload(&self) -> impl Read + '_ {
        Upload { link: self, chunk: Cursor::default(), has_ended: false }
    }
}

pub fn out_of_turn() -> io::Error {
    io::Error::other("redstoned sent a message that was not expected")
}

struct Download<'a>(&'a Link);

impl Write for Download<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        self.0.send(from_tool::Message::Data(chunk.to_vec())).map(|()| chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Upload<'a> {
    link: &'a Link,
    chunk: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Read for Upload<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.has_ended && self.chunk.position() == self.chunk.get_ref().len() as u64 {
            match self.link.receive()? {
                to_tool::Message::Data(data) => self.chunk = Cursor::new(data),
                to_tool::Message::End(_) => self.has_ended = true,
                _ => return Err(out_of_turn()),
            }
        }
        self.chunk.read(buffer)
    }
}
