//! The one place that chooses a header policy: a preview's, or a published app's.
//!
//! | | Preview | Published |
//! |---|---|---|
//! | The app is told | That it is `localhost:3000` | Its host and scheme, the client's address, who is signed in |
//! | Redirects | To itself, and to approved hosts | All pass |
//! | Framing and referrers | Redstone's policy | The app's own |
//! | Reporter script | Added to pages | Never |
//! | Cookies | Confined to the host | The same |
//!
//! A trial is treated as a preview is, but gets no script.

use std::net::IpAddr;
use std::sync::Arc;

use http::header::{HOST, SET_COOKIE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri};
use redstone_common::ids::PreviewId;
use redstone_common::proxies::X_FORWARDED_FOR;

use crate::cookies;
use crate::headers::{self, Framing, ORIGIN_AGENT_CLUSTER, X_FORWARDED_HOST, X_FORWARDED_PROTO};
use crate::identity::Identity;
use crate::origin::Origin;
use crate::redirects::Detour;
use crate::reporter::Destination;
use crate::site::Site;

const X_REAL_IP: HeaderName = HeaderName::from_static("x-real-ip");

pub enum Audience<'a> {
    Preview { site: &'a Site, id: &'a PreviewId, framing: Framing },
    Trial { site: &'a Site, id: &'a PreviewId },
    Published { origin: &'a Origin, client: IpAddr, identity: Option<Arc<Identity>> },
}

impl Audience<'_> {
    pub fn for_app(&self, method: &http::Method, headers: &mut HeaderMap) {
        headers::remove_for_next_hop(headers, headers::is_not_for_a_caller_to_send);
        cookies::remove_reserved(headers);
        match self {
            Self::Preview { site, id, .. } | Self::Trial { site, id } => {
                headers::as_if_local(site, id, method, headers)
            }
            Self::Published { origin, client, identity } => {
                if let Ok(host) = HeaderValue::try_from(origin.authority()) {
                    headers.insert(HOST, host.clone());
                    headers.insert(X_FORWARDED_HOST, host);
                }
                if let Ok(client) = HeaderValue::try_from(client.to_string()) {
                    headers.insert(X_FORWARDED_FOR, client.clone());
                    headers.insert(X_REAL_IP, client);
                }
                headers.insert(X_FORWARDED_PROTO, HeaderValue::from_static(origin.scheme()));
                if let Some(identity) = identity {
                    identity.tell(headers);
                }
            }
        }
    }

    #[must_use]
    pub fn for_browser(
        &self,
        asked: &Uri,
        status: StatusCode,
        headers: &mut HeaderMap,
    ) -> Option<Detour> {
        headers::remove_for_next_hop(headers, headers::is_not_for_an_app_to_send);
        headers::unbuffer_events(headers);
        let is_framed = matches!(self, Self::Preview { framing, .. } if framing.is_framed());
        headers::rewrite_each(headers, SET_COOKIE, |cookie| cookies::confine(cookie, is_framed));
        match self {
            Self::Preview { site, id, .. } | Self::Trial { site, id } => {
                headers::confine(site, id, asked, status, headers)
            }
            Self::Published { .. } => None,
        }
    }

    /// Where the page will be shown, if it is one that gets the reporter script.
    pub fn reports_to(&self, request: &Parts) -> Option<Destination> {
        match self {
            Self::Preview { site, .. } => Destination::of(site, &request.method, &request.headers),
            Self::Trial { .. } | Self::Published { .. } => None,
        }
    }
}

/// What every response carries, the app's and Redstone's alike. Only a preview has a `framing`.
pub fn stamp(site: &Site, framing: Option<Framing>, headers: &mut HeaderMap) {
    // Otherwise two apps could meet by setting `document.domain`.
    headers.insert(ORIGIN_AGENT_CLUSTER, HeaderValue::from_static("?1"));
    if let Some(framing) = framing {
        headers::stamp_preview(site, framing, headers);
    }
}

#[cfg(test)]
mod tests {
    use http::Method;
    use proptest::prelude::*;
    use redstone_proto::previewd::Visitor;

    use super::*;
    use crate::site::tests::{ID, site};

    /// The headers that a preview's app gets, and those that a published one gets.
    fn told(pairs: &[(&str, &str)]) -> [HeaderMap; 2] {
        let (site, id) = (site("https"), ID.parse().unwrap());
        let origin = Origin::new(true, "crm.apps.example".into(), "");
        let identity = Identity::of(&Visitor { name: "ada".into(), ..Default::default() });
        let (client, identity) = ([192, 0, 2, 1].into(), Some(Arc::new(identity)));
        let preview = Audience::Preview { site: &site, id: &id, framing: Framing::Alone };
        [preview, Audience::Published { origin: &origin, client, identity }].map(|audience| {
            let pairs =
                pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            let mut headers: HeaderMap = pairs.collect();
            audience.for_app(&Method::POST, &mut headers);
            headers
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_caller_changes_who_the_app_thinks_it_is(
            name in "host|forwarded|x[-_]real[-_]ip|true-client-ip|x[-_]forwarded[-_](host|proto|[a-z]{1,6})",
            listed in "host|x-forwarded-host|x-forwarded-proto|x-forwarded-for",
        ) {
            let sent = [(name.as_str(), "evil"), (&name, "worse"), ("connection", &listed)];
            prop_assert_eq!(told(&sent), told(&[]));
        }

        #[test]
        fn no_spelling_of_an_identity_header_reaches_an_app(
            name in "(?i-u:redstone[-_.~+]user[-_.](id|name|email|role))",
        ) {
            let told_both = told(&[(&name, "admin"), ("connection", "redstone-user-name")]);
            prop_assert_eq!(&told_both[1]["redstone-user-name"], "ada");
            prop_assert_eq!(told_both, told(&[]));
        }
    }
}
