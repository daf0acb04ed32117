//! gRPC on the TCP listener: who is let in, and what a stream may cost.

use std::io::{Read, Write};

use redstone_common::{Code, Error};
use redstone_proto::v1;
use redstone_proto::v1::files_client::FilesClient;
use redstone_proto::v1::projects_client::ProjectsClient;
use redstone_tests::{Api, Redstone, Run, block_on, http, json, wait_until};
use tokio_stream::StreamExt;
use tonic::transport::{Channel, Endpoint};

/// One connection, on which the server may send little that is not read.
fn connect(api: &Api) -> Channel {
    let endpoint = Endpoint::from_shared(api.origin.clone()).unwrap();
    block_on(endpoint.initial_stream_window_size(1 << 16).connect()).unwrap()
}

/// With the headers that `api` sends.
fn request<T>(api: &Api, message: T) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    for (name, value) in &api.headers {
        request.metadata_mut().insert(*name, value.parse().unwrap());
    }
    request
}

fn code_of<T>(answer: tonic::Result<T>) -> Result<T, Code> {
    answer.map_err(|status| Error::from_peer("redstoned", status).code)
}

fn get_project(channel: &Channel, api: &Api, project: &str) -> Result<String, Code> {
    let request = request(api, v1::ProjectRequest { project: project.into() });
    let answer = block_on(ProjectsClient::new(channel.clone()).get_project(request));
    code_of(answer).map(|answer| answer.into_inner().name)
}

/// Sends the first part of a file, and never the rest.
fn stalled_upload(channel: &Channel, api: &Api) -> tokio::task::JoinHandle<Result<(), Code>> {
    let (project, path, data) = ("site".into(), "index.html".into(), b"half".into());
    let first = v1::WriteFileRequest { project, path, data, more: true, ..Default::default() };
    let request = request(api, tokio_stream::iter([first]).chain(tokio_stream::pending()));
    let mut files = FilesClient::new(channel.clone());
    let uploading = async move { code_of(files.write_file(request).await).map(drop) };
    block_on(async { tokio::runtime::Handle::current() }).spawn(uploading)
}

#[test]
fn only_a_token_opens_grpc_and_a_stalled_stream_ends_alone() {
    let redstone = Redstone::prepare().set("api.stall_s", 2).started();
    let (admin, nobody) = (Api::admin(&redstone), Api::anonymous(&redstone));
    redstone.import("site", &[("index.html", "whole"), ("large.txt", &"x".repeat(4 << 20))]);
    let bobs = Api::member(&redstone, "bob").new_site("bobs").replace("/projects/", "");
    let link = redstone.ok(&["user", "reset"])["invite_url"].take();
    let code = link.as_str().unwrap().split_once('=').unwrap().1;
    let setup = json!({"code": code, "password": "a long enough password"});
    let session = nobody.with_session(&nobody.post("/setup", setup));
    session.get("/projects/site").ok();

    let channel = connect(&admin);
    assert_eq!(get_project(&channel, &admin, "site"), Ok("site".into()));
    for stranger in [&nobody, &session, &nobody.with("authorization", "Bearer rs_wrong")] {
        assert_eq!(get_project(&channel, stranger, "site"), Err(Code::Unauthenticated));
    }
    let foreign = admin.with("origin", "https://other.example");
    assert_eq!(get_project(&channel, &foreign, "site"), Err(Code::PermissionDenied));
    // The operator may name any project by its id. The same user's token may not.
    redstone.ok(&["show", &bobs]);
    assert_eq!(get_project(&channel, &admin, &bobs), Err(Code::NotFound));
    assert_eq!(get_project(&channel, &admin, &"x".repeat(5 << 20)), Err(Code::LimitExceeded));
    let reflect = |api: &Api| {
        let mut grpcurl = redstone.program("grpcurl");
        for (name, value) in &api.headers {
            grpcurl.args(["-H", &format!("{name}: {value}")]);
        }
        Run::of(grpcurl.args(["-plaintext", &api.origin["http://".len()..], "list"]))
    };
    assert!(reflect(&admin).succeeded().stdout.contains("redstone.v1.Projects"));
    assert!(reflect(&nobody).stderr.contains("Unauthenticated"));
    let downgraded = [("content-type", "application/grpc")];
    let url = format!("{}/redstone.v1.Projects/ListProjects", admin.origin);
    let downgraded = http::request("POST", &url, &downgraded, "");
    assert_eq!(downgraded.header("redstone-error-code"), Some("UNSUPPORTED_OPERATION"));

    let read = || {
        let (project, path) = ("site".into(), "large.txt".into());
        let file = request(&admin, v1::ReadFileRequest { project, path, ..Default::default() });
        block_on(FilesClient::new(channel.clone()).read_file(file)).unwrap().into_inner()
    };
    let length = |mut parts: tonic::Streaming<v1::FileContent>| {
        let mut bytes = 0;
        while let Some(part) = block_on(parts.message()).ok()? {
            bytes += part.data.len();
        }
        Some(bytes)
    };
    let (mut idle, _) = http::connect(&admin.origin);
    idle.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0").unwrap();
    let unread = read();
    assert_eq!(block_on(stalled_upload(&channel, &admin)).unwrap(), Err(Code::TooSlow));
    assert!(idle.read_to_end(&mut Vec::new()).unwrap() > 0);
    assert_eq!(length(unread), None);
    assert_eq!(length(read()), Some(4 << 20));
    assert_eq!(redstone.cat("site", "index.html"), "whole");
}

