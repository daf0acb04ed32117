//! The calls to the provider, through egressd: discovery, the token, the keys and the profile.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use hyper::http::request::Builder;
use hyper::{Request, StatusCode};
use redstone_common::config::{
    DISCOVERY_PATH, GOOGLE, Oidc, PipedSecret, RedstonedSettings, is_safe_for_sign_on, malformed,
};
use redstone_common::{Code, Error, Result, home, lock};
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::flows::{Flow, Purpose};
use super::keys::KeySet;
use super::token::{self, Expected};
use crate::names::quoted;
use crate::outbound::{Failure, Outbound};

const PATIENCE: Duration = Duration::from_secs(15);
const MOST_ANSWER_BYTES: usize = 1 << 20;
const METADATA_LASTS: Duration = Duration::from_secs(5 * 60);
/// Entra's addresses for the people of every organisation at once, and for all personal accounts.
const ANY_TENANT: [&str; 4] =
    ["/common", "/organizations", "/consumers", "/9188040d-6c67-4c5b-b112-36a304b66dad"];

pub struct Provider {
    settings: Oidc,
    secret: Option<PipedSecret>,
    /// Without a slash at its end.
    issuer: String,
    pub return_to: String,
    wants_groups: bool,
    outbound: Outbound,
    known: Mutex<Option<(Instant, Arc<Metadata>)>>,
}

/// The provider's discovery document.
#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    scopes_supported: Option<Vec<String>>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

/// What a code was redeemed for.
pub struct Grant {
    /// Of the ID token, which has passed every check.
    pub claims: Value,
    access_token: String,
}

impl Provider {
    pub fn new(
        settings: &RedstonedSettings,
        issuer: Url,
        return_to: String,
        wants_groups: bool,
    ) -> Result<Self> {
        if settings.oidc.client_id.is_empty() {
            return Err(malformed("oidc.client_id", "it must be set along with oidc.issuer"));
        }
        let is_entra =
            issuer.host_str().is_some_and(|host| host.starts_with("login.microsoftonline."));
        if is_entra && ANY_TENANT.contains(&issuer.path().trim_end_matches("/v2.0")) {
            return Err(malformed("oidc.issuer", "it must name your own tenant, by its id"));
        }
        Ok(Self {
            settings: settings.oidc.clone(),
            secret: settings.client_secret.clone(),
            issuer: issuer.as_str().trim_end_matches('/').into(),
            return_to,
            wants_groups,
            outbound: Outbound::new(home::SIGN_ON_SOCKET, &settings.ca_pem)?,
            known: Mutex::default(),
        })
    }

