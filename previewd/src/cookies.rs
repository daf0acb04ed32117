//! Keeps Redstone's cookies from the app, and the app's cookies on the app's own host.

use http::header::COOKIE;
use http::{HeaderMap, HeaderValue};

/// Admits a visitor to one private preview, or signs them in to one published app.
pub const ACCESS: &str = "redstone-pass";
/// Shows that this browser began the sign-in that it is finishing.
pub const NONCE: &str = "redstone-nonce";
/// Marks the cookie jar that a browser keeps for frames on another site. A frame's own `fetch` looks
/// like a tab's in every other way.
pub const FRAMED: &str = "redstone-framed";
/// What a cookie needs to be kept in such a frame.
const FOR_A_FRAME: &str = "; SameSite=None; Secure; Partitioned";

/// No script on a sibling host can set a cookie with this prefix, but it needs TLS.
fn prefix(is_https: bool) -> &'static str {
    if is_https { "__Host-" } else { "" }
}

/// A `Set-Cookie` for one of Redstone's own.
pub fn own(
    is_https: bool,
    name: &str,
    value: &str,
    max_age_s: u32,
    framed: bool,
) -> Option<HeaderValue> {
    let context = match (framed, is_https) {
        (true, _) => FOR_A_FRAME,
        (false, true) => "; SameSite=Lax; Secure",
        (false, false) => "; SameSite=Lax",
    };
    let prefix = prefix(is_https);
    format!("{prefix}{name}={value}; Path=/; Max-Age={max_age_s}; HttpOnly{context}")
        .try_into()
        .ok()
}

/// Every value sent for one of Redstone's own. A sibling's script can add to them, without TLS.
pub fn values<'a>(
    is_https: bool,
    name: &'a str,
    headers: &'a HeaderMap,
) -> impl Iterator<Item = &'a [u8]> {
    let prefix = prefix(is_https).as_bytes();
    pairs(headers).filter_map(move |pair| {
        pair.strip_prefix(prefix)?.strip_prefix(name.as_bytes())?.strip_prefix(b"=")
    })
}

fn pairs(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    headers.get_all(COOKIE).into_iter().flat_map(|header| parts(header.as_bytes()))
}

fn parts(header: &[u8]) -> impl Iterator<Item = &[u8]> {
    header.split(|byte| *byte == b';').map(<[u8]>::trim_ascii)
}

fn without_prefix<'a>(text: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
}

fn is_reserved(pair: &[u8]) -> bool {
    // A browser sends the nameless cookie `=a=b` back as `a=b`.
    let name = pair.strip_prefix(b"=").unwrap_or(pair).trim_ascii_start();
    let name =
        without_prefix(name, "__Host-").or(without_prefix(name, "__Secure-")).unwrap_or(name);
    matches!(without_prefix(name, "redstone"), Some([b'-' | b'_', ..]))
}

/// Takes Redstone's cookies out of a request.
pub fn remove_reserved(headers: &mut HeaderMap) {
    if !pairs(headers).any(is_reserved) {
        return;
    }
    let kept =
        pairs(headers).filter(|pair| !is_reserved(pair)).collect::<Vec<_>>().join(&b"; "[..]);
    match HeaderValue::from_bytes(&kept) {
        Ok(kept) if !kept.is_empty() => headers.insert(COOKIE, kept),
        _ => headers.remove(COOKIE),
    };
}

/// An app's `Set-Cookie` as the browser may have it, if at all.
pub fn confine(set_cookie: &[u8], framed: bool) -> Option<HeaderValue> {
    let mut parts = parts(set_cookie);
    let mut confined = parts.next().filter(|pair| !is_reserved(pair))?.to_vec();
    let dropped: &[&str] =
        if framed { &["domain", "samesite", "secure", "partitioned"] } else { &["domain"] };
    for attribute in parts {
        let name = attribute.split(|byte| *byte == b'=').next()?.trim_ascii();
        if !name.is_empty()
            && !dropped.iter().any(|other| name.eq_ignore_ascii_case(other.as_bytes()))
        {
            confined.extend(b"; ".iter().chain(attribute));
        }
    }
    if framed {
        confined.extend(FOR_A_FRAME.as_bytes());
    }
    HeaderValue::from_bytes(&confined).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const RESERVED: &str = "(?i-u:(__Host-|__Secure-)?redstone[-_][a-z]{0,5})";

    #[test]
    fn a_cookie_is_changed_for_a_frame_only() {
        let cookie = b"sid=a=b; Path=/; SameSite=Strict; HttpOnly; secure";
        assert_eq!(confine(cookie, false).unwrap(), cookie[..]);
        let framed = "sid=a=b; Path=/; HttpOnly; SameSite=None; Secure; Partitioned";
        assert_eq!(confine(cookie, true).unwrap(), framed);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_spelling_of_domain_survives(
            domain in r"(;[ \t]{0,2}(?i-u:domain)[ \t]{0,2}(=[a-z. ]{0,9})?){1,3}",
            framed: bool,
        ) {
            let cookie = confine(format!("domain=1; Path=/{domain}; HttpOnly").as_bytes(), framed);
            prop_assert_eq!(cookie, confine(b"domain=1; Path=/; HttpOnly", framed));
        }

        #[test]
        fn an_app_cannot_set_a_reserved_cookie(lead in r"[ \t]{0,2}(=[ \t]{0,2})?", name in RESERVED) {
            let cookie = |name: &str| confine(format!("{lead}{name}=1; Path=/").as_bytes(), false);
            prop_assert_eq!(cookie(&name), None);
            let other = String::from("my") + &name;
            prop_assert!(cookie(&other).is_some());
        }

        #[test]
        fn reserved_cookies_leave_a_request_and_the_rest_stay(
            others in prop::collection::vec("[a-q]{1,4}=[a-z=\"ä-]{0,9}", 0..4),
            name in RESERVED,
            at in 0..4usize,
            separate: bool,
        ) {
            let mut all = others.clone();
            all.insert(at.min(others.len()), format!("{name}=secret"));
            let lines = if separate { all } else { vec![all.join(";")] };
            let mut headers: HeaderMap = lines.iter().map(|line| (COOKIE, line.as_bytes().try_into().unwrap())).collect();
            remove_reserved(&mut headers);
            let left: Vec<_> = headers.values().map(|value| str::from_utf8(value.as_bytes()).unwrap()).collect();
            prop_assert_eq!(left.concat(), others.join("; "));
        }
    }
}