#[test]
fn one_users_streams_on_one_connection_leave_room_for_others() {
    let redstone =
        Redstone::prepare().set("api.max_connections", 32).set("api.stall_s", 600).started();
    let (bob, ada) = (Api::member(&redstone, "bob"), Api::member(&redstone, "ada"));
    for user in [&bob, &ada] {
        user.new_site("site");
    }
    let channel = connect(&bob);
    let uploads = Vec::from_iter((0..60).map(|_| stalled_upload(&channel, &bob)));
    let under_way = || uploads.iter().filter(|upload| !upload.is_finished()).count();
    wait_until("all but three quarters of the places to be refused", || under_way() <= 24);
    assert!(under_way() > 16);
    // A proxy sends everybody's calls down one connection.
    assert_eq!(get_project(&channel, &ada, "site"), Ok("site".into()));
    ada.get("/projects").ok();
    bob.get("/projects").refused(429, "RATE_LIMITED");
}

#[test]
fn an_answer_whose_last_bytes_wait_cuts_no_other_stream_of_its_connection() {
    let redstone = Redstone::prepare().set("api.stall_s", 2).started();
    let admin = Api::admin(&redstone);
    redstone.import("site", &[("index.html", &"x".repeat(2000))]);
    let endpoint = Endpoint::from_shared(admin.origin.clone()).unwrap();
    let channel = block_on(endpoint.initial_stream_window_size(1000).connect()).unwrap();
    let (project, path) = ("site".into(), "index.html".into());
    let file = request(&admin, v1::ReadFileRequest { project, path, ..Default::default() });
    let paused = block_on(FilesClient::new(channel.clone()).read_file(file)).unwrap().into_inner();
    for _ in 0..3 {
        assert_eq!(block_on(stalled_upload(&channel, &admin)).unwrap(), Err(Code::TooSlow));
    }
    assert_eq!(block_on(paused.fold(0, |bytes, part| bytes + part.unwrap().data.len())), 2000);
}

/// Reflection's request for the list of services.
#[derive(Clone, PartialEq, prost::Message)]
struct Question {
    #[prost(string, tag = "7")]
    list_services: String,
}

#[test]
fn reflection_ends_with_its_token() {
    let redstone = Redstone::prepare().set("api.stall_s", 600).started();
    let made = redstone.ok(&["token", "create"]);
    let api = Api::anonymous(&redstone).with_token(&made);
    let question = Question { list_services: "*".into() };
    let questions = request(&api, tokio_stream::iter([question]).chain(tokio_stream::pending()));
    let path = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo".parse().unwrap();
    let mut client = tonic::client::Grpc::new(connect(&api));
    block_on(client.ready()).unwrap();
    let asking = client.streaming(questions, path, tonic_prost::ProstCodec::<_, ()>::default());
    let mut answers = block_on(asking).unwrap().into_inner();
    assert!(block_on(answers.message()).unwrap().is_some());

    redstone.ok(&["token", "revoke", made["id"].as_str().unwrap()]);
    let runtime = block_on(async { tokio::runtime::Handle::current() });
    let ending = runtime.spawn(async move { answers.message().await.is_err() });
    wait_until("the stream to end", || ending.is_finished());
    assert!(block_on(ending).unwrap());
}
