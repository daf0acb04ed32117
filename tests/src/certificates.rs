//! A certificate authority for one test, and a server's certificate from it.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tempfile::TempDir;

use crate::{Run, host};

/// PEM files, which go when this is dropped.
pub struct Certificates {
    pub ca_file: PathBuf,
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
    _folder: TempDir,
}

impl Certificates {
    /// A name may be a wildcard, such as `*.previews.test`.
    pub fn for_names(names: &[&str]) -> Self {
        let folder = host::scratch();
        let issue = |arguments: &str| {
            let common = "req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
                          -nodes -days 2";
            let mut openssl = host::command("openssl");
            openssl.args(common.split(' ')).args(arguments.split(' ')).current_dir(&folder);
            Run::of(&mut openssl).succeeded();
        };
        issue(
            "-subj /CN=test-ca -addext basicConstraints=critical,CA:TRUE -keyout ca.key -out ca.pem",
        );
        issue(&format!(
            "-subj /CN=test-server -addext subjectAltName=DNS:{} -CA ca.pem -CAkey ca.key \
             -keyout key.pem -out cert.pem",
            names.join(",DNS:")
        ));
        let [ca_file, cert_file, key_file] =
            ["ca.pem", "cert.pem", "key.pem"].map(|name| folder.path().join(name));
        Self { ca_file, cert_file, key_file, _folder: folder }
    }

    pub fn acceptor(&self) -> tokio_rustls::TlsAcceptor {
        let chain = vec![CertificateDer::from_pem_file(&self.cert_file).unwrap()];
        let key = PrivateKeyDer::from_pem_file(&self.key_file).unwrap();
        #[expect(deprecated, reason = "no secret crosses, so post-quantum key exchange is moot")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider);
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        Arc::new(config.with_single_cert(chain, key).unwrap()).into()
    }
}
