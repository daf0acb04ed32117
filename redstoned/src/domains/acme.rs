//! Orders one certificate by ACME. The challenge is TLS-ALPN-01, which needs no port but the listener's.

use std::time::Duration;

use instant_acme::{
    Account, AuthorizationStatus, ChallengeType, Error, Identifier, NewAccount, NewOrder, Order,
    OrderStatus, Problem, RetryPolicy,
};
use rcgen::{CertificateParams, CustomExtension, KeyPair};
use redstone_common::config::RedstonedSettings;
use redstone_proto::previewd::Certificate;
use redstone_store::Db;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::host::Host;
use super::store;
use super::tunnel::Tunnel;

const POLLING: RetryPolicy = RetryPolicy::new().backoff(1.5).timeout(Duration::from_secs(60));
const MOST_DETAIL_CHARS: usize = 400;

pub struct Authority {
    db: Db,
    tunnel: Tunnel,
    directory: String,
    contact: Option<String>,
}

fn other(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Other(Box::new(cause))
}

fn kind(problem: &Problem) -> &str {
    problem.r#type.as_deref().and_then(|urn| urn.rsplit(':').next()).unwrap_or_default()
}

impl Authority {
    /// Nothing if certificates are off.
    pub fn of(settings: &RedstonedSettings, db: Db) -> redstone_common::Result<Option<Self>> {
        let (directory, email) = (settings.acme.directory.clone(), settings.acme.email.trim());
        if directory.is_empty() {
            return Ok(None);
        }
        let contact = (!email.is_empty()).then(|| format!("mailto:{email}"));
        Ok(Some(Self { db, tunnel: Tunnel::trusting(&settings.ca_pem)?, directory, contact }))
    }

    /// The order, and what previewd must show the authority before it is [finished](finish).
    pub async fn begin(&self, host: &Host) -> Result<(Order, Option<Certificate>), Error> {
        let names = [Identifier::Dns(host.to_string())];
        let wanted = NewOrder::new(&names);
        let mut order = match self.account().await?.new_order(&wanted).await {
            Err(Error::Api(problem)) if kind(&problem) == "accountDoesNotExist" => {
                self.register().await?.new_order(&wanted).await?
            }
            ordered => ordered?,
        };
        let mut authorizations = order.authorizations();
        let mut authorization = authorizations.next().await.ok_or("an authorization")??;
        if authorization.status != AuthorizationStatus::Pending {
            return Ok((order, None));
        }
        let challenge = authorization.challenge(ChallengeType::TlsAlpn01);
        let answer = challenge.ok_or(Error::Unsupported("TLS-ALPN-01"))?.key_authorization();
        let mut wanted = CertificateParams::new([host.to_string()]).map_err(other)?;
        wanted.custom_extensions =
            vec![CustomExtension::new_acme_identifier(answer.digest().as_ref())];
        let key = KeyPair::generate().map_err(other)?;
        let chain = wanted.self_signed(&key).map_err(other)?.pem();
        Ok((order, Some(Certificate { chain, key: key.serialize_pem() })))
    }

    async fn account(&self) -> Result<Account, Error> {
        let directory = self.directory.clone();
        let stored = self.db.read(move |db| store::account(db, &directory)).await.map_err(other)?;
        let Some((url, key)) = stored else { return self.register().await };
        let builder = Account::builder_with_http(Box::new(self.tunnel.clone()));
        let account = builder.from_parts(url, key.into(), self.directory.clone()).await?;
        if let Some(contact) = &self.contact {
            // The setting may have changed. No certificate depends on it.
            let _ = account.update_contacts(&[contact.as_str()]).await;
        }
        Ok(account)
    }

    async fn register(&self) -> Result<Account, Error> {
        let contact: Vec<_> = self.contact.as_deref().into_iter().collect();
        let wanted = NewAccount {
            contact: &contact,
            terms_of_service_agreed: true,
            only_return_existing: false,
        };
        let builder = Account::builder_with_http(Box::new(self.tunnel.clone()));
        let (account, credentials) = builder.create(&wanted, self.directory.clone(), None).await?;
        let (directory, url) = (self.directory.clone(), account.id().to_owned());
        let key = credentials.private_key().secret_pkcs8_der().to_vec();
        self.db
            .call(move |db| store::set_account(db, &directory, &url, &key))
            .await
            .map_err(other)?;
        Ok(account)
    }
}

