//! What admins see and do: the audit log, usage, everyone's apps, and deleting a user.

mod console;
mod oversight;

use redstone_tests::{Api, Value, json};

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn id_in(site: &str) -> &str {
    site.rsplit('/').next().unwrap()
}

/// Publishes a new site, whose project is called `canary-NAME`. Returns its path in the API, and its URL.
fn publish(owner: &Api, name: &str) -> (String, String) {
    let site = owner.new_site(&format!("canary-{name}"));
    let published =
        owner.post(&format!("{site}/releases"), json!({"name": name, "access": "public"}));
    (site, text(&published.ok()["url"]).into())
}
