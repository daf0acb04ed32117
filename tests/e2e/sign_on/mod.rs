//! Signing in: through a real OpenID Connect provider, and from behind a proxy.

mod accounts;
mod console;
mod https;
mod protocol;
mod proxies;
mod team;
