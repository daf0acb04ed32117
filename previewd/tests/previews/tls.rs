//! TLS on the listener.

use std::fs::read_to_string;
use std::sync::Arc;

use redstone_common::config::{PreviewdSettings, TlsPem};
use redstone_tests::certificates::Certificates;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::harness::*;
use crate::wire::*;

pub fn use_tls(settings: &mut PreviewdSettings, files: &Certificates) {
    let [certificates, key] =
        [&files.cert_file, &files.key_file].map(|file| read_to_string(file).unwrap());
    settings.preview.domain = "apps.test".into();
    settings.preview.cert_file = files.cert_file.display().to_string();
    settings.tls = Some(TlsPem { certificates, key });
}

/// Fails unless the certificate comes from the authority of `files`.
pub async fn connect_tls(
    to: &Preview,
    files: &Certificates,
    protocol: &str,
) -> std::io::Result<tokio_rustls::client::TlsStream<tokio::net::TcpStream>> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(&files.ca_file).unwrap()).unwrap();
    let provider = files.acceptor().config().crypto_provider().clone();
    let config =
        rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let mut config = config.unwrap().with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![protocol.into()];
    let name = to.host.split(':').next().unwrap().to_owned().try_into().unwrap();
    tokio_rustls::TlsConnector::from(Arc::new(config)).connect(name, to.connect().await).await
}

#[tokio::test]
async fn with_a_certificate_previews_speak_only_tls_and_use_host_cookies() {
    let files = Certificates::for_names(&["*.apps.test"]);
    let fixture = Fixture::start(|settings| use_tls(settings, &files)).await;
    let (preview, sandbox) = fixture.running().await;
    let _app = sandbox.serve(|_| reply(200, "", "inside"));
    assert_eq!(preview.get("/a").await.all("location"), [format!("{}/a", preview.origin)]);

    let mut client = connect_tls(&preview, &files, "http/1.1").await.unwrap();

    client.say(&preview.head(&format!("GET {}", fixture.ticket(&preview)), "")).await;
    let cookie = client.message().await.all("set-cookie").concat();
    assert!(
        cookie.starts_with("__Host-redstone-pass=") && cookie.ends_with("; Secure"),
        "{cookie}"
    );
    let pass = cookie.split(';').next().unwrap();
    for (pass, status) in [(pass.trim_start_matches("__Host-"), 403), (pass, 200)] {
        client.say(&preview.head("GET /", &format!("Cookie: {pass}\r\n"))).await;
        assert_eq!(client.message().await.status(), status);
    }
}

#[test]
fn a_certificate_that_cannot_work_is_refused_at_start() {
    let (files, others) =
        (Certificates::for_names(&["*.apps.test"]), Certificates::for_names(&["apps.test"]));
    let check = |spoil: &dyn Fn(&mut TlsPem)| {
        let mut settings = settings();
        use_tls(&mut settings, &files);
        spoil(settings.tls.as_mut().unwrap());
        redstone_previewd::check(&settings).err().map(|error| error.message).unwrap_or_default()
    };
    assert_eq!(check(&|_| {}), "");
    assert!(check(&|pem| pem.certificates.clear()).contains("preview.cert_file"));
    assert!(
        check(&|pem| pem.certificates = read_to_string(&others.cert_file).unwrap())
            .contains("*.apps.test")
    );
    assert!(check(&|pem| pem.key.clear()).contains("preview.key_file"));
    assert!(
        check(&|pem| pem.key = read_to_string(&others.key_file).unwrap()).contains("does not fit")
    );
}