/// The certificate, and when it expires.
pub async fn finish(mut order: Order) -> Result<(Certificate, i64), Error> {
    if let Some(mut authorization) = order.authorizations().next().await.transpose()?
        && authorization.status == AuthorizationStatus::Pending
        && let Some(mut challenge) = authorization.challenge(ChallengeType::TlsAlpn01)
    {
        challenge.set_ready().await?;
    }
    if order.poll_ready(&POLLING).await? != OrderStatus::Ready {
        // The reason is with the challenge.
        let mut authorizations = order.authorizations();
        let mut authorization = authorizations.next().await.ok_or("an authorization")??;
        let problem =
            authorization.refresh().await?.challenges.iter().find_map(|one| one.error.clone());
        return Err(problem.map_or(Error::Str("a reason for the refusal"), Error::Api));
    }
    let key = order.finalize().await?;
    let chain = order.poll_certificate(&POLLING).await?;
    let expires_at = expiry(&chain).filter(|end| *end > redstone_store::now());
    let expires_at = expires_at.ok_or("a certificate that is valid by this host's clock")?;
    Ok((Certificate { chain, key }, expires_at))
}

/// The first certificate's `notAfter`, in milliseconds since 1970.
fn expiry(chain: &str) -> Option<i64> {
    let fields = |der: &[u8]| {
        yasna::parse_der(der, |reader| reader.collect_sequence_of(|field| field.read_der())).ok()
    };
    let certificate = CertificateDer::from_pem_slice(chain.as_bytes()).ok()?;
    let signed = fields(fields(&certificate)?.first()?)?;
    // After the version, the serial number, the algorithm and the issuer.
    let end = fields(signed.get(4)?)?.pop()?;
    let short =
        yasna::parse_der(&end, |reader| Ok(reader.read_utctime()?.datetime().unix_timestamp()));
    let long = |_| {
        yasna::parse_der(&end, |reader| {
            Ok(reader.read_generalized_time()?.datetime().unix_timestamp())
        })
    };
    Some(short.or_else(long).ok()? * 1000)
}

/// Why there is no certificate and what to do, with the authority's own words bounded.
pub fn explain(host: &Host, error: &Error) -> String {
    let plain = |text: &str| -> String {
        text.chars().filter(|c| !c.is_control()).take(MOST_DETAIL_CHARS).collect()
    };
    let Error::Api(problem) = error else {
        return format!(
            "No certificate could be ordered ({}). An operator should check acme.directory, and \
             egress.ca_file if the authority is a private one.",
            plain(&error.to_string())
        );
    };
    let advice = match kind(problem) {
        "caa" => format!("Change the CAA records of {host} to allow this authority."),
        "rateLimited" => "Wait: its limit passes, and Redstone asks again by itself.".into(),
        "rejectedIdentifier" => "It does not issue for this name; use another.".into(),
        "invalidContact" | "unsupportedContact" => "An operator should correct acme.email.".into(),
        _ => format!(
            "Check that every address of {host} is this server's, and that port 443 there reaches \
             Redstone's listener with no proxy that ends TLS in between."
        ),
    };
    let detail = plain(problem.detail.as_deref().unwrap_or(kind(problem)));
    format!("The certificate authority refused ({detail}). {advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificates_end_is_read_in_both_of_its_forms() {
        for (year, seconds) in [(2030, 1_893_456_000i64), (2051, 2_556_144_000)] {
            let mut wanted = CertificateParams::new(["a.example".to_owned()]).unwrap();
            wanted.not_after = rcgen::date_time_ymd(year, 1, 1);
            let chain = wanted.self_signed(&KeyPair::generate().unwrap()).unwrap().pem();
            assert_eq!(expiry(&chain), Some(seconds * 1000));
            assert_eq!(expiry(&chain[..200]), None);
        }
    }
}
