//! A published app's origin, and which requests come from another (L5).
//!
//! Apps under one registrable domain are one site to a browser, which therefore sends an app's cookie
//! with whatever a sibling asks for. `SameSite` is no help there.

use http::header::{ORIGIN, REFERER, UPGRADE, VARY};
use http::{HeaderMap, HeaderValue, Method};

use crate::headers::{self, SEC_FETCH_DEST, SEC_FETCH_SITE};

#[derive(Clone, Debug)]
pub struct Origin {
    pub is_https: bool,
    /// In lower case.
    pub name: String,
    /// Such as `:8701`, or empty for the scheme's own.
    port: String,
}

impl Origin {
    pub fn new(is_https: bool, name: String, port: &str) -> Self {
        let is_usual = port == if is_https { ":443" } else { ":80" };
        Self { is_https, name, port: if is_usual { String::new() } else { port.into() } }
    }

    pub fn scheme(&self) -> &'static str {
        if self.is_https { "https" } else { "http" }
    }

    pub fn authority(&self) -> String {
        [self.name.as_str(), &self.port].concat()
    }

    /// What follows this origin at the start of `url`.
    fn strip_from<'a>(&self, url: &'a HeaderValue) -> Option<&'a [u8]> {
        let parts = [self.scheme(), "://", &self.name, &self.port];
        parts.iter().try_fold(url.as_bytes(), |rest, part| rest.strip_prefix(part.as_bytes()))
    }

    /// Whether a cookie may sign this request in: it is the app's own, or opens the app in a tab.
    pub fn may_sign_in(&self, method: &Method, headers: &HeaderMap) -> bool {
        !self.is_foreign(headers) || is_top_level_get(method, headers)
    }

    /// A page can make its browser leave out `Referer` and say `Origin: null`, but not lie in either.
    /// `Sec-Fetch-Site` it cannot touch, but browsers send that only over HTTPS and to `localhost`.
    fn is_foreign(&self, headers: &HeaderMap) -> bool {
        let is_own = |origin: &HeaderValue| matches!(self.strip_from(origin), Some([]));
        let mut origins = headers.get_all(ORIGIN).iter();
        match headers.get(SEC_FETCH_SITE) {
            Some(relation) if relation != "same-origin" && relation != "none" => true,
            Some(_) => origins.any(|origin| !is_own(origin) && origin != "null"),
            None if headers.contains_key(ORIGIN) => !origins.all(is_own),
            None => headers
                .get(REFERER)
                .is_some_and(|page| !matches!(self.strip_from(page), Some([] | [b'/', ..]))),
        }
    }
}

/// For an answer to a signed-in visitor. One site has one cache, from which a sibling would otherwise
/// get that answer without asking previewd.
pub fn keep_from_siblings(answer: &mut HeaderMap) {
    answer.append(VARY, HeaderValue::from_static("origin, sec-fetch-site, sec-fetch-dest"));
}

fn is_top_level_get(method: &Method, headers: &HeaderMap) -> bool {
    let is_for_a_tab = match headers.get(SEC_FETCH_DEST) {
        Some(destination) => destination == "document",
        None => !headers.contains_key(ORIGIN) && !headers.contains_key(SEC_FETCH_SITE),
    };
    method == Method::GET
        && is_for_a_tab
        && headers::is_navigation(headers)
        && !headers.contains_key(UPGRADE)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const OWN: &str = "https://crm.apps.example";

    fn signs_in(method: &str, pairs: &[(&str, &str)]) -> bool {
        let headers: HeaderMap = pairs
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        let origin = Origin::new(true, "crm.apps.example".into(), ":443");
        origin.may_sign_in(&method.parse().unwrap(), &headers)
    }

    #[test]
    fn without_fetch_metadata_origin_and_referer_decide() {
        let (sibling, page) = ("https://wiki.apps.example", ("accept", "text/html"));
        assert!(signs_in("POST", &[]) && signs_in("POST", &[("origin", OWN)]));
        assert!(signs_in("GET", &[("referer", "https://crm.apps.example/a")]));
        assert!(signs_in("GET", &[("referer", sibling), page]));
        assert!(!signs_in("GET", &[("referer", sibling)]));
        assert!(!signs_in("GET", &[("referer", "https://crm.apps.example.evil.example/")]));
        assert!(!signs_in("GET", &[("origin", sibling), page]));
        assert!(!signs_in("GET", &[("origin", sibling), ("upgrade", "websocket")]));
        assert!(!signs_in("POST", &[("origin", "null"), page]));
        assert!(!signs_in("POST", &[("origin", "http://crm.apps.example")]));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn from_another_origin_only_a_top_level_get_signs_in(
            method in "GET|HEAD|POST|DELETE|OPTIONS",
            relation in "same-origin|none|same-site|cross-site",
            mode in "navigate|cors|no-cors|websocket",
            destination in "document|iframe|object|script|image|empty",
        ) {
            let is_top_level = method == "GET" && mode == "navigate" && destination == "document";
            let sent = [
                ("sec-fetch-site", relation.as_str()),
                ("sec-fetch-mode", &mode),
                ("sec-fetch-dest", &destination),
                ("accept", "text/html"),
            ];
            prop_assert_eq!(signs_in(&method, &sent), !relation.ends_with("site") || is_top_level);
        }

        #[test]
        fn one_more_character_makes_another_origin(at in 0..=OWN.len(), extra in "[!-~]") {
            let mut origin = String::from(OWN);
            origin.insert_str(at, &extra);
            prop_assert!(!signs_in("POST", &[("origin", &origin)]));
            prop_assert!(!signs_in("POST", &[("origin", &origin), ("sec-fetch-site", "same-origin")]));
        }
    }
}
