//! Looks, through egressd, at whether a domain's DNS holds its proof and leads to this Redstone.

use redstone_common::{Daemon, Result, rpc};
use redstone_proto::egressd::LookupRequest;
use redstone_proto::egressd::lookups_client::LookupsClient;

use super::domain::Domain;

pub struct Dns(LookupsClient<rpc::Channel>);

impl Dns {
    pub fn through_egressd() -> Self {
        Self(LookupsClient::new(rpc::connect(Daemon::Egressd)))
    }

    async fn records(&self, name: String, text: bool) -> Result<Vec<String>> {
        let answer = self.0.clone().look_up(LookupRequest { name, text }).await;
        Ok(rpc::reply(Daemon::Egressd, answer)?.records)
    }

    /// If no name server answers, what was known stands.
    pub async fn look_at(&self, domain: &mut Domain, apps_domain: &str) {
        let problem = match self.proof_problem(domain).await {
            // Only a proved name's addresses are looked up, or this would read a private DNS.
            Ok(None) => self.address_problem(domain, apps_domain).await,
            other => other,
        };
        domain.dns_problem =
            problem.unwrap_or_else(|error| Some(format!("Its DNS could not be read: {error}.")));
    }

    /// A domain stays verified until two looks in a row miss its proof: one may be a provider's slip.
    async fn proof_problem(&self, domain: &mut Domain) -> Result<Option<String>> {
        let (name, proof) = (domain.proof_name(), domain.proof.clone());
        let texts = self.records(name.clone(), true).await?;
        // Some providers' forms keep the quotes that people paste.
        let is_found = texts.iter().any(|text| text.trim_matches(['"', ' ']) == proof);
        domain.is_verified = is_found || domain.is_proof_found;
        domain.is_proof_found = is_found;
        Ok(match (is_found, domain.is_verified) {
            (true, _) => None,
            (false, true) => Some(format!(
                "The TXT record {name} no longer has the value {proof}. Put it back now: if the \
                 next look misses it too, the domain is no longer served."
            )),
            (false, false) if texts.is_empty() => Some(format!(
                "Add a TXT record named {name} with the value {proof}, and keep it, to prove that \
                 the domain is yours. A new record can take some minutes to show."
            )),
            (false, false) => {
                Some(format!("The TXT record {name} has another value. Change it to {proof}."))
            }
        })
    }

    async fn address_problem(
        &self,
        domain: &mut Domain,
        apps_domain: &str,
    ) -> Result<Option<String>> {
        let (host, target) = (domain.host.to_string(), domain.target(apps_domain));
        let own = async {
            // Every machine answers for these names itself, so they say nothing of where this one is.
            let is_local = target.ends_with(".localhost");
            if is_local { Ok(Vec::new()) } else { self.records(target.clone(), false).await }
        };
        let (own, found) = tokio::try_join!(own, self.records(host.clone(), false))?;
        let strays: Vec<_> =
            found.iter().filter(|one| !own.is_empty() && !own.contains(one)).collect();
        domain.points_here = !found.is_empty() && strays.len() < found.len();

        let mend = match own.as_slice() {
            [] => "Give it an A record with this server's address".to_owned(),
            own => format!(
                "Give it a CNAME record with the value {target} or, where a CNAME is not allowed, \
                 address records with {}",
                own.join(" and ")
            ),
        };
        Ok(match domain.points_here {
            false if found.is_empty() => Some(format!("{host} has no address yet. {mend}.")),
            false => Some(format!(
                "{host} points to {}, which is not this server. {mend}, and remove its other address records.",
                found.join(" and ")
            )),
            true => strays.first().map(|stray| {
                format!(
                    "{host} also points to {stray}, which is not this server. Remove that record."
                )
            }),
        })
    }
}
