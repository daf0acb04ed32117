//! The table of custom domains and their certificates. Only redstoned writes it, so no name that a
//! client sends can cause a certificate to be ordered (L6).

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::lock;
use redstone_proto::previewd::{Certificate, CustomDomain, DomainTable, DomainsRequest};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::owner::DomainOwner;

const ASK_AGAIN: Duration = Duration::from_millis(250);
/// How long a connection waits for a previewd that has only just started.
const FIRST_TABLE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Domain {
    pub project: String,
    pub certificate: Option<Arc<CertifiedKey>>,
    pub challenge: Option<Arc<CertifiedKey>>,
}

#[derive(Debug, Default)]
pub struct Domains {
    table: Mutex<Option<HashMap<String, Arc<Domain>>>>,
    pub loaded: CancellationToken,
}

pub fn provider() -> CryptoProvider {
    #[expect(deprecated, reason = "ring, the provider in use, lacks post-quantum key exchange")]
    rustls::crypto::ring::default_provider()
}

/// The key is not compared with the certificate, whose parser refuses a challenge's extension.
fn certified(host: &str, Certificate { chain, key }: Certificate) -> Option<Arc<CertifiedKey>> {
    let read = || {
        let chain: Result<_, _> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect();
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok()?;
        Some(CertifiedKey::new(chain.ok()?, provider().key_provider.load_private_key(key).ok()?))
    };
    let certified = read();
    if certified.is_none() {
        tracing::warn!(host, "cannot read a custom domain's certificate");
    }
    certified.map(Arc::new)
}

fn read(table: DomainTable) -> HashMap<String, Arc<Domain>> {
    let entry = |CustomDomain { host, project_id, certificate, challenge }| {
        let [certificate, challenge] = [certificate, challenge].map(|pem| certified(&host, pem?));
        (host, Arc::new(Domain { project: project_id, certificate, challenge }))
    };
    table.domains.into_iter().map(entry).collect()
}

impl Domains {
    pub fn get(&self, host: &str) -> Option<Arc<Domain>> {
        lock(&self.table).as_ref()?.get(host).cloned()
    }

    pub fn replace(&self, table: DomainTable) {
        let table = read(table);
        *lock(&self.table) = Some(table);
        self.loaded.cancel();
    }

    pub async fn wait_briefly(&self) {
        let _ = timeout(FIRST_TABLE, self.loaded.cancelled()).await;
    }

    /// Asks redstoned for the table until one has come, by answer or by `SetDomains`.
    pub async fn load(&self, mut owner: DomainOwner) {
        let ask = async {
            loop {
                match owner.get_domains(DomainsRequest {}).await {
                    Ok(table) => break read(table.into_inner()),
                    Err(status) => tracing::debug!(%status, "no domains yet"),
                }
                sleep(ASK_AGAIN).await;
            }
        };
        if let Some(table) = self.loaded.run_until_cancelled(ask).await {
            // One that was set meanwhile is newer.
            lock(&self.table).get_or_insert(table);
            self.loaded.cancel();
        }
    }
}
