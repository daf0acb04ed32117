//! Serves the console's own files, under a policy that lets no other script run (U5).

use axum::Router;
use axum::http::HeaderName;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::routing::get;
use redstone_common::config::Origins;

use super::state::Http;
use crate::sign_on::RETURN_PATH;

pub fn add(mut router: Router<Http>, origins: &Origins) -> Router<Http> {
    let Origins { preview_scheme, preview_authority, .. } = origins;
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; \
         font-src 'self'; connect-src 'self'; frame-src {preview_scheme}://*.{preview_authority}; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    for file in redstone_console::files() {
        let cache = if file.is_immutable() { "max-age=31536000, immutable" } else { "no-cache" };
        let headers = [
            (CONTENT_TYPE, file.content_type.to_owned()),
            (CACHE_CONTROL, cache.to_owned()),
            (CONTENT_SECURITY_POLICY, policy.clone()),
            // Only here: a browser refuses to navigate to an answer that has this and `sandbox` too.
            (HeaderName::from_static("cross-origin-opener-policy"), "same-origin".to_owned()),
        ];
        let serve = get(move || std::future::ready((headers.clone(), file.bytes)));
        router = match file.path {
            "/index.html" => router
                .route("/", serve.clone())
                .route("/app-sign-in", serve.clone())
                .route(RETURN_PATH, serve),
            path => router.route(path, serve),
        };
    }
    router
}
