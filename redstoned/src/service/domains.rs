//! A published app's custom domains (L4).

use redstone_common::ids::ProjectId;
use redstone_common::metrics::Metric;
use redstone_common::{Code, Error, Result};
use redstone_proto::health::Sample;
use redstone_proto::v1;
use redstone_store::now;

use super::Service;
use crate::access::{Authorized, Caller};
use crate::accounts::audit::Target;
use crate::catalog::Project;
use crate::domains::{Domain, Host, State, store};
use crate::wire;

impl Service {
    pub async fn add_domain(
        &self,
        project: Authorized<Project>,
        request: v1::AddDomainRequest,
    ) -> Result<v1::Domain> {
        let host: Host = request.host.parse()?;
        self.domains.own_names.allow(&host)?;
        let user = (!project.caller.user.admin).then(|| project.owner.clone());
        let (id, wanted) = (project.id.clone(), host.clone());
        self.db.call(move |db| store::add(db, &id, &wanted, user.as_ref())).await??;
        let domain = self.domain_of(&project.id, &host).await?;
        self.domains.look_at(domain.clone()).await?;
        if domain.may_retry(now()) {
            self.db.call(move |db| store::retry_now(db, &domain)).await?;
        }
        let described = self.describe_domain(self.domain_of(&project.id, &host).await?);
        self.domains.refresh().await;
        Ok(described)
    }

    pub async fn list_domains(
        &self,
        project: Authorized<Project>,
        _: v1::ListDomainsRequest,
    ) -> Result<v1::DomainList> {
        let id = project.id.clone();
        let all = self.db.read(move |db| store::of_project(db, &id)).await?;
        // So that a domain works by the time that it is said to.
        self.domains.refresh().await;
        Ok(v1::DomainList {
            domains: all.into_iter().map(|domain| self.describe_domain(domain)).collect(),
        })
    }

    pub async fn remove_domain(
        &self,
        project: Authorized<Project>,
        request: v1::RemoveDomainRequest,
    ) -> Result<v1::Domain> {
        let domain = self.domain_of(&project.id, &request.host.parse()?).await?;
        let described = self.describe_domain(domain.clone());
        self.db.call(move |db| store::remove(db, &domain)).await?;
        self.domains.refresh().await;
        Ok(described)
    }

    pub async fn free_domain(
        &self,
        caller: &Caller,
        request: v1::FreeDomainRequest,
    ) -> Result<v1::FreedDomain> {
        let host: Host = request.host.parse()?;
        let freed = v1::FreedDomain { host: host.to_string() };
        let free = self.db.call(move |db| {
            let claim = store::named(db, &host)?;
            if claim.as_ref().is_some_and(|domain| domain.is_verified) {
                let message =
                    format!("{host} is in use; its owner can remove it with `redstone domain rm`");
                return Ok(Err(Error::new(Code::Conflict, message)));
            }
            claim.as_ref().map(|domain| store::remove(db, domain)).transpose()?;
            let was_held = store::forget_holder(db, &host)? || claim.is_some();
            let unknown =
                || Error::new(Code::NotFound, format!("nobody holds {host}, so anyone can add it"));
            Ok(was_held.then_some(()).ok_or_else(unknown))
        });
        free.await??;
        self.audit(caller, "domain.free", Target::Server).await;
        Ok(freed)
    }

    /// The project that a custom domain serves, and the origin at which it does.
    pub(super) async fn custom_origin(&self, host: &str) -> Result<Option<(ProjectId, String)>> {
        let allowed =
            host.parse::<Host>().ok().filter(|host| self.domains.own_names.allow(host).is_ok());
        let Some(host) = allowed else { return Ok(None) };
        let found = self.db.read(move |db| store::named(db, &host)).await?;
        Ok(found.filter(|domain| domain.is_verified).map(|domain| {
            (domain.project, self.origin_of(&domain.host, domain.expires_at.is_some()))
        }))
    }

