//! Keeps looking at domains' DNS, orders and renews their certificates, and tells previewd.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use redstone_common::config::RedstonedSettings;
use redstone_common::{Daemon, Result, lock, rpc};
use redstone_proto::previewd::apps_client::AppsClient;
use redstone_proto::previewd::{Certificate, CustomDomain, DomainTable};
use redstone_store::{Db, now};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::acme::{self, Authority};
use super::dns::Dns;
use super::domain::{self, Domain};
use super::host::{Host, OwnNames};
use super::store;

const ROUND: Duration = Duration::from_secs(3);
const LOOKS_AT_ONCE: usize = 8;
const ORDER_PATIENCE: Duration = Duration::from_secs(180);

pub struct Domains {
    db: Db,
    pub own_names: OwnNames,
    dns: Dns,
    authority: Option<Authority>,
    /// Certificates are ordered one at a time.
    challenge: Mutex<Option<(Host, Certificate)>>,
    previewd: AppsClient<rpc::Channel>,
    /// What previewd was last told. Locked while it is told, so that tables arrive in order.
    told: tokio::sync::Mutex<Option<DomainTable>>,
    /// One for the looks, and one for the orders.
    changed: [Notify; 2],
}

impl Domains {
    pub fn start(db: Db, settings: &RedstonedSettings) -> Result<Arc<Self>> {
        let domains = Arc::new(Self {
            authority: Authority::of(settings, db.clone())?,
            db,
            own_names: OwnNames::of(settings),
            dns: Dns::through_egressd(),
            challenge: Mutex::default(),
            previewd: AppsClient::new(rpc::connect(Daemon::Previewd)),
            told: Default::default(),
            changed: Default::default(),
        });
        tokio::spawn(domains.clone().keep_looking());
        tokio::spawn(domains.clone().keep_ordering());
        Ok(domains)
    }

    pub fn orders_certificates(&self) -> bool {
        self.authority.is_some()
    }

    /// The settings may have changed since a domain was added, so each is judged again.
    pub async fn table(&self) -> Result<DomainTable> {
        let mut domains = self.db.read(store::verified).await?;
        let is_allowed = |domain: &CustomDomain| {
            domain.host.parse().and_then(|host| self.own_names.allow(&host)).is_ok()
        };
        domains.retain(is_allowed);
        if let Some((host, challenge)) = &*lock(&self.challenge)
            && let Some(domain) = domains.iter_mut().find(|domain| domain.host == host.as_str())
        {
            domain.challenge = Some(challenge.clone());
        }
        Ok(DomainTable { domains })
    }

    /// Takes up a change to the stored domains. If previewd cannot be told now, it is told later.
    pub async fn refresh(&self) {
        self.changed.iter().for_each(Notify::notify_one);
        if let Err(error) = self.tell_previewd().await {
            tracing::debug!(%error, "cannot tell previewd of the domains");
        }
    }

    async fn tell_previewd(&self) -> Result<()> {
        let mut told = self.told.lock().await;
        let table = self.table().await?;
        if told.as_ref() != Some(&table) {
            *told = None;
            rpc::reply(Daemon::Previewd, self.previewd.clone().set_domains(table.clone()).await)?;
            *told = Some(table);
        }
        Ok(())
    }

    pub async fn look_at(&self, mut domain: Domain) -> Result<()> {
        let was_verified = domain.is_verified;
        self.dns.look_at(&mut domain, &self.own_names.apps).await;
        if was_verified && !domain.is_verified {
            tracing::warn!(host = %domain.host, "a domain's proof is gone");
            return self.db.call(move |db| store::note_lapse(db, &domain)).await;
        }
        self.db.call(move |db| store::note_look(db, &domain)).await
    }

    /// Those that the settings allow.
    async fn all(&self) -> Result<Vec<Domain>> {
        let mut all = self.db.read(store::all).await?;
        all.retain(|domain| self.own_names.allow(&domain.host).is_ok());
        Ok(all)
    }

    async fn keep_looking(self: Arc<Self>) {
        loop {
            let round = async {
                let all = self.all().await?;
                let is_idle = all.is_empty();
                let due =
                    stream::iter(all.into_iter().filter(|domain| domain.is_due_for_a_look(now())));
                let looks: Vec<_> = due
                    .map(|domain| self.look_at(domain))
                    .buffer_unordered(LOOKS_AT_ONCE)
                    .collect()
                    .await;
                self.tell_previewd().await?;
                looks.into_iter().collect::<Result<()>>().map(|()| is_idle)
            };
            pause(round.await, &self.changed[0]).await;
        }
    }

    async fn keep_ordering(self: Arc<Self>) {
        let Some(authority) = &self.authority else { return };
        loop {
            let round = async {
                let all = self.all().await?;
                let is_idle = all.is_empty();
                let due = all.into_iter().filter(|domain| domain.is_due_for_a_certificate(now()));
                if let Some(domain) = due.min_by_key(|domain| domain.renew_at) {
                    self.order(authority, domain).await?;
                    self.refresh().await;
                }
                Ok(is_idle)
            };
            pause(round.await, &self.changed[1]).await;
        }
    }

    async fn order(&self, authority: &Authority, mut domain: Domain) -> Result<()> {
        // With a full disk, each round would order a certificate and lose it.
        let claimed = domain.clone();
        self.db.call(move |db| store::note_attempt(db, &claimed)).await?;
        let ordered = async {
            let (order, challenge) = authority.begin(&domain.host).await?;
            *lock(&self.challenge) = challenge.map(|challenge| (domain.host.clone(), challenge));
            self.tell_previewd().await.map_err(|error| instant_acme::Error::Other(error.into()))?;
            acme::finish(order).await
        };
        let ordered = timeout(ORDER_PATIENCE, ordered).await;
        *lock(&self.challenge) = None;
        match ordered.unwrap_or(Err(instant_acme::Error::Timeout(None))) {
            Ok((certificate, expires_at)) => {
                tracing::info!(host = %domain.host, "got a certificate");
                (domain.expires_at, domain.renew_at) =
                    (Some(expires_at), domain::renew_at(now(), expires_at));
                self.db.call(move |db| store::note_certificate(db, &domain, &certificate)).await
            }
            Err(error) => {
                let refusal = acme::explain(&domain.host, &error);
                tracing::warn!(host = %domain.host, "{refusal}");
                self.db.call(move |db| store::note_refusal(db, &domain, &refusal)).await
            }
        }
    }
}

/// `round` says whether there are no domains, in which case nothing is due until one is added.
async fn pause(round: Result<bool>, changed: &Notify) {
    match round.inspect_err(|error| tracing::debug!(%error, "cannot attend to the domains")) {
        Ok(true) => changed.notified().await,
        _ => drop(timeout(ROUND, changed.notified()).await),
    }
}
