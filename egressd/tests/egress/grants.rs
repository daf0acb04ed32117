//! A grant's bounds, its end and its report: E5 and E7.

use redstone_proto::egressd::Policy;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tonic::Code;

use crate::harness::*;

#[tokio::test]
async fn ending_a_grant_closes_its_door_and_tunnels_and_no_others() {
    let fixture = Fixture::start(|_| {}).await;
    let ((finished, call), (dropped, lost), (other, _call)) =
        (fixture.install().await, fixture.install().await, fixture.install().await);
    let ended =
        [fixture.tunnel(&finished, REGISTRY).await, fixture.tunnel(&dropped, REGISTRY).await];
    let (mut client, mut server) = fixture.tunnel(&other, REGISTRY).await;
    call.finish().await;
    drop(lost);
    for ((client, server), door) in ended.into_iter().zip([finished, dropped]) {
        assert_eq!((rest(client).await, rest(server).await), (vec![], vec![]));
        assert!(UnixStream::connect(&door.path).await.is_err());
    }
    assert_carries(&mut client, &mut server, b"still here").await;
}

#[tokio::test]
async fn a_grant_needs_a_valid_sandbox_a_known_policy_and_a_free_door() {
    let fixture = Fixture::start(|_| {}).await;
    let (door, call) = fixture.install().await;
    let (taken, spare) = (door.sandbox.as_str(), Socket::new());
    for (sandbox, policy, code) in [
        ("../preview/x", Policy::Install, Code::InvalidArgument),
        (spare.sandbox.as_str(), Policy::Unspecified, Code::InvalidArgument),
        ("sb0000000000000000", Policy::Install, Code::Internal),
        (taken, Policy::Install, Code::AlreadyExists),
    ] {
        assert_eq!(fixture.ask(sandbox, policy).await.err().unwrap().code(), code);
    }
    fixture.tunnel(&door, REGISTRY).await;
    call.finish().await;
    assert!(fixture.ask(taken, Policy::Install).await.is_ok());
}

#[tokio::test]
async fn tunnels_past_the_limit_wait_and_hold_up_no_other_grant() {
    let fixture = Fixture::start(|settings| settings.egress.max_tunnels = 2).await;
    let ((door, _call), (other, _other_call)) = (fixture.install().await, fixture.install().await);
    let (first, _second) =
        (fixture.tunnel(&door, REGISTRY).await, fixture.tunnel(&door, REGISTRY).await);
    let mut third = door.send(&format!("CONNECT {REGISTRY} HTTP/1.1\r\n\r\n")).await;
    fixture.tunnel(&other, REGISTRY).await;
    assert_eq!(fixture.dialled().len(), 3);
    drop(first);
    assert!(read_head(&mut third).await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn an_install_is_cut_off_at_its_bytes() {
    let fixture = Fixture::start(|settings| settings.egress.transfer_mb = 1).await;
    let ((door, call), (other, _call)) = (fixture.install().await, fixture.install().await);
    let (mut client, mut server) = fixture.tunnel(&door, REGISTRY).await;
    assert_carries(&mut client, &mut server, &vec![1; 600 << 10]).await;
    let (client, mut server) = fixture.tunnel(&door, REGISTRY).await;
    tokio::spawn(async move { server.write_all(&vec![2; 600 << 10]).await });
    assert!(rest(client).await.len() <= (1024 - 600) << 10);
    door.assert_refuses(REGISTRY, 403, "egress.transfer_mb").await;
    assert!(call.finish().await.denied[0].reason.contains("egress.transfer_mb"));
    fixture.tunnel(&other, REGISTRY).await;
}

#[tokio::test]
async fn an_install_is_cut_off_at_its_time() {
    let fixture = Fixture::start(|settings| settings.egress.lifetime_s = 3).await;
    let (door, _call) = fixture.install().await;
    let (client, _server) = fixture.tunnel(&door, REGISTRY).await;
    assert_eq!(rest(client).await, b"");
    door.assert_refuses(REGISTRY, 403, "egress.lifetime_s").await;
}

#[tokio::test]
async fn slow_and_endless_requests_are_ended() {
    let fixture = Fixture::start(|settings| settings.egress.head_s = 2).await;
    let (door, call) = fixture.install().await;
    let (mute, _) = door.connect(REGISTRY).await;
    let padded = |bytes| format!("CONNECT {REGISTRY} HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(bytes));
    assert!(door.request(&padded(8000)).await.1.starts_with("HTTP/1.1 200"));
    assert_refusal(&door.request(&padded(9000)).await.1, 403, "egress.head_kb");
    assert_refusal(&door.request("CONNECT regis").await.1, 504, "egress.head_s");
    assert_eq!(rest(mute).await, b"");
    assert!(
        call.finish().await.denied.iter().any(|denial| denial.reason.contains("no TLS handshake"))
    );
}

#[tokio::test]
async fn reports_and_logs_hold_bounded_decisions_and_no_header() {
    let log = tempfile::NamedTempFile::new().unwrap();
    tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).init();
    let fixture = Fixture::start(|_| {}).await;
    let (door, call) = fixture.install().await;
    for request in
        ["CONNECT registry.test:443", "CONNECT u:hunter2@a.test:443", "GET http://b.test/?hunter2"]
    {
        door.request(&format!("{request} HTTP/1.1\r\nProxy-Authorization: hunter2\r\n\r\n")).await;
    }
    fixture.accept().await;
    for n in 0..200 {
        door.assert_refuses(&format!("flood{}.test:443", n / 2), 403, "egress.allow").await;
    }
    fixture.tunnel(&door, REGISTRY).await;
    fixture.tunnel(&door, REGISTRY).await;

    let report = call.finish().await;
    let denied: Vec<_> = report.denied.iter().map(|denial| denial.host.as_str()).collect();
    assert_eq!(denied[..4], ["a.test:443", "b.test:80", "flood0.test:443", "flood1.test:443"]);
    assert_eq!((denied.len(), report.allowed.len()), (64, 1));
    let text = std::fs::read_to_string(log.path()).unwrap();
    assert_eq!(text.lines().filter(|line| line.contains(door.sandbox.as_str())).count(), 65);
    assert!(!text.contains("hunter2") && !format!("{report:?}").contains("hunter2"));
}
