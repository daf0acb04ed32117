//! Single sign-on by OpenID Connect's authorization code flow, with PKCE (U8).
//!
//! `flows` ties a return from the provider to the browser that set out, `provider` makes the calls,
//! `token` judges the ID token, `rules` says who is let in, and `identities` finds their account.

mod flows;
pub mod identities;
mod keys;
mod person;
mod provider;
mod rules;
mod token;

use std::time::Instant;

use redstone_common::config::RedstonedSettings;
use redstone_common::{Code, Error, Result};
use redstone_proto::v1;

use self::flows::Flows;
pub use self::flows::{Flow, LASTS, Purpose};
pub use self::person::Person;
use self::provider::Provider;
use self::rules::Rules;
use crate::names::quoted;

/// The console's page to which the provider sends people back.
pub const RETURN_PATH: &str = "/sign-on";

pub struct SignOn {
    pub rules: Rules,
    pub provider: Provider,
    pub flows: Flows,
}

impl SignOn {
    /// Nothing, if it is off. The provider is not called until somebody signs in.
    pub fn new(settings: &RedstonedSettings) -> Result<Option<Self>> {
        let Some(issuer) = settings.oidc.issuer_url()? else { return Ok(None) };
        let rules = Rules::new(&settings.oidc)?;
        let return_to = format!("{}{RETURN_PATH}", settings.origins.api);
        let provider = Provider::new(settings, issuer, return_to, rules.use_groups())?;
        Ok(Some(Self { rules, provider, flows: Flows::default() }))
    }

    /// The provider's page, for a flow that only `browser` can finish.
    pub async fn begin(&self, flow: Flow, browser: &str, ask_again: bool) -> Result<String> {
        let url = self.provider.page_for(&flow, ask_again).await?;
        self.flows.keep(flow, browser, Instant::now());
        Ok(url)
    }

    /// Who signed in at the provider, whether or not the rules let them in.
    pub async fn identify(&self, flow: &Flow, answer: &v1::FinishSignOnRequest) -> Result<Person> {
        if !answer.error.is_empty() {
            let message = match answer.error.as_str() {
                "access_denied" => "signing in was cancelled, or the provider refused it".into(),
                error => format!("the provider answered {}; tell an admin", quoted(error)),
            };
            return Err(Error::new(Code::Unauthenticated, message));
        }
        let grant = self.provider.redeem(flow, &answer.code, &answer.iss).await?;
        let person = self.rules.read(&grant.claims, None);
        if self.rules.know_enough_of(&person) {
            return Ok(person);
        }
        match self.provider.profile(&grant).await {
            Ok(profile) => Ok(self.rules.read(&grant.claims, profile.as_ref())),
            // No rule needs it, so only a name or an email address is lost.
            Err(_) if self.rules.are_empty() => Ok(person),
            Err(error) => Err(error),
        }
    }
}
