//! What an install can ask for, and where that leads: E1 to E4.

use tokio::io::AsyncWriteExt;

use crate::harness::*;

#[tokio::test]
async fn only_an_allowed_name_and_port_is_resolved_or_dialled() {
    let fixture = Fixture::start(|_| {}).await;
    let (door, call) = fixture.install().await;
    for other in
        ["evil.test:443", "registry.test:80", "a.registry.test:443", "registry.test.evil.test:443"]
    {
        door.assert_refuses(other, 403, "egress.allow").await;
    }
    for literal in ["1.2.3.4:443", "[::ffff:1.2.3.4]:443"] {
        door.assert_refuses(literal, 403, "IP address").await;
    }
    for malformed in [
        "16909060:443",
        "0x1.2.3.4:443",
        "registry.test",
        "registry.test.:443",
        "u@registry.test:443",
    ] {
        door.assert_refuses(malformed, 403, "not a host name").await;
    }
    assert_refusal(
        &door.request("GET http://registry.test/ HTTP/1.1\r\n\r\n").await.1,
        403,
        "plain HTTP",
    );
    assert_refusal(&door.request("\u{1}\u{2}\r\n\r\n").await.1, 403, "not an HTTP request");
    assert_eq!((fixture.resolved(), fixture.dialled()), (vec![], vec![]));

    let (mut client, mut server) = fixture.tunnel(&door, "Registry.TEST:443").await;
    assert_carries(&mut server, &mut client, &vec![7; 1 << 20]).await;
    assert_eq!(call.finish().await.allowed, [REGISTRY]);
}

#[tokio::test]
async fn no_header_widens_or_redirects_a_tunnel() {
    let fixture = Fixture::start(|_| {}).await;
    let (door, _call) = fixture.install().await;
    let head = |to, claim| {
        format!("CONNECT {to} HTTP/1.1\r\nHost: {claim}\r\nX-Forwarded-Host: {claim}\r\n\r\n")
    };
    assert_refusal(&door.request(&head("evil.test:443", REGISTRY)).await.1, 403, "evil.test");
    assert!(door.request(&head(REGISTRY, "evil.test:443")).await.1.starts_with("HTTP/1.1 200"));
    assert_eq!(fixture.resolved(), ["registry.test"]);
}

#[tokio::test]
async fn one_private_address_in_an_answer_stops_the_dial() {
    let fixture = Fixture::start(|_| {}).await;
    let (door, _call) = fixture.install().await;
    for private in ["127.0.0.1", "10.0.0.1", "fd00::1", "::ffff:192.168.0.1", "64:ff9b::a00:1"] {
        fixture.resolves("registry.test", &[PUBLIC, private]);
        door.assert_refuses(REGISTRY, 403, "egress.mirrors").await;
    }
    assert!(fixture.dialled().is_empty());

    fixture.resolves("registry.test", &[PUBLIC]);
    fixture.resolved();
    fixture.tunnel(&door, REGISTRY).await;
    assert_eq!(fixture.resolved().len(), 1, "a second answer could differ from the checked one");
    assert_eq!(fixture.dialled(), ["1.2.3.4:443"]);
}

#[tokio::test]
async fn a_pin_holds_for_its_own_name_and_port_and_needs_no_dns() {
    let fixture = Fixture::start(|settings| {
        settings.egress.allow = vec!["registry.test:8443".into(), "cdn.test".into()];
        settings.egress.mirrors.insert(REGISTRY.into(), vec![[10, 0, 0, 1].into()]);
    })
    .await;
    let (door, _call) = fixture.install().await;
    fixture.tunnel(&door, REGISTRY).await;
    assert_eq!((fixture.resolved(), fixture.dialled()), (vec![], vec!["10.0.0.1:443".into()]));

    fixture.resolves("registry.test", &["10.0.0.1"]);
    fixture.resolves("cdn.test", &["10.0.0.1"]);
    door.assert_refuses("registry.test:8443", 403, "not public").await;
    door.assert_refuses("cdn.test:443", 403, "not public").await;
    assert!(fixture.dialled().is_empty());
}

#[tokio::test]
async fn a_host_that_cannot_be_reached_is_told_from_one_that_is_forbidden() {
    let fixture = Fixture::start(|settings| {
        settings.egress.allow = vec!["cdn.test".into()];
        settings.egress.connect_s = 1;
    })
    .await;
    let (door, _call) = fixture.install().await;
    door.assert_refuses("cdn.test:443", 502, "cannot resolve cdn.test").await;
    fixture.resolves("cdn.test", &["1.2.3.7"]);
    door.assert_refuses("cdn.test:443", 502, "connection refused").await;
    fixture.resolves("cdn.test", &["1.2.3.8"]);
    door.assert_refuses("cdn.test:443", 504, "egress.connect_s").await;
}

#[tokio::test]
async fn a_dead_address_gives_way_to_the_next() {
    let fixture = Fixture::start(|_| {}).await;
    let (door, _call) = fixture.install().await;
    fixture.resolves("registry.test", &["1.2.3.8", "1.2.3.7", PUBLIC]);
    fixture.tunnel(&door, REGISTRY).await;
    assert_eq!(fixture.dialled().len(), 3);
}

#[tokio::test]
async fn no_byte_passes_unless_tls_asks_for_the_allowed_name() {
    let fixture = Fixture::start(|settings| settings.egress.allow = vec!["cdn.test".into()]).await;
    let (door, call) = fixture.install().await;
    let plain = b"GET / HTTP/1.1\r\nHost: registry.test\r\n\r\n".to_vec();
    for opening in
        [client_hello("evil.test"), client_hello("cdn.test"), client_hello(PUBLIC), plain]
    {
        let (mut client, _) = door.connect(REGISTRY).await;
        client.write_all(&opening).await.unwrap();
        assert_eq!(rest(fixture.accept().await).await, b"");
        assert_eq!(rest(client).await, b"");
    }
    let report = call.finish().await;
    let reasons: Vec<_> = report.denied.iter().map(|denial| denial.reason.as_str()).collect();
    assert_eq!(
        reasons,
        ["the TLS server name in the tunnel is not registry.test", "a tunnel may carry only TLS"]
    );
    assert!(report.allowed.is_empty());
}

#[tokio::test]
async fn a_hello_may_come_early_and_in_many_records() {
    let fixture = Fixture::start(|_| {}).await;
    let (door, _call) = fixture.install().await;
    let whole = client_hello("registry.test");
    let records =
        whole[5..].chunks(20).map(|part| [&whole[..3], &[0, part.len() as u8], part].concat());
    let hello: Vec<u8> = records.flatten().collect();
    let mut client = door.send(&format!("CONNECT {REGISTRY} HTTP/1.1\r\n\r\n")).await;
    client.write_all(&hello).await.unwrap();
    client.shutdown().await.unwrap();
    assert_eq!(rest(fixture.accept().await).await, hello);
}
