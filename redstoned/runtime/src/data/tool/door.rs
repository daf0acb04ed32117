//! One request through a data tool's door. All that comes back is bounded in size and time.

use std::io;
use std::time::Duration;

use redstone_common::{Code, Error, Result};
use redstone_proto::data_tool::from_tool::Message as Answer;
use redstone_proto::data_tool::{FRAME_BYTES, Failure, FromTool, Nothing, ToTool, to_tool};
use redstone_proto::door::{self, CHUNK_BYTES};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::timeout;

use crate::files_door::{DoorError, DoorResult};

/// How long a transfer waits for a peer that does not move.
const STALL: Duration = Duration::from_secs(60);
const MESSAGE_CHARACTERS: usize = 2000;
/// With any other code, a tool could pass its words off as a verdict on the caller's credentials.
const CODES: [Code; 11] = [
    Code::InvalidArgument,
    Code::InvalidPath,
    Code::InvalidArchive,
    Code::NotFound,
    Code::Conflict,
    Code::PermissionDenied,
    Code::LimitExceeded,
    Code::DiskFull,
    Code::NewerFormat,
    Code::UnsupportedOperation,
    Code::Unavailable,
];

pub type Source<'a> = &'a mut (dyn AsyncRead + Unpin + Send);

/// Where a download goes, and how much more it may hold.
pub struct Download<'a> {
    pub to: &'a mut (dyn AsyncWrite + Unpin + Send),
    pub bytes_left: u64,
}

pub struct ToolDoor(pub UnixStream);

impl ToolDoor {
    pub async fn send(&mut self, message: to_tool::Message) -> DoorResult<()> {
        send(&mut self.0, message).await
    }

    /// The next message that is not part of a download.
    pub async fn receive(&mut self, download: &mut Option<Download<'_>>) -> DoorResult<Answer> {
        receive(&mut self.0, download).await
    }

    /// Sends all of `source`, unless the tool answers before its end.
    pub async fn upload(&mut self, source: Source<'_>) -> DoorResult<Answer> {
        let ((mut reader, mut writer), mut no_download) = (self.0.split(), None);
        let sending = async {
            loop {
                let mut chunk = Vec::with_capacity(CHUNK_BYTES);
                let read = timeout(STALL, source.read_buf(&mut chunk)).await;
                if from_peer(read.map_err(io::Error::from).flatten())? == 0 {
                    return send(&mut writer, to_tool::Message::End(Nothing {})).await;
                }
                send(&mut writer, to_tool::Message::Data(chunk)).await?;
            }
        };
        tokio::select! {
            biased;
            answer = receive(&mut reader, &mut no_download) => answer,
            Err(error) = sending => Err(error),
        }
    }
}

async fn send(to: &mut (impl AsyncWrite + Unpin), message: to_tool::Message) -> DoorResult<()> {
    Ok(door::send(to, &ToTool { message: Some(message) }).await?)
}

async fn receive(
    from: &mut (impl AsyncRead + Unpin),
    download: &mut Option<Download<'_>>,
) -> DoorResult<Answer> {
    loop {
        let FromTool { message } = door::receive_within(from, FRAME_BYTES).await?;
        match (message.ok_or(DoorError::Broken)?, download.as_mut()) {
            (Answer::Data(data), Some(download)) if !data.is_empty() => {
                let left = download.bytes_left.checked_sub(data.len() as u64);
                download.bytes_left = left.ok_or_else(|| {
                    let message = "the download is many times an app's size limit (data.size_mb), \
                        so it was stopped";
                    Error::new(Code::LimitExceeded, message)
                })?;
                let written = timeout(STALL, download.to.write_all(&data)).await;
                from_peer(written.map_err(io::Error::from).flatten())?;
            }
            (Answer::Data(_), _) => return Err(DoorError::Broken),
            (answer, _) => return Ok(answer),
        }
    }
}

/// The result of reading from, or writing to, whoever asked.
fn from_peer<T>(result: io::Result<T>) -> Result<T> {
    result.map_err(|cause| match cause.downcast::<Error>() {
        Ok(error) => error,
        Err(cause) if cause.kind() == io::ErrorKind::TimedOut => {
            Error::new(Code::TooSlow, "the transfer stood still for a minute, so it was given up")
        }
        Err(cause) => Error::io("transfer the data", cause),
    })
}

/// Turns a tool's failure into an error.
pub fn verdict(answer: Answer) -> Result<Answer> {
    let Answer::Failure(Failure { code, message }) = answer else { return Ok(answer) };
    let code = CODES.into_iter().find(|known| known.as_str() == code).unwrap_or(Code::Internal);
    Err(Error::new(code, String::from_iter(message.chars().take(MESSAGE_CHARACTERS))))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// What a download of at most 200 bytes takes from a tool that sends these chunks, then `rest`.
    async fn taken(sizes: &[usize], rest: &[u8]) -> usize {
        let (mut wire, mut taken) = (Vec::new(), Vec::new());
        for size in sizes {
            let message = Some(Answer::Data(vec![0; *size]));
            door::send(&mut wire, &FromTool { message }).await.unwrap();
        }
        wire.extend(rest);
        let mut download = Some(Download { to: &mut taken, bytes_left: 200 });
        assert!(receive(&mut &wire[..], &mut download).await.is_err());
        taken.len()
    }

    #[test]
    fn a_tool_cannot_sign_its_caller_out_or_speak_at_length() {
        let error = |code: Code| {
            let failure = Failure { code: code.as_str().into(), message: "é".repeat(9000) };
            verdict(Answer::Failure(failure)).unwrap_err()
        };
        assert_eq!(error(Code::Unauthenticated).code, Code::Internal);
        assert_eq!(error(Code::Conflict), Error::new(Code::Conflict, "é".repeat(2000)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn a_download_takes_no_more_than_its_bound_and_no_garbage(
            sizes in prop::collection::vec(0..150usize, 0..8),
            garbage: Vec<u8>,
        ) {
            let within = sizes.iter().take_while(|size| **size > 0).scan(0, |sum, size| {
                *sum += size;
                (*sum <= 200).then_some(*sum)
            });
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
            prop_assert_eq!(runtime.block_on(taken(&sizes, &garbage)), within.last().unwrap_or(0));
        }
    }
}
