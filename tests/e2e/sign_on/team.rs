//! A Redstone with a provider, and a trip to that provider without a browser.

use redstone_tests::http::Response;
use redstone_tests::identity_provider::IdentityProvider;
use redstone_tests::{Api, Redstone, Value, json};

pub struct Team {
    pub provider: IdentityProvider,
    pub redstone: Redstone,
    pub nobody: Api,
}

/// A browser that is back from the provider, with the answer that it has yet to hand in.
pub struct Trip {
    pub browser: Api,
    pub answer: Value,
}

impl Trip {
    pub fn finish(&self) -> Response {
        self.browser.post("/sign-on/finish", self.answer.clone())
    }
}

impl Team {
    pub fn start(start: impl FnOnce(Redstone) -> Redstone) -> Self {
        let provider = IdentityProvider::start();
        let redstone = start(provider.trusted_by(Redstone::prepare()));
        provider.admit(&redstone);
        Self { nobody: Api::anonymous(&redstone), provider, redstone }
    }

    pub fn reconfigure(&self, settings: Value) {
        for (name, value) in settings.as_object().unwrap() {
            self.redstone.configure(name, value.clone());
        }
        self.redstone.ok(&["reload"]);
    }

    /// `begun` is the answer that named the provider's page.
    #[track_caller]
    pub fn follow(&self, begun: &Response, login: &str) -> Trip {
        let answer = self.provider.answer(begun.ok()["url"].as_str().unwrap(), login);
        Trip { browser: self.nobody.with_session(begun), answer }
    }

    #[track_caller]
    pub fn trip(&self, login: &str) -> Trip {
        self.follow(&self.nobody.post("/sign-on", json!({})), login)
    }

    #[track_caller]
    pub fn sign_on(&self, login: &str) -> Response {
        self.trip(login).finish()
    }

    /// The audit log's actions on a user, oldest first.
    pub fn actions_on(&self, name: &str) -> Vec<Value> {
        let log = Api::admin(&self.redstone).get("/audit").ok();
        let entries = log["entries"].as_array().unwrap().iter().rev();
        entries
            .filter(|entry| entry["target"] == name)
            .map(|entry| entry["action"].clone())
            .collect()
    }
}

pub fn code_in(invited: &Value) -> &str {
    invited["invite_url"].as_str().unwrap().split_once('=').unwrap().1
}
