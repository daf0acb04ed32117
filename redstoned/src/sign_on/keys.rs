//! The provider's public keys (RFC 7517), and which of ring's algorithms checks a signature with one.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct KeySet {
    pub keys: Vec<Key>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Key {
    kid: Option<String>,
    kty: String,
    alg: Option<String>,
    r#use: Option<String>,
    crv: String,
    n: String,
    e: String,
    x: String,
    y: String,
}

/// Some providers pad it, although they should not.
pub fn base64url(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}

impl KeySet {
    /// `none` and the algorithms with a shared secret never verify.
    pub fn verify(&self, alg: &str, kid: Option<&str>, message: &[u8], signature: &[u8]) -> bool {
        let fits = |key: &&Key| {
            kid.is_none_or(|kid| key.kid.as_deref().is_none_or(|own| own == kid))
                && key.alg.as_deref().is_none_or(|own| own == alg)
                && key.r#use.as_deref().is_none_or(|purpose| purpose == "sig")
        };
        self.keys.iter().filter(fits).any(|key| key.verify(alg, message, signature).is_some())
    }
}

impl Key {
    fn verify(&self, alg: &str, message: &[u8], signature: &[u8]) -> Option<()> {
        let rsa = |parameters: &signature::RsaParameters| {
            // Java writes a sign byte first, which ring refuses.
            let n = Vec::from_iter(base64url(&self.n)?.into_iter().skip_while(|byte| *byte == 0));
            let key = RsaPublicKeyComponents { n, e: base64url(&self.e)? };
            key.verify(parameters, message, signature).ok()
        };
        let on_curve = |algorithm: &'static dyn VerificationAlgorithm, point: Vec<u8>| {
            UnparsedPublicKey::new(algorithm, point).verify(message, signature).ok()
        };
        // SEC 1's uncompressed form.
        let point = || Some([vec![4], base64url(&self.x)?, base64url(&self.y)?].concat());
        match (alg, self.kty.as_str(), self.crv.as_str()) {
            ("RS256", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            ("RS384", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            ("RS512", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            ("PS256", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA256),
            ("PS384", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA384),
            ("PS512", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA512),
            ("ES256", "EC", "P-256") => on_curve(&signature::ECDSA_P256_SHA256_FIXED, point()?),
            ("ES384", "EC", "P-384") => on_curve(&signature::ECDSA_P384_SHA384_FIXED, point()?),
            ("EdDSA" | "Ed25519", "OKP", "Ed25519") => {
                on_curve(&signature::ED25519, base64url(&self.x)?)
            }
            _ => None,
        }
    }
}
