//! An intercepted WebSocket. The host's messages are masked whole, however it has cut them into frames.

use std::io::{self, ErrorKind};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, split};

use crate::mask::{Forms, Masker};
use crate::route::Route;

const FINAL: u8 = 0x80;
/// Only an extension, such as compression, sets these.
const RESERVED: u8 = 0x70;
const OPCODE: u8 = 0x0f;
const CONTROL: u8 = 0x08;
const PIECE_BYTES: u64 = 32 * 1024;

pub async fn join(
    app: impl AsyncRead + AsyncWrite,
    host: impl AsyncRead + AsyncWrite,
    route: &Route,
) -> io::Result<()> {
    let ((mut from_app, mut to_app), (from_host, mut to_host)) = (split(app), split(host));
    tokio::select! {
        _ = tokio::io::copy(&mut from_app, &mut to_host) => {}
        _ = mask_frames(BufReader::new(from_host), &mut to_app, &route.forms) => {}
    }
    to_app.shutdown().await
}

/// Returns only when the host has hung up, or has sent what cannot be read.
pub async fn mask_frames(
    mut from: impl AsyncRead + Unpin,
    to: &mut (impl AsyncWrite + Unpin),
    forms: &Forms,
) -> io::Result<()> {
    // The opcode of a message goes with its first frame that is sent on.
    let (mut masker, mut unsent_opcode) = (Masker::default(), 0);
    loop {
        let (first, short) = (from.read_u8().await?, from.read_u8().await?);
        let mut left = match short {
            _ if first & RESERVED != 0 => return Err(ErrorKind::InvalidData.into()),
            0..126 => short.into(),
            126 if first & CONTROL == 0 => from.read_u16().await?.into(),
            127 if first & CONTROL == 0 => from.read_u64().await?,
            _ => return Err(ErrorKind::InvalidData.into()),
        };
        if first & CONTROL != 0 {
            send(to, first, &forms.mask(&read(&mut from, left).await?)).await?;
            continue;
        }
        unsent_opcode |= first & OPCODE;
        loop {
            let piece = read(&mut from, left.min(PIECE_BYTES)).await?;
            left -= piece.len() as u64;
            let last = if left == 0 { first & FINAL } else { 0 };
            let masked = masker.push(forms, piece, last != 0);
            if last != 0 || !masked.is_empty() {
                send(to, last | std::mem::take(&mut unsent_opcode), &masked).await?;
            }
            if left == 0 {
                break;
            }
        }
    }
}

async fn read(from: &mut (impl AsyncRead + Unpin), bytes: u64) -> io::Result<Bytes> {
    let mut piece = vec![0; bytes as usize];
    from.read_exact(&mut piece).await?;
    Ok(piece.into())
}

async fn send(to: &mut (impl AsyncWrite + Unpin), first: u8, payload: &[u8]) -> io::Result<()> {
    let length = match payload.len() {
        short @ 0..126 => vec![short as u8],
        medium @ 126..65_536 => [&[126], &(medium as u16).to_be_bytes()[..]].concat(),
        long => [&[127], &(long as u64).to_be_bytes()[..]].concat(),
    };
    to.write_all(&[&[first], &length[..], payload].concat()).await?;
    to.flush().await
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TEXT: u8 = 1;
    const PING: u8 = 9;

    fn masked(wire: &[u8]) -> Vec<u8> {
        let (mut out, forms) = (Vec::new(), Forms::of(&["the-real-key"]).unwrap());
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(mask_frames(wire, &mut out, &forms)).unwrap_err();
        out
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_key_is_masked_across_frames_with_pings_between(size in 1..20usize, text in "[a ]{0,9}the-real-key[a ]{0,9}") {
            let (mut wire, count) = (Vec::new(), text.len().div_ceil(size));
            for (index, piece) in text.as_bytes().chunks(size).enumerate() {
                let first = if index == 0 { TEXT } else { 0 } | if index + 1 == count { FINAL } else { 0 };
                wire.extend([&[FINAL | PING, 0, first, piece.len() as u8], piece].concat());
            }
            let (out, mut firsts, mut message) = (masked(&wire), Vec::new(), Vec::new());
            let mut rest = &out[..];
            while let [first, length, after @ ..] = rest {
                firsts.extend((first & CONTROL == 0).then_some(*first));
                message.extend(&after[..*length as usize]);
                rest = &after[*length as usize..];
            }
            prop_assert_eq!(String::from_utf8(message).unwrap(), text.replace("the-real-key", "************"));
            prop_assert_eq!(firsts.iter().map(|first| u32::from(*first)).sum::<u32>(), u32::from(FINAL | TEXT));
            prop_assert!(firsts[0] & TEXT != 0 && firsts[firsts.len() - 1] & FINAL != 0);
        }

        #[test]
        fn garbage_ends_the_socket_and_is_not_multiplied(wire: Vec<u8>) {
            prop_assert!(masked(&wire).len() <= wire.len());
        }
    }
}
