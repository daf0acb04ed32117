//! Going out through the operator's HTTP proxy.

use tokio::io::AsyncWriteExt;

use crate::harness::*;

#[tokio::test]
async fn the_proxy_is_asked_only_for_allowed_names_and_with_its_own_credentials() {
    let fixture =
        Fixture::start(|settings| settings.egress.proxy = "http://me:p%40ss@10.0.0.2:3128".into())
            .await;
    let (door, _call) = fixture.install().await;
    door.assert_refuses("evil.test:443", 403, "egress.allow").await;
    door.assert_refuses("10.0.0.2:3128", 403, "IP address").await;
    assert!(fixture.dialled().is_empty());

    for (name, passes) in [("evil.test", false), ("registry.test", true)] {
        let mut client =
            door.send(&format!("CONNECT {REGISTRY} HTTP/1.1\r\nX-Leak: 1\r\n\r\n")).await;
        let mut proxy = fixture.accept().await;
        let expected = "CONNECT registry.test:443 HTTP/1.1\r\nHost: registry.test:443\r\n\
                        Proxy-Authorization: Basic bWU6cEBzcw==\r\n\r\n";
        assert_eq!(read_head(&mut proxy).await, expected);
        proxy.write_all(b"HTTP/1.0 200 OK\r\nVia: corp\r\n\r\n").await.unwrap();
        assert_eq!(read_head(&mut client).await, "HTTP/1.1 200 Connection established\r\n\r\n");
        client.write_all(&client_hello(name)).await.unwrap();
        drop(client);
        assert_eq!(!rest(proxy).await.is_empty(), passes);
    }
    assert!(fixture.resolved().is_empty());
    assert_eq!(fixture.dialled(), ["10.0.0.2:3128"; 2]);
}

#[tokio::test]
async fn a_proxy_that_refuses_is_named_and_never_gone_around() {
    let fixture =
        Fixture::start(|settings| settings.egress.proxy = "http://10.0.0.2:3128".into()).await;
    let (door, _call) = fixture.install().await;
    for (answer, reason) in
        [("HTTP/1.1 407 No", "password"), ("HTTP/1.1 403 No", "answered 403"), ("?", "no HTTP")]
    {
        let mut client = door.send(&format!("CONNECT {REGISTRY} HTTP/1.1\r\n\r\n")).await;
        let mut proxy = fixture.accept().await;
        proxy.write_all(format!("{answer}\r\n\r\n").as_bytes()).await.unwrap();
        assert_refusal(&read_head(&mut client).await, 502, reason);
        assert_eq!(fixture.dialled(), ["10.0.0.2:3128"]);
    }
}

#[tokio::test]
async fn mirrors_and_a_local_model_server_are_dialled_without_the_proxy() {
    let fixture = Fixture::start(|settings| {
        settings.egress.proxy = "http://10.0.0.2:3128".into();
        settings.egress.mirrors.insert(REGISTRY.into(), vec![[10, 0, 0, 1].into()]);
        settings.ai.base_url = "https://llm.test".into();
    })
    .await;
    let (models, (door, _call)) = (fixture.models(true), fixture.install().await);
    fixture.tunnel(&door, REGISTRY).await;
    fixture.resolves("llm.test", &["10.0.0.3"]);
    fixture.tunnel(&models, "llm.test:443").await;
    fixture.resolves("llm.test", &[PUBLIC]);
    let _client = models.send("CONNECT llm.test:443 HTTP/1.1\r\n\r\n").await;
    assert!(read_head(&mut fixture.accept().await).await.starts_with("CONNECT llm.test:443 "));
    assert_eq!(fixture.dialled(), ["10.0.0.1:443", "10.0.0.3:443", "10.0.0.2:3128"]);
}
