//! What must hold for any bytes that a sandbox sends through a door. See `fuzz/`.

use redstone_common::target::Name;
use redstone_proto::door::{self, Dial};
use redstone_proto::git_tool;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;

use crate::data::tool::door::{Download, ToolDoor, verdict};
use crate::files_door::{Allowance, Artefact, FilesDoor};
pub use crate::install::fuzzing::manifests;
use crate::{diagnosis, start_failure};

/// The same bytes at each door, and as what a sandbox prints.
pub fn doors(bytes: &[u8]) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(async {
        at_the_files_door(bytes).await;
        from_the_data_tool(bytes).await;
        let _ = door::receive::<git_tool::FromGit>(&mut &*bytes).await;
        if let Ok(dial) = door::receive_within::<Dial>(&mut &*bytes, 512).await
            && let Some(name) = Name::parse(&dial.name)
        {
            assert!(
                url::Host::parse(name.as_str())
                    .ok()
                    .is_none_or(|host| host.to_string() == name.as_str())
            );
        }
    });
    let printed = String::from_utf8_lossy(bytes);
    let _ = (start_failure::cause(&printed), diagnosis::limit_named(&printed));
}

async fn at_the_files_door(bytes: &[u8]) {
    let _ = FilesDoor::new(sending(bytes)).await_applied().await;
    let (mut door, mut sizes) = (FilesDoor::new(sending(bytes)), Vec::new());
    let mut allowance = Allowance { files: 3, file_bytes: 40, bytes: 80 };
    while let Ok(Artefact::File(file)) = door.receive_artefact(&mut allowance).await {
        sizes.push(file.content.len());
    }
    assert!(sizes.len() <= 3 && sizes.iter().all(|size| *size <= 40));
    assert!(sizes.iter().sum::<usize>() <= 80);
}

async fn from_the_data_tool(bytes: &[u8]) {
    let mut received = Vec::new();
    let mut download = Some(Download { to: &mut received, bytes_left: 80 });
    let _ = ToolDoor(sending(bytes)).receive(&mut download).await.map(verdict);
    assert!(received.len() <= 80);
}

fn sending(bytes: &[u8]) -> UnixStream {
    let ((ours, mut theirs), bytes) = (UnixStream::pair().expect("sockets"), bytes.to_vec());
    tokio::spawn(async move { theirs.write_all(&bytes).await });
    ours
}
