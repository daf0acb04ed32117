//! Keeps a redirect on the preview's own origin, or refuses it.

use url::{Host, Position, Url};

use crate::site::APP_ORIGIN;

/// The path that `location` leads to from `request_path`, if it leads to the app itself.
///
/// It is read as a browser reads it, backslashes, tabs and all, and is written out afresh, so no
/// browser can find a host in the result that was not found here.
pub fn relative(location: &[u8], request_path: &str, own_host: &str) -> Option<String> {
    let base = Url::parse(&format!("{APP_ORIGIN}{request_path}")).ok()?;
    let url = base.join(str::from_utf8(location).ok()?).ok()?;
    let is_the_app = match url.host()? {
        Host::Domain(name) => name == "localhost" || name == own_host,
        // A server that listens on every address often calls itself 0.0.0.0.
        Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
        Host::Ipv6(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
    };
    if !is_the_app || !matches!(url.scheme(), "http" | "https") {
        return None;
    }
    let path = &url[Position::BeforePath..];
    // A path that begins with two slashes would be read as a host.
    Some(if path.starts_with("//") { format!("/.{path}") } else { path.to_owned() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const OWN: &str = "pv1.localhost";

    #[test]
    fn a_redirect_to_the_app_becomes_relative_and_any_other_is_refused() {
        for (location, expected) in [
            ("/login?next=%2F#top", Some("/login?next=%2F#top")),
            ("sibling", Some("/docs/sibling")),
            ("?page=2", Some("/docs/intro?page=2")),
            ("/grüße", Some("/gr%C3%BC%C3%9Fe")),
            ("http://localhost:3000", Some("/")),
            ("https://LOCALHOST:5173/a", Some("/a")),
            ("http://127.0.0.2:1/a", Some("/a")),
            ("http://0.0.0.0:3000/a", Some("/a")),
            ("http://[::1]:3000/a", Some("/a")),
            ("http://pv1.localhost:8701/a", Some("/a")),
            ("http://localhost//evil.example", Some("/.//evil.example")),
            ("http://pv2.localhost:8701/", None),
            ("http://localhost.evil.example/", None),
            ("http://localhost@evil.example/", None),
            ("//evil.example", None),
            ("/\\evil.example", None),
            ("/\t/evil.example", None),
            ("https:evil.example", None),
            ("javascript://localhost/%0aalert(1)", None),
            ("data:text/html,hi", None),
            ("http://[", None),
        ] {
            let found = relative(location.as_bytes(), "/docs/intro?page=1", OWN);
            assert_eq!(found.as_deref(), expected, "{location}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_accepted_redirect_leaves_the_origin(
            location in r"(https?:|/|/|\\|\.|%2e|%2f|@|\t| |#|\?|localhost|evil\.example){0,8}",
            request_path in r"/(/|a|evil\.example|\?){0,3}",
        ) {
            if let Some(path) = relative(location.as_bytes(), &request_path, OWN) {
                let page = Url::parse("https://pv1.localhost/a/b").unwrap();
                prop_assert_eq!(page.join(&path).unwrap().origin(), page.origin());
                prop_assert!(http::HeaderValue::try_from(path).is_ok());
            }
        }
    }
}
