//! The standing grant for model providers.

use crate::harness::*;

#[tokio::test]
async fn the_local_model_server_is_for_redstoned_alone() {
    let fixture =
        Fixture::start(|settings| settings.ai.base_url = "http://127.0.0.1:11434/v1".into()).await;
    let (models, (door, _call)) = (fixture.models(true), fixture.install().await);
    door.assert_refuses("127.0.0.1:11434", 403, "IP address").await;
    models.assert_refuses("127.0.0.1:11435", 403, "IP address").await;
    models.assert_refuses(REGISTRY, 403, "ai.allowed_hosts").await;
    assert_eq!(rest(fixture.models(false).send("").await).await, b"");
    assert!(fixture.dialled().is_empty());

    let (mut client, _) = models.connect("127.0.0.1:11434").await;
    assert_carries(&mut client, &mut fixture.accept().await, b"POST /v1 HTTP/1.1\r\n").await;
    assert_eq!(fixture.dialled(), ["127.0.0.1:11434"]);
}

#[tokio::test]
async fn an_allowed_model_host_must_be_public_and_on_443() {
    let fixture =
        Fixture::start(|settings| settings.ai.allowed_hosts = vec!["models.test".into()]).await;
    let models = fixture.models(true);
    fixture.resolves("models.test", &["192.168.0.2"]);
    models.assert_refuses("models.test:443", 403, "not public").await;
    fixture.resolves("models.test", &[PUBLIC]);
    models.assert_refuses("models.test:8443", 403, "not allowed").await;
    assert!(fixture.dialled().is_empty());
    fixture.tunnel(&models, "models.test:443").await;
}

#[tokio::test]
async fn a_model_may_stay_silent_for_longer_than_an_install() {
    let fixture = Fixture::start(|settings| {
        settings.ai.base_url = "https://llm.test".into();
        settings.egress.idle_s = 1;
    })
    .await;
    fixture.resolves("llm.test", &["10.0.0.1"]);
    let (models, (door, _call)) = (fixture.models(true), fixture.install().await);
    let (mut redstoned, mut model) = fixture.tunnel(&models, "llm.test:443").await;
    let (install, _registry) = fixture.tunnel(&door, REGISTRY).await;
    assert_eq!(rest(install).await, b"");
    assert_carries(&mut model, &mut redstoned, b"an answer at last").await;
}
