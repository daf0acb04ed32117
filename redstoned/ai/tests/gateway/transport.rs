//! The tunnel, and TLS inside it.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use redstone_ai::{ApiKey, Choice};
use redstone_model_server::{Protocol, Step};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::relay::Behaviour;
use crate::rig::{KEY, Rig};

/// A rig whose far end has a new certificate for `models.example`, and that certificate.
fn tls_rig() -> (Rig, CertificateDer<'static>) {
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -days 1 \
        -subj /CN=test -addext subjectAltName=DNS:models.example -addext basicConstraints=CA:FALSE";
    let pem = Command::new("openssl").args(arguments.split(' ')).output().expect("openssl").stdout;
    let certificate = CertificateDer::from_pem_slice(&pem).expect("a certificate");
    let key = PrivateKeyDer::from_pem_slice(&pem).expect("a key");
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider);
    let config = config.with_safe_default_protocol_versions().expect("TLS").with_no_client_auth();
    let config = config.with_single_cert(vec![certificate.clone()], key).expect("a matching key");
    let rig = Rig::new(Protocol::Chat, [Step::say("Hi.")]);
    (rig.behind(Behaviour::RelayTls(Arc::new(config).into())), certificate)
}

#[tokio::test]
async fn a_key_is_sent_only_to_a_server_that_proves_its_name() {
    let (mut rig, certificate) = tls_rig();
    rig.settings.base_url = "https://models.example/v1".into();
    assert_eq!(rig.failure().await, "AI_TLS_FAILED");
    rig.roots.add(certificate).unwrap();
    rig.settings.base_url = "https://other.example/v1".into();
    assert_eq!(rig.failure().await, "AI_TLS_FAILED");
    assert!(rig.server.requests().is_empty());

    rig.settings.base_url = "https://models.example/v1".into();
    assert_eq!(rig.ask().await.unwrap().reply.text, "Hi.");
    assert_eq!(
        rig.relay.heads()[2],
        "CONNECT models.example:443 HTTP/1.1\r\nHost: models.example:443\r\n\r\n"
    );
}

#[tokio::test]
async fn a_callers_key_serves_that_caller_alone_and_never_prints() {
    let (mut rig, certificate) = tls_rig();
    rig.roots.add(certificate).unwrap();
    rig.settings.api_key = None;
    rig.settings.base_url = "https://models.example/v1".into();
    rig.settings.allowed_hosts = vec!["models.example".into()];
    let api_key = Some(ApiKey::new(KEY.into()));
    let choice = Choice {
        model: "m".into(),
        base_url: rig.settings.base_url.clone(),
        api_key,
        ..Choice::default()
    };
    assert!(!format!("{choice:#?}").contains("CANARY"));

    let gateway = rig.gateway();
    assert_eq!(gateway.model(Some(choice)).unwrap().probe().await.unwrap().model, "m");
    assert_eq!(
        gateway.model(None).unwrap().probe().await.unwrap_err().code.as_str(),
        "AI_AUTH_FAILED"
    );
    assert!(!format!("{:?}", rig.server.requests()[1]).contains("CANARY"));
}

#[tokio::test]
async fn a_key_that_no_header_can_carry_is_refused_unsent() {
    let mut rig = Rig::new(Protocol::Chat, []);
    for key in ["CANARY\r\nx: y", "Bearer CANARY", "CANARY…"] {
        rig.settings.api_key = Some(ApiKey::new(key.into()));
        assert_eq!(rig.failure().await, "AI_INVALID_CONFIG");
    }
    assert!(rig.relay.heads().is_empty());
}

#[tokio::test]
async fn a_refusal_by_egressd_comes_with_its_reason() {
    for (status, code) in
        [(403, "AI_HOST_NOT_ALLOWED"), (502, "AI_UNREACHABLE"), (504, "AI_UNREACHABLE")]
    {
        let error =
            Rig::new(Protocol::Chat, []).behind(Behaviour::Refuse(status)).ask().await.unwrap_err();
        assert!(error.code == code && error.message.contains("the reason"), "{error}");
    }
}

#[tokio::test]
async fn without_egressd_a_call_fails_and_dials_nothing_itself() {
    let mut rig = Rig::new(Protocol::Chat, [Step::say("Hi.")]).behind(Behaviour::Silence);
    rig.bounds.connect = Duration::from_millis(50);
    assert_eq!(rig.failure().await, "AI_EGRESS_UNAVAILABLE");
    std::fs::remove_file(rig.relay.socket()).unwrap();
    assert_eq!(rig.failure().await, "AI_EGRESS_UNAVAILABLE");
    assert!(rig.server.requests().is_empty());
}
