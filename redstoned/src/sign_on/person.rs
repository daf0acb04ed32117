//! What a provider says of somebody, read from its claims in the forms that providers use.

use redstone_common::config::GOOGLE;
use serde_json::Value;

const MAX_EMAIL_BYTES: usize = 254;

#[derive(Clone, Debug, Default)]
pub struct Person {
    pub issuer: String,
    pub subject: String,
    /// Empty if there is none, or if the provider says that it is not verified.
    pub email: String,
    /// The domain of `email`, in lower case, if the provider vouches for it.
    pub domain: Option<String>,
    /// What they might be called here, best first.
    pub names: Vec<String>,
    pub groups: Option<Vec<String>>,
    /// Entra leaves the groups out of the token of someone who is in more than 200.
    pub has_too_many_groups: bool,
}

impl Person {
    /// `token` holds the verified claims. `profile`, from the userinfo endpoint, fills its gaps.
    pub fn read(token: &Value, profile: Option<&Value>, groups_claim: &str) -> Self {
        let sources = || [token].into_iter().chain(profile);
        let text = |name: &str| sources().find_map(|claims| claims[name].as_str());
        // One source's word for one address is no word for the other's.
        let emails = sources().filter_map(|claims| Some((email(claims)?, is_verified(claims))));
        let (email, is_verified) =
            emails.min_by_key(|(_, said)| said.is_none()).unwrap_or_default();
        // Anyone who once read mail at an address can have a private Google account under it.
        let is_managed = token["iss"] != GOOGLE || text("hd").is_some();
        let domain = email.rsplit_once('@').filter(|_| is_verified == Some(true) && is_managed);
        let names = [text("preferred_username"), Some(email), text("name")];
        Self {
            issuer: token["iss"].as_str().unwrap_or_default().into(),
            subject: token["sub"].as_str().unwrap_or_default().into(),
            email: if is_verified == Some(false) { "" } else { email }.into(),
            domain: domain.map(|(_, domain)| domain.to_ascii_lowercase()),
            names: names.into_iter().flatten().map(String::from).collect(),
            groups: sources().find_map(|claims| groups(claims, groups_claim)),
            has_too_many_groups: token["_claim_names"].get(groups_claim).is_some(),
        }
    }
}

fn email(claims: &Value) -> Option<&str> {
    claims["email"].as_str().filter(|email| {
        email.len() <= MAX_EMAIL_BYTES
            && email.matches('@').count() == 1
            && !email.contains(|c: char| c.is_control() || c.is_whitespace())
    })
}

/// Cognito writes it as text. Entra has `xms_edov` instead, if it is asked to.
fn is_verified(claims: &Value) -> Option<bool> {
    match claims.get("email_verified").or(claims.get("xms_edov"))? {
        Value::Bool(said) => Some(*said),
        Value::String(said) => Some(said.eq_ignore_ascii_case("true") || said == "1"),
        _ => None,
    }
}

/// Auth0's claims are named like URLs, so the whole name is tried before it is read as a path.
fn groups(claims: &Value, name: &str) -> Option<Vec<String>> {
    let nested = || name.split('.').try_fold(claims, |within, key| within.get(key));
    match claims.get(name).or_else(nested)? {
        Value::String(only) => Some(vec![only.clone()]),
        Value::Array(all) => Some(all.iter().filter_map(Value::as_str).map(String::from).collect()),
        // Zitadel's roles, each with its organisations. `"admin": false` is no membership.
        Value::Object(all) => {
            let held = all.iter().filter(|(_, said)| said.is_object() || **said == true);
            Some(held.map(|(name, _)| name.clone()).collect())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_domain_counts_only_where_the_provider_vouches_for_that_address() {
        let (ada, none) = ("ada@Acme.example", json!({}));
        for (token, profile, email, is_vouched) in [
            (json!({"email": ada, "email_verified": true}), &none, ada, true),
            (json!({"email": ada, "email_verified": "true"}), &none, ada, true),
            (json!({"email": ada, "xms_edov": true}), &none, ada, true),
            (json!({"email": ada}), &json!({"email": ada, "email_verified": true}), ada, true),
            (json!({"email": ada}), &json!({"email_verified": true}), ada, false),
            (json!({"email": ada, "email_verified": false}), &none, "", false),
            (json!({"email": "a@b@acme.example", "email_verified": true}), &none, "", false),
            (json!({"iss": GOOGLE, "email": ada, "email_verified": true}), &none, ada, false),
            (
                json!({"iss": GOOGLE, "email": ada, "email_verified": true, "hd": "x"}),
                &none,
                ada,
                true,
            ),
        ] {
            let person = Person::read(&token, Some(profile), "groups");
            let expected = (email, is_vouched.then_some("acme.example"));
            assert_eq!((person.email.as_str(), person.domain.as_deref()), expected, "{token}");
        }
    }

    #[test]
    fn groups_are_found_in_each_providers_form() {
        for (name, claims) in [
            ("groups", json!({"groups": ["dev", 7]})),
            ("groups", json!({"groups": "dev"})),
            ("realm_access.roles", json!({"realm_access": {"roles": ["dev"]}})),
            ("https://acme.example/groups", json!({"https://acme.example/groups": ["dev"]})),
            ("roles", json!({"roles": {"dev": {}}})),
            ("roles", json!({"roles": {"dev": true, "it": false, "sales": null}})),
        ] {
            assert_eq!(Person::read(&claims, None, name).groups.unwrap(), ["dev"]);
            assert_eq!(Person::read(&json!({}), Some(&claims), name).groups.unwrap(), ["dev"]);
        }
    }
}
