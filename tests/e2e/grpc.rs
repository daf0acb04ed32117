//! The public gRPC API, as a script uses it.

use redstone_common::{Code, Error};
use redstone_proto::v1::{self, files_client::FilesClient};
use redstone_tests::{Redstone, Run, block_on, host};

#[test]
fn the_grpcurl_examples_in_the_manual_work() {
    let redstone = Redstone::start();
    let manual = std::fs::read_to_string(host::repository().join("docs/api.md")).unwrap();
    let section = manual.split_once("## With grpcurl").unwrap().1;
    let blocks = section.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let script: String = blocks.take(2).collect();
    let printed = Run::of(redstone.program("bash").args(["-ec", &script])).succeeded().stdout;
    for expected in ["redstone.v1.Tasks", r#""name": "demo""#, r#""status": "passed""#] {
        assert!(printed.contains(expected), "no {expected} in:\n{printed}");
    }
}

#[test]
fn a_message_that_reaches_no_handler_is_refused_with_a_code_of_ours() {
    #[derive(Clone, PartialEq, prost::Message)]
    struct Bytes {
        #[prost(bytes, tag = "1")]
        project: Vec<u8>,
    }
    let redstone = Redstone::start();
    let call = |path: &'static str, project: Vec<u8>| {
        let mut client = tonic::client::Grpc::new(redstone.channel());
        let codec = tonic_prost::ProstCodec::<_, v1::ProjectDetails>::default();
        let answer = block_on(async {
            client.ready().await.unwrap();
            client.unary(tonic::Request::new(Bytes { project }), path.parse().unwrap(), codec).await
        });
        Error::from_peer("redstoned", answer.unwrap_err()).code
    };
    let get = "/redstone.v1.Projects/GetProject";
    assert_eq!(call(get, b"shop".into()), Code::NotFound);
    assert_eq!(call(get, vec![0xff]), Code::InvalidArgument);
    assert_eq!(call(get, vec![b'a'; 5 << 20]), Code::LimitExceeded);
    assert_eq!(call("/redstone.v1.Projects/Unknown", vec![]), Code::UnsupportedOperation);
}

#[test]
fn a_write_that_is_stale_or_cut_short_changes_nothing() {
    let redstone = Redstone::start();
    redstone.import("site", &[("index.html", "first")]);
    let first = redstone.ok(&["cat", "site", "index.html"])["hash"].as_str().unwrap().to_owned();
    let write = |data: &str, if_hash: &str, more| {
        let (project, path, if_hash) = ("site".into(), "index.html".into(), if_hash.into());
        let request = v1::WriteFileRequest {
            project,
            path,
            if_hash,
            more,
            data: data.into(),
            if_absent: false,
        };
        let mut files = FilesClient::new(redstone.channel());
        let written = block_on(files.write_file(tonic::codegen::tokio_stream::iter([request])));
        written.map(drop).map_err(|status| Error::from_peer("redstoned", status).code)
    };
    assert_eq!(write("second", &first, false), Ok(()));
    assert_eq!(write("stale", &first, false), Err(Code::Conflict));
    assert_eq!(write("half", "", true), Err(Code::Cancelled));
    assert_eq!(redstone.cat("site", "index.html"), "second");
}
