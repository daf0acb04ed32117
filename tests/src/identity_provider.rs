//! A real OpenID Connect provider on loopback: `tests/fixtures/identity-provider.mjs`. It is at
//! `localhost`, which to a browser is another site than the console's `127.0.0.1`.

use std::collections::BTreeMap;

use crate::certificates::Certificates;
use crate::{Page, Redstone, Running, Value, host, http, json, wait_for};

pub const CLIENT_ID: &str = "redstone";
/// With signs that Basic authentication must encode.
pub const CLIENT_SECRET: &str = "canary~5e1f+secret:%20/=";

pub struct IdentityProvider {
    pub issuer: String,
    /// The host and port behind TLS that the habit `otherHost` uses.
    pub other_host: String,
    pub certificates: Certificates,
    _server: Running,
}

impl IdentityProvider {
    pub fn start() -> Self {
        let (certificates, mut node) =
            (Certificates::for_names(&["localhost"]), host::command("node"));
        node.arg(host::repository().join("tests/fixtures/identity-provider.mjs"));
        node.args([&certificates.cert_file, &certificates.key_file]);
        let mut server = Running::start(node.args([CLIENT_ID, CLIENT_SECRET]));
        let (issuer, other_host) = wait_for("the identity provider to listen", || {
            assert!(!server.has_ended(), "the identity provider ended: {}", server.stderr());
            let printed = server.stdout();
            let (plain, secure) =
                printed.split_once("ports ")?.1.split_once('\n')?.0.split_once(' ')?;
            Some((format!("http://localhost:{plain}"), format!("localhost:{secure}")))
        });
        Self { issuer, other_host, certificates, _server: server }
    }

    /// Turns single sign-on on. Once Redstone has started, call [`Self::admit`].
    pub fn trusted_by(&self, redstone: Redstone) -> Redstone {
        redstone
            .set("oidc.issuer", self.issuer.as_str())
            .set("oidc.client_id", CLIENT_ID)
            .set("oidc.client_secret", CLIENT_SECRET)
            .set("oidc.provider_name", "Acme ID")
    }

    /// Registers the address to return to.
    pub fn admit(&self, redstone: &Redstone) {
        self.change(json!({"redirect": format!("{}/sign-on", redstone.api_url())}));
    }

    /// Sets some of the script's `habits`, or with `rotate` replaces its RSA key.
    #[track_caller]
    pub fn change(&self, habits: Value) {
        http::request("POST", &format!("{}/control", self.issuer), &[], habits.to_string()).ok();
    }

    /// Signs in at `url` without a browser, and gives the parameters with which one would return.
    #[track_caller]
    pub fn answer(&self, url: &str, login: &str) -> Value {
        let (mut url, mut jar) = (url.to_owned(), BTreeMap::new());
        while url.starts_with(&self.issuer) {
            let cookies = Vec::from_iter(jar.iter().map(|(name, value)| format!("{name}={value}")));
            let response =
                http::request("GET", &url, &[("cookie", cookies.join("; ").as_str())], "");
            for line in response.headers.get_all("set-cookie") {
                let pair = line.to_str().unwrap().split(';').next().unwrap();
                jar.extend(
                    pair.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())),
                );
            }
            url = match response.header("location").unwrap_or_else(|| panic!("{response:?}")) {
                page if page.starts_with('/') => format!("{}{page}?login={login}", self.issuer),
                next => next.into(),
            };
        }
        let pairs =
            url.split_once('?').unwrap().1.split('&').filter_map(|pair| pair.split_once('='));
        // Only the issuer has signs that are escaped.
        pairs.map(|(name, value)| (name, value.replace("%3A", ":").replace("%2F", "/"))).collect()
    }
}

/// On the provider's page. Their address is `LOGIN@acme.example`, so their account is named `login`.
#[track_caller]
pub fn sign_in(page: &Page, login: &str) {
    page.fill("[name=login]", login);
    page.press("[name=login]", "Enter");
}
