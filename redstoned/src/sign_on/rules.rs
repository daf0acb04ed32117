//! Who of the provider's people may sign in, and who is an admin. Each rule that is set must hold.

use redstone_common::config::{GOOGLE, Oidc, malformed};
use redstone_common::target::Name;
use redstone_common::{Code, Error, Result};
use serde_json::Value;

use super::person::Person;

pub struct Rules {
    domains: Vec<String>,
    groups: Vec<String>,
    admin_group: Option<String>,
    groups_claim: String,
}

impl Rules {
    pub fn new(settings: &Oidc) -> Result<Self> {
        let domain = |entry: &String| {
            let name = Name::parse(entry.trim().trim_start_matches('@')).ok_or_else(|| {
                let problem =
                    format!("{entry:?} is not a domain such as example.com; list each one");
                malformed("oidc.allowed_domains", &problem)
            });
            name.map(|name| name.as_str().to_owned())
        };
        let rules = Self {
            domains: settings.allowed_domains.iter().map(domain).collect::<Result<_>>()?,
            groups: settings.allowed_groups.clone(),
            admin_group: Some(settings.admin_group.clone()).filter(|group| !group.is_empty()),
            groups_claim: settings.groups_claim.clone(),
        };
        let is_google = settings.bare_issuer().eq_ignore_ascii_case(GOOGLE);
        if is_google && rules.domains.is_empty() {
            let problem = "without it, anyone who has a Google account could sign in";
            return Err(malformed("oidc.allowed_domains", problem));
        }
        if is_google && rules.use_groups() {
            return Err(malformed(
                "oidc.allowed_groups or oidc.admin_group",
                "Google tells no groups",
            ));
        }
        Ok(rules)
    }

    pub fn use_groups(&self) -> bool {
        !self.groups.is_empty() || self.admin_group.is_some()
    }

    pub fn are_empty(&self) -> bool {
        self.domains.is_empty() && !self.use_groups()
    }

    pub fn read(&self, token: &Value, profile: Option<&Value>) -> Person {
        Person::read(token, profile, &self.groups_claim)
    }

    /// Whether the userinfo endpoint could add nothing that matters.
    pub fn know_enough_of(&self, person: &Person) -> bool {
        person.domain.is_some() && (person.groups.is_some() || !self.use_groups())
    }

    /// Whether they are an admin. Nothing, where admins are chosen in Redstone.
    pub fn admit(&self, person: &Person) -> Result<Option<bool>> {
        // Keycloak writes a group as a path.
        let is_in = |group: &String| {
            let mut own = person.groups.iter().flatten();
            own.any(|own| own == group || own.strip_prefix('/') == Some(group.as_str()))
        };
        let is_admin = self.admin_group.as_ref().map(is_in);
        let has_domain = person.domain.as_ref().is_some_and(|own| self.domains.contains(own));
        let problem = if !self.domains.is_empty() && !has_domain {
            match &person.domain {
                Some(own) => format!("addresses at {own} may not sign in here"),
                None => "the provider does not vouch for your email address".into(),
            }
        } else if self.use_groups() && person.groups.is_none() && person.has_too_many_groups {
            "you are in more groups than the provider will list".into()
        } else if !self.groups.is_empty()
            && is_admin != Some(true)
            && !self.groups.iter().any(is_in)
        {
            "you are not in a group that may sign in here".into()
        } else {
            return Ok(is_admin);
        };
        let message = format!("{problem}; use another account, or ask an admin");
        Err(Error::new(Code::PermissionDenied, message))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn settings_that_would_let_in_the_world_or_nobody_are_refused() {
        let google = Oidc { issuer: format!("{GOOGLE}/"), ..Default::default() };
        let with = |domain: &str| Oidc { allowed_domains: vec![domain.into()], ..google.clone() };
        assert!(Rules::new(&with("acme.example")).is_ok());
        let grouped = Oidc { admin_group: "it".into(), ..with("acme.example") };
        for bad in [google.clone(), with("*.acme.example"), with(""), grouped] {
            assert!(Rules::new(&bad).is_err(), "{bad:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_the_exact_domain_with_an_exact_group_is_let_in(
            domain in "(x|x\\.)?acme\\.example(\\.x)?",
            groups in prop::collection::vec("(/|/x/|x)?(dev|it|Dev)(s)?", 0..4),
        ) {
            let settings = Oidc {
                allowed_domains: vec![" @ACME.example".into()],
                allowed_groups: vec!["dev".into()],
                admin_group: "it".into(),
                ..Default::default()
            };
            let has = |names: [&str; 2]| groups.iter().any(|own| names.contains(&own.as_str()));
            let (is_admin, is_member) = (has(["it", "/it"]), has(["dev", "/dev"]));
            let expected = (domain == "acme.example" && (is_admin || is_member)).then_some(Some(is_admin));
            let person = Person { domain: Some(domain), groups: Some(groups), ..Default::default() };
            prop_assert_eq!(Rules::new(&settings).unwrap().admit(&person).ok(), expected);
        }
    }
}
