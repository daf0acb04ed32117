//! Judges an ID token, as section 3.1.3.7 of OpenID Connect Core asks (U8). No I/O and no clock.

use redstone_common::config::GOOGLE;
use serde_json::Value;

use super::keys::{KeySet, base64url};

/// How far the provider's clock may be from this host's.
const LEEWAY_S: f64 = 120.0;
const MAX_SUBJECT_BYTES: usize = 255;

pub struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub nonce: &'a str,
    /// In seconds since 1970.
    pub now: f64,
}

/// The token's claims, or what is wrong with it, to follow "its token".
pub fn verify(token: &str, keys: &KeySet, expected: &Expected) -> Result<Value, &'static str> {
    let mut claims = signed_claims(token, keys)?;
    // Google documents both spellings of its issuer.
    let is_issuer = |named: &str| {
        named == expected.issuer || (expected.issuer, named) == (GOOGLE, "accounts.google.com")
    };
    let is_us = |party: &Value| party.as_str() == Some(expected.client_id);
    let audience =
        claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
    let was_asked_for_by_us = claims.get("azp").map_or(audience.len() == 1, is_us);
    let subject = claims["sub"].as_str().unwrap_or_default();
    let checks = [
        (claims["iss"].as_str().is_some_and(is_issuer), "is from another issuer"),
        (audience.iter().any(is_us) && was_asked_for_by_us, "is for another audience"),
        (
            claims["exp"].as_f64().is_some_and(|end| expected.now < end + LEEWAY_S),
            "has expired, or a clock is wrong",
        ),
        (
            claims["nbf"].as_f64().is_none_or(|start| start - LEEWAY_S <= expected.now),
            "is not valid yet, so a clock is wrong",
        ),
        (claims["nonce"] == expected.nonce, "has the nonce of another sign-in"),
        ((1..=MAX_SUBJECT_BYTES).contains(&subject.len()), "has no usable subject"),
    ];
    if let Some((_, problem)) = checks.into_iter().find(|(holds, _)| !holds) {
        return Err(problem);
    }
    claims["iss"] = expected.issuer.into();
    Ok(claims)
}

fn signed_claims(token: &str, keys: &KeySet) -> Result<Value, &'static str> {
    const MALFORMED: &str = "is not a signed JSON web token";
    let json = |part| serde_json::from_slice::<Value>(&base64url(part)?).ok();
    let (signed, signature) = token.rsplit_once('.').ok_or(MALFORMED)?;
    let (header, claims) = signed.split_once('.').ok_or(MALFORMED)?;
    // `crit` names extensions that a reader must know, and Redstone knows none.
    let header = json(header).filter(|header| header.get("crit").is_none()).ok_or(MALFORMED)?;
    let (alg, signature) = header["alg"].as_str().zip(base64url(signature)).ok_or(MALFORMED)?;
    if !keys.verify(alg, header["kid"].as_str(), signed.as_bytes(), &signature) {
        return Err("has no signature by one of the provider's public keys");
    }
    json(claims).filter(Value::is_object).ok_or(MALFORMED)
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use ring::signature::{Ed25519KeyPair, KeyPair};
    use serde_json::json;

    use super::*;

    fn pair() -> Ed25519KeyPair {
        Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap()
    }

    fn token(header: Value, changes: Value) -> String {
        let mut claims = json!({"iss": GOOGLE, "aud": "us", "exp": 1000, "nonce": "n", "sub": "1"});
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let signed = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        format!("{signed}.{}", BASE64.encode(pair().sign(signed.as_bytes())))
    }

    fn judge(token: &str) -> Result<Value, &'static str> {
        let x = BASE64.encode(pair().public_key());
        let keys =
            json!({"keys": [{"kty": "oct"}, {"kty": "OKP", "crv": "Ed25519", "kid": "a", "x": x}]});
        let expected = Expected { issuer: GOOGLE, client_id: "us", nonce: "n", now: 900.0 };
        verify(token, &serde_json::from_value(keys).unwrap(), &expected)
    }

    #[test]
    fn each_claim_is_checked_in_every_form_that_providers_give_it() {
        let with = |changes| judge(&token(json!({"alg": "EdDSA"}), changes));
        for (allowed, refused, problem) in [
            (json!({"iss": "accounts.google.com"}), json!({"iss": format!("{GOOGLE}/")}), "issuer"),
            (json!({"aud": ["us"]}), json!({"aud": ["them"]}), "audience"),
            (json!({"aud": ["us", "api"], "azp": "us"}), json!({"aud": ["us", "api"]}), "audience"),
            (json!({"azp": "us"}), json!({"azp": "them"}), "audience"),
            (json!({"exp": 800.5}), json!({"exp": 700}), "expired"),
            (json!({}), json!({"exp": null}), "expired"),
            (json!({"nbf": 1000}), json!({"nbf": 1100}), "not valid yet"),
            (json!({}), json!({"nonce": null}), "nonce"),
            (json!({}), json!({"sub": ""}), "subject"),
        ] {
            assert_eq!(with(allowed).unwrap()["iss"], GOOGLE);
            assert!(with(refused).unwrap_err().contains(problem), "{problem}");
        }
    }

    #[test]
    fn the_header_cannot_choose_a_weaker_check() {
        assert!(judge(&token(json!({"alg": "EdDSA", "kid": "a"}), json!({}))).is_ok());
        for header in [
            json!({"alg": "none"}),
            json!({"alg": "HS256"}),
            json!({"alg": "RS256"}),
            json!({"alg": "EdDSA", "kid": "b"}),
            json!({"alg": "EdDSA", "crit": ["b64"]}),
            json!([]),
        ] {
            assert!(judge(&token(header.clone(), json!({}))).is_err(), "{header}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_token_with_any_character_changed_is_refused(at: prop::sample::Index, new in "[ -~]|é") {
            let good = token(json!({"alg": "EdDSA"}), json!({}));
            let (mut changed, at) = (good.clone(), at.index(good.len()));
            changed.replace_range(at..=at, &new);
            prop_assert_eq!(judge(&changed).is_ok(), changed == good);
        }
    }
}
