//! TLS on the preview listener, from the certificate and key that the supervisor read.

use std::sync::Arc;

use redstone_common::Result;
use redstone_common::config::PreviewdSettings;
use redstone_common::ids::PreviewId;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::ParsedCertificate;
use tokio_rustls::TlsAcceptor;

use crate::site::malformed;

pub fn acceptor(settings: &PreviewdSettings) -> Result<Option<TlsAcceptor>> {
    let Some(pem) = &settings.tls else { return Ok(None) };
    let chain: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(pem.certificates.as_bytes()).collect();
    let chain = chain.unwrap_or_default();
    let leaf =
        chain.first().ok_or_else(|| malformed("cert_file", "it holds no PEM certificate"))?;
    // Behind a proxy, it is the proxy's certificate that browsers see.
    let domain = &settings.preview.domain;
    if settings.preview.public_scheme.is_empty() && !covers(leaf, domain) {
        return Err(malformed(
            "cert_file",
            &format!("its first certificate is not for *.{domain}"),
        ));
    }
    let key = PrivateKeyDer::from_pem_slice(pem.key.as_bytes())
        .map_err(|_| malformed("key_file", "it holds no unencrypted PEM key"))?;

    #[expect(deprecated, reason = "ring, the provider in use, lacks post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|cause| {
            malformed("key_file", &format!("it does not fit the certificate: {cause}"))
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Some(Arc::new(config).into()))
}

fn covers(certificate: &CertificateDer, domain: &str) -> bool {
    let name = ServerName::try_from(format!("{}.{domain}", PreviewId::random()));
    match (ParsedCertificate::try_from(certificate), name) {
        (Ok(parsed), Ok(name)) => rustls::client::verify_server_name(&parsed, &name).is_ok(),
        _ => false,
    }
}
