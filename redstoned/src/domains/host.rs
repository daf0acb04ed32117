//! Which names can be custom domains (L4).

use redstone_common::config::RedstonedSettings;
use redstone_common::{Error, Result};
use url::Url;

use crate::names::quoted;

/// Leaves room for the label of the proof's record.
const MOST_BYTES: usize = 240;

/// A host name in its one spelling: ASCII, in lower case, and beneath a public suffix.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Host(String);

impl std::str::FromStr for Host {
    type Err = Error;

    /// It may be pasted from an address bar or a zone file.
    fn from_str(text: &str) -> Result<Self> {
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
                && !label.starts_with('-')
                && !label.ends_with('-')
        };
        let name = text.trim();
        let name = name.strip_prefix("https://").or(name.strip_prefix("http://")).unwrap_or(name);
        let name = name.strip_suffix(['/', '.']).unwrap_or(name);
        match (name.len() <= 4 * MOST_BYTES).then(|| url::Host::parse(name)) {
            Some(Ok(url::Host::Domain(name)))
                if name.len() <= MOST_BYTES
                    && name.split('.').all(is_label)
                    && psl::domain_str(&name).is_some() =>
            {
                Ok(Self(name))
            }
            _ => Err(Error::invalid(format!(
                "{} is not a domain such as tools.example.com; give no port, path, wildcard or IP address",
                quoted(text)
            ))),
        }
    }
}

impl Host {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn is_within(&self, domain: &str) -> bool {
        self.0.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }
}

impl std::fmt::Display for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

/// The names that this Redstone uses itself.
pub struct OwnNames {
    /// The console's registrable domain, if it has one.
    console_site: Option<String>,
    previews: String,
    pub apps: String,
}

impl OwnNames {
    pub fn of(settings: &RedstonedSettings) -> Self {
        Self::new(&settings.origins.api, &settings.preview.domain, &settings.apps.domain)
    }

    fn new(console: &str, previews: &str, apps: &str) -> Self {
        let console = Url::parse(console).ok();
        let console = console.as_ref().and_then(Url::domain);
        let site = console.and_then(|name| psl::domain_str(name.trim_end_matches('.')));
        let apps = if apps.is_empty() { previews } else { apps };
        Self {
            console_site: site.map(String::from),
            previews: previews.to_ascii_lowercase(),
            apps: apps.to_ascii_lowercase(),
        }
    }

    pub fn allow(&self, host: &Host) -> Result<()> {
        if let Some(site) = self.console_site.as_ref().filter(|site| host.is_within(site)) {
            return Err(Error::invalid(format!(
                "{host} is on the console's site, {site}, where an app could set the console's \
                 cookies; use a name under another registered domain"
            )));
        }
        let own = [self.apps.as_str(), &self.previews, "localhost"];
        own.into_iter().find(|domain| host.is_within(domain)).map_or(Ok(()), |domain| {
            Err(Error::invalid(format!(
                "names under {domain} are Redstone's to give out; use a domain of your own, or choose \
                 the app's name with `redstone publish PROJECT --name NAME`"
            )))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_domain_is_read_as_people_paste_it() {
        for same in ["Tools.Example.com", " https://tools.example.com/\r\n", "tools.example.com."] {
            assert_eq!(same.parse::<Host>().unwrap().as_str(), "tools.example.com");
        }
        assert_eq!("bücher.example".parse::<Host>().unwrap().as_str(), "xn--bcher-kva.example");
        let long = "abcdefgh.".repeat(27) + "example";
        let bad = "com co.uk 10.0.0.1 0x7f.1 [::1] *.a.example a.example:80 a.example/x u@a.example \
                   a..example -a.example _a.example a.example..";
        for text in bad.split(' ').chain(["", "a b.example", &long]) {
            assert!(text.parse::<Host>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_spelling_gets_a_name_on_the_consoles_site_or_under_redstones_domains(
            labels in "([a-z]{1,3}[.。]){0,2}",
            own in r"(?i-u:corp\.co\.uk|pv\.example\.net|apps\.example\.org)|ｃorp\.co\.uk|c%6frp\.co\.uk",
            end in "[./]?",
        ) {
            let names = OwnNames::new("https://build.corp.co.uk", "PV.example.net", "apps.example.org");
            let allows = |text: String| names.allow(&text.parse().unwrap()).is_ok();
            let (taken, twin) = (format!("{labels}{own}{end}"), format!("{labels}my{own}{end}"));
            prop_assert!(!allows(taken) && allows(twin));
        }
    }
}