    pub async fn page_for(&self, flow: &Flow, ask_again: bool) -> Result<String> {
        let metadata = self.metadata().await?;
        let mut scopes = vec!["openid", "email", "profile"];
        // Okta and Dex tell groups only under this scope, and Keycloak refuses one that it lacks.
        if self.wants_groups && lists(&metadata.scopes_supported, "groups") {
            scopes.push("groups");
        }
        scopes.extend(self.settings.extra_scopes.iter().map(String::as_str));
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, flow.verifier.as_bytes()));
        let prompt = if metadata.issuer == GOOGLE { "select_account" } else { "login" };
        let mut url = self.endpoint(&metadata.authorization_endpoint)?;
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &self.settings.client_id)
            .append_pair("redirect_uri", &self.return_to)
            .append_pair("scope", &scopes.join(" "))
            .append_pair("state", &flow.state)
            .append_pair("nonce", &flow.nonce)
            .append_pair("code_challenge", &challenge)
            .append_pair("code_challenge_method", "S256")
            .extend_pairs(ask_again.then_some(("prompt", prompt)));
        Ok(url.into())
    }

    /// `from` is the issuer that the browser's return named, if it named one (RFC 9207).
    pub async fn redeem(&self, flow: &Flow, code: &str, from: &str) -> Result<Grant> {
        let refused = |problem: &str| {
            let message =
                format!("the provider's answer is refused: {problem}; try again, or tell an admin");
            Error::new(Code::Unauthenticated, message)
        };
        let metadata = self.metadata().await?;
        if !from.is_empty() && from != metadata.issuer {
            return Err(refused("it names another issuer"));
        }
        let tokens = self.ask_for_tokens(&metadata, flow, code).await?;
        let Some(id_token) = tokens["id_token"].as_str() else {
            return Err(refused(&match tokens["error"].as_str() {
                Some(error) => format!("it answered the code with {}", quoted(error)),
                None => "it has no ID token".into(),
            }));
        };
        // Anew each time, so that a new key works, and a withdrawn one stops, at once.
        let keys: KeySet = self.get("keys", &metadata.jwks_uri, None).await?;
        let expected = Expected {
            issuer: &metadata.issuer,
            client_id: &self.settings.client_id,
            nonce: &flow.nonce,
            now: redstone_store::now() as f64 / 1000.0,
        };
        let claims = token::verify(id_token, &keys, &expected);
        Ok(Grant {
            claims: claims.map_err(|problem| refused(&format!("its token {problem}")))?,
            access_token: tokens["access_token"].as_str().unwrap_or_default().into(),
        })
    }

    /// The claims of the userinfo endpoint, if the provider has one.
    pub async fn profile(&self, grant: &Grant) -> Result<Option<Value>> {
        let metadata = self.metadata().await?;
        let Some(url) = &metadata.userinfo_endpoint else { return Ok(None) };
        let profile: Value = self.get("profile", url, Some(&grant.access_token)).await?;
        if profile["sub"] != grant.claims["sub"] {
            return Err(broken("its profile is of another subject than its token"));
        }
        Ok(Some(profile))
    }

    /// Tries all that needs no person. A provider judges the client before the made-up code.
    pub async fn probe(&self) -> Result<()> {
        let metadata = self.discover().await?;
        self.endpoint(&metadata.authorization_endpoint)?;
        if self.get::<KeySet>("keys", &metadata.jwks_uri, None).await?.keys.is_empty() {
            return Err(broken("it has no public key; have it sign ID tokens with RS256"));
        }
        self.ask_for_tokens(&metadata, &Flow::new(Purpose::SignIn), "doctor").await.map(drop)
    }

    async fn metadata(&self) -> Result<Arc<Metadata>> {
        let known = lock(&self.known).clone().filter(|(since, _)| since.elapsed() < METADATA_LASTS);
        match known {
            Some((_, metadata)) => Ok(metadata),
            None => self.discover().await,
        }
    }

    async fn discover(&self) -> Result<Arc<Metadata>> {
        let url = format!("{}{DISCOVERY_PATH}", self.issuer);
        let metadata: Arc<Metadata> = Arc::new(self.get("discovery document", &url, None).await?);
        if metadata.issuer.trim_end_matches('/') != self.issuer {
            let own = Url::parse(&metadata.issuer).map(String::from).unwrap_or_default();
            return Err(broken(&format!(
                "it calls itself {own:.200}, and oidc.issuer must be the same"
            )));
        }
        *lock(&self.known) = Some((Instant::now(), metadata.clone()));
        Ok(metadata)
    }

    /// The token endpoint's answer, unless it refuses the client itself.
    async fn ask_for_tokens(&self, metadata: &Metadata, flow: &Flow, code: &str) -> Result<Value> {
        let client_id = self.settings.client_id.as_str();
        let mut request = Request::post(self.endpoint(&metadata.token_endpoint)?.as_str())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut fields = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", self.return_to.as_str()),
            ("code_verifier", flow.verifier.as_str()),
        ];
        let methods = &metadata.token_endpoint_auth_methods_supported;
        let only_posts =
            lists(methods, "client_secret_post") && !lists(methods, "client_secret_basic");
        match self.secret.as_ref().map(PipedSecret::expose) {
            None => fields.push(("client_id", client_id)),
            Some(secret) if only_posts => {
                fields.extend([("client_id", client_id), ("client_secret", secret)])
            }
            Some(secret) => request = request.header(AUTHORIZATION, basic(client_id, secret)),
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let (status, body) = self.send(request, form).await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let error = answer["error"].as_str().unwrap_or_default();
        if status == StatusCode::UNAUTHORIZED
            || ["invalid_client", "unauthorized_client"].contains(&error)
        {
            return Err(broken("it does not accept oidc.client_id and oidc.client_secret"));
        }
        if !answer.is_object() || status.is_server_error() {
            return Err(broken(&format!("its token endpoint answered {status}")));
        }
        Ok(answer)
    }

    async fn get<T: DeserializeOwned>(
        &self,
        what: &str,
        url: &str,
        token: Option<&str>,
    ) -> Result<T> {
        let mut request = Request::get(self.endpoint(url)?.as_str());
        if let Some(token) = token {
            request = request.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        match self.send(request, String::new()).await? {
            (StatusCode::OK, body) => serde_json::from_slice(&body).map_err(|_| {
                broken(&format!("it did not send its {what} as OpenID Connect's JSON"))
            }),
            (status, _) => Err(broken(&format!("asked for its {what}, it answered {status}"))),
        }
    }

    async fn send(&self, request: Builder, body: String) -> Result<(StatusCode, Bytes)> {
        let request = request.header(ACCEPT, "application/json").header(USER_AGENT, "Redstone");
        let request = request.body(Full::new(Bytes::from(body)));
        let request = request.map_err(|cause| broken(&cause.to_string()))?;
        match tokio::time::timeout(PATIENCE, self.exchange(request)).await {
            Ok(answer) => answer.map_err(|cause| broken(&cause.to_string())),
            Err(_) => Err(broken("it does not answer, or egressd does not")),
        }
    }

    async fn exchange(
        &self,
        request: Request<Full<Bytes>>,
    ) -> Result<(StatusCode, Bytes), Failure> {
        let (head, body) = self.outbound.send(request).await?.into_parts();
        Ok((head.status, Limited::new(body, MOST_ANSWER_BYTES).collect().await?.to_bytes()))
    }

    /// The console opens one of these, and the secret is sent to another.
    fn endpoint(&self, text: &str) -> Result<Url> {
        let may_be_plain = self.issuer.starts_with("http:");
        let is_safe =
            |url: &Url| is_safe_for_sign_on(url) && (may_be_plain || url.scheme() == "https");
        let url = Url::parse(text).ok().filter(is_safe);
        url.ok_or_else(|| broken(&format!("its endpoint {} is not an https URL", quoted(text))))
    }
}

fn lists(list: &Option<Vec<String>>, wanted: &str) -> bool {
    list.iter().flatten().any(|item| item == wanted)
}

/// Each half is form-encoded first (RFC 6749, section 2.3.1).
fn basic(client_id: &str, secret: &str) -> String {
    let encode = |half: &str| String::from_iter(form_urlencoded::byte_serialize(half.as_bytes()));
    format!("Basic {}", BASE64_STANDARD.encode([client_id, secret].map(encode).join(":")))
}

fn broken(problem: &str) -> Error {
    Error::new(Code::Unavailable, format!("cannot use the single sign-on provider: {problem}"))
}
