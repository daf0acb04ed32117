//! Gives a task its model: the server's own, or one that a caller brings with a key.

use redstone_ai::{self as ai, ApiKey, Choice, Client, Gateway, Probe};
use redstone_common::config::RedstonedSettings;
use redstone_common::{Code, Error, Result, home};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

pub struct Models(Gateway);

impl Models {
    /// A mistake in `[ai]` shows when a model is asked for, so that it stops nothing else.
    pub fn new(settings: &RedstonedSettings) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        let authorities = CertificateDer::pem_slice_iter(settings.ca_pem.as_bytes());
        roots.add_parsable_certificates(authorities.filter_map(|parsed| parsed.ok()));
        let section = settings.ai.clone();
        let settings = ai::Settings {
            provider: section.provider,
            model: section.model,
            base_url: section.base_url,
            api_key: settings.api_key.clone().map(|piped| ApiKey::new(piped.0)),
            allowed_hosts: section.allowed_hosts,
            context_tokens: section.context_tokens,
            max_output_tokens: section.max_output_tokens,
            temperature: section.temperature,
            tool_protocol: section.tool_protocol,
        };
        Self(Gateway::new(settings, home::MODELS_SOCKET, roots))
    }

    pub(super) async fn probe(&self, choice: Option<Choice>) -> Result<Probe> {
        self.client(choice)?.probe().await.map_err(public)
    }

    pub(super) fn client(&self, choice: Option<Choice>) -> Result<Client> {
        self.0.model(choice).map_err(public)
    }
}

fn public(error: ai::Error) -> Error {
    Error::new(public_code(error.code.as_str()).unwrap_or(Code::Internal), error.message)
}

/// A missing egressd is reported as any missing helper is.
pub fn public_code(name: &str) -> Option<Code> {
    match name == ai::Code::EgressUnavailable.as_str() {
        true => Some(Code::Unavailable),
        false => Code::ALL.iter().copied().find(|code| code.as_str() == name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_failure_of_the_gateway_has_a_public_code() {
        for code in ai::Code::ALL {
            assert!(public_code(code.as_str()).is_some(), "{code:?}");
        }
    }
}
