//! TLS on the listener: a custom domain's own certificate, or else the one that the supervisor read.

use std::sync::Arc;

use redstone_common::config::{PreviewdSettings, TlsPem};
use redstone_common::ids::PreviewId;
use redstone_common::{Error, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::{ClientHello, ParsedCertificate, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::domains::{Domains, provider};
use crate::site::{Site, malformed};

pub const HTTP2: &[u8] = b"h2";
pub const ACME: &[u8] = b"acme-tls/1";

pub struct Tls {
    pub acceptor: TlsAcceptor,
    /// The operator gave a certificate, so nothing is served without TLS.
    pub is_required: bool,
}

#[derive(Debug)]
struct Certificates {
    wildcard: Option<Arc<CertifiedKey>>,
    domains: Arc<Domains>,
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let domain = hello.server_name().and_then(|name| self.domains.get(name));
        if hello.alpn().is_some_and(|mut offered| offered.all(|protocol| protocol == ACME)) {
            return domain?.challenge.clone();
        }
        domain.and_then(|domain| domain.certificate.clone()).or_else(|| self.wildcard.clone())
    }
}

impl Tls {
    pub fn new(settings: &PreviewdSettings, site: &Site, domains: Arc<Domains>) -> Result<Self> {
        // Behind a proxy, it is the proxy's certificate that browsers see.
        let is_direct = settings.preview.public_scheme.is_empty();
        let needed = if is_direct { &[&site.domain, &site.apps_domain][..] } else { &[] };
        let wildcard = settings.tls.as_ref().map(|pem| wildcard(pem, needed)).transpose()?;
        let mut config = rustls::ServerConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()
            .map_err(|cause| Error::internal("set up TLS", cause))?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(Certificates { wildcard, domains }));
        config.alpn_protocols = vec![HTTP2.into(), b"http/1.1".into(), ACME.into()];
        Ok(Self { acceptor: Arc::new(config).into(), is_required: settings.tls.is_some() })
    }
}

fn wildcard(pem: &TlsPem, domains: &[&String]) -> Result<Arc<CertifiedKey>> {
    let chain: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(pem.certificates.as_bytes()).collect();
    let chain = chain.unwrap_or_default();
    let leaf =
        chain.first().ok_or_else(|| malformed("cert_file", "it holds no PEM certificate"))?;
    if let Some(domain) = domains.iter().find(|domain| !covers(leaf, domain)) {
        let problem = format!("its first certificate is not for *.{domain}");
        return Err(malformed("cert_file", &problem));
    }
    let key = PrivateKeyDer::from_pem_slice(pem.key.as_bytes())
        .map_err(|_| malformed("key_file", "it holds no unencrypted PEM key"))?;
    CertifiedKey::from_der(chain, key, &provider()).map(Arc::new).map_err(|cause| {
        malformed("key_file", &format!("it does not fit the certificate: {cause}"))
    })
}

fn covers(certificate: &CertificateDer, domain: &str) -> bool {
    let name = ServerName::try_from(format!("{}.{domain}", PreviewId::random()));
    match (ParsedCertificate::try_from(certificate), name) {
        (Ok(parsed), Ok(name)) => rustls::client::verify_server_name(&parsed, &name).is_ok(),
        _ => false,
    }
}