    pub(super) async fn domains_by_state(&self) -> Result<[Sample; 5]> {
        let (all, orders) = (self.db.read(store::all).await?, self.domains.orders_certificates());
        Ok(State::ALL.map(|state| {
            let count = all.iter().filter(|domain| domain.state(orders, now()) == state).count();
            Metric::Domains.sample(state.as_str(), count as f64)
        }))
    }

    /// For `redstone doctor`. A domain's DNS is its owner's business, but a refusal may be the operator's.
    pub(super) async fn check_certificates(&self) -> Result<Option<v1::Finding>> {
        if !self.domains.orders_certificates() {
            return Ok(None);
        }
        let mut refused = self.db.read(store::all).await?;
        refused.retain(|domain| domain.state(true, now()) == State::CertificateRefused);
        Ok(Some(v1::Finding {
            name: "certificates".into(),
            ok: refused.is_empty(),
            detail: match refused.as_slice() {
                [] => "no custom domain has been refused one".into(),
                [only] => format!("the last order for {} failed", only.host),
                [first, rest @ ..] => {
                    format!("the last orders for {} and {} more failed", first.host, rest.len())
                }
            },
            control: "L6".into(),
            advice: refused.into_iter().find_map(|domain| domain.refusal).unwrap_or_default(),
        }))
    }

    async fn domain_of(&self, project: &ProjectId, host: &Host) -> Result<Domain> {
        let wanted = host.clone();
        let found = self.db.read(move |db| store::named(db, &wanted)).await?;
        found.filter(|domain| domain.project == *project).ok_or_else(|| {
            let message = format!(
                "the project has no domain {host}; `redstone domain ls` lists those that it has"
            );
            Error::new(Code::NotFound, message)
        })
    }

    /// With a certificate of its own, a domain speaks HTTPS on the listener's port, whatever previews do.
    fn origin_of(&self, host: &Host, has_certificate: bool) -> String {
        let origins = &self.settings.origins;
        let usual = |scheme: &str| if scheme == "https" { "443" } else { "80" };
        let scheme = if has_certificate { "https" } else { origins.preview_scheme.as_str() };
        match origins
            .preview_authority
            .split_once(':')
            .map_or(usual(&origins.preview_scheme), |(_, port)| port)
        {
            port if port == usual(scheme) => format!("{scheme}://{host}"),
            port => format!("{scheme}://{host}:{port}"),
        }
    }

    fn describe_domain(&self, domain: Domain) -> v1::Domain {
        let orders_certificates = self.domains.orders_certificates();
        let allowed = self.domains.own_names.allow(&domain.host);
        let state = if allowed.is_ok() {
            domain.state(orders_certificates, now())
        } else {
            State::Unverified
        };
        let of_state = match state {
            State::CertificateRefused => domain.refusal.as_ref().map(|refusal| {
                let when = wire::time(domain.renew_at);
                format!("{refusal} Redstone asks again at {when}, or sooner if you add the domain again.")
            }),
            State::CertificatePending | State::Active if !domain.is_published => {
                Some("Publish the app, and it will be served here.".into())
            }
            State::CertificatePending => Some("Its certificate is being ordered.".into()),
            _ => None,
        };
        let advice = match allowed {
            Ok(()) => [domain.dns_problem.clone(), of_state]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" "),
            Err(error) => format!("The settings no longer allow it: {error}."),
        };
        let record = |kind: &str, name, value, found| v1::DnsRecord {
            kind: kind.into(),
            name,
            value,
            found,
        };
        let target = domain.target(&self.domains.own_names.apps);
        v1::Domain {
            host: domain.host.to_string(),
            state: state.as_str().into(),
            advice,
            records: vec![
                record("TXT", domain.proof_name(), domain.proof.clone(), domain.is_proof_found),
                record("CNAME", domain.host.to_string(), target, domain.points_here),
            ],
            url: self.origin_of(&domain.host, orders_certificates || domain.expires_at.is_some())
                + "/",
            created_at: wire::time(domain.created_at),
            checked_at: wire::time(domain.checked_at.max(domain.created_at)),
            certificate_expires_at: domain.expires_at.map(wire::time).unwrap_or_default(),
        }
    }
}
