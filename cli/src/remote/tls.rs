//! Whose certificates the command line trusts.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use redstone_common::{Code, Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_rustls::TlsConnector;

const FILE_BYTES: u64 = 4 << 20;

/// The certificates in a file, as PEM. Nothing else in it is kept, such as a private key.
pub fn read_authorities(path: &Path) -> Result<String> {
    let unusable = |problem: String| Error::invalid(format!("{} {problem}", path.display()));
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|it| it.take(FILE_BYTES).read_to_end(&mut bytes));
    read.map_err(|cause| unusable(format!("cannot be read: {cause}")))?;
    let certificates = certificates_in(String::from_utf8_lossy(&bytes).trim_matches('\u{feff}'));
    if certificates.is_empty() {
        return Err(unusable("holds no certificate in PEM format".into()));
    }
    let pem = |certificate| {
        let text = BASE64_STANDARD.encode(certificate);
        format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n")
    };
    Ok(certificates.iter().map(pem).collect())
}

fn certificates_in(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map_while(|parsed| parsed.ok()).collect()
}

/// It trusts only `authorities`, or else the system's.
pub fn connector(authorities: Option<&str>) -> Result<TlsConnector> {
    let named = authorities.map(certificates_in);
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(
        named.clone().unwrap_or_else(|| rustls_native_certs::load_native_certs().certs),
    );
    #[expect(deprecated, reason = "ring, the provider in use, lacks post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
    let chains = chains.build().map_err(|_| {
        let advice = "name one with --ca-file or REDSTONE_CACERT, or install ca-certificates";
        Error::new(Code::InvalidConfig, format!("no certificate authority is trusted; {advice}"))
    })?;
    let verifier = Arc::new(Verifier { chains, named: named.unwrap_or_default() });
    let mut config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|cause| Error::internal("set up TLS", cause))?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into()];
    Ok(Arc::new(config).into())
}

/// The usual checks, except that a certificate which the user named may be the server's own.
/// `openssl req -x509` marks a self-signed one as an authority's, and rustls refuses that as a server's.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    named: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.chains.verify_server_cert(certificate, chain, name, ocsp, now) {
            // Its dates are checked before that mark, and fail with errors of their own.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self.named.iter().any(|named| named[..] == certificate[..]) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
