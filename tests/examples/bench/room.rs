//! What one more preview or app takes of the whole host, with its sandboxes and the engine's part.

use redstone_tests::sql_app::FILES;
use redstone_tests::{Package, Redstone, http, json};

use crate::by_hand::Starter;
use crate::host;
use crate::report::figure;
use crate::starting::load_page_and_entry;

const COUNT: usize = 5;

/// The first is not counted, since it also pays for what all of them share.
fn each(redstone: &Redstone, measure: &str, add: impl Fn(&str)) {
    let names = Vec::from_iter((0..=COUNT).map(|number| format!("app{number}")));
    let used = || {
        host::settle();
        [host::used_mb(), host::disk_mb(redstone)]
    };
    add(&names[0]);
    let before = used();
    names[1..].iter().for_each(|name| add(name));
    for (what, (after, before)) in ["memory", "disk"].iter().zip(used().iter().zip(before)) {
        figure(&format!("{measure}: {what}, MB"), (after - before) / COUNT as f64, "");
    }
    names.iter().for_each(|name| drop(redstone.ok(&["rm", name])));
}

fn publish(redstone: &Redstone, name: &str) -> String {
    redstone.ok(&["publish", name, "--access=public"])["url"].as_str().unwrap().into()
}

pub fn for_one_more() {
    let starter = Starter::named("fullstack");
    let redstone = &starter.redstone().set("preview.warm_pool", 0).started();
    let new = |name: &str| drop(redstone.ok(&["new", name, "--starter", starter.name]));
    let query = |url: String| assert_eq!(http::get(&format!("{url}api/notes")).ok(), json!([]));
    each(redstone, "A live preview of `fullstack`", |name| {
        new(name);
        let url = redstone.preview(name);
        load_page_and_entry(&url);
        query(url);
    });
    each(redstone, "That app, published and awake", |name| {
        new(name);
        query(publish(redstone, name));
    });
    each(redstone, "The same with a package of its own", |name| {
        new(name);
        starter.registry.publish(&Package::new(name, "1.0.0"));
        redstone.ok(&["packages", "add", name, name]);
        query(publish(redstone, name));
    });
    each(redstone, "A small server with PostgreSQL, published and awake", |name| {
        redstone.import(name, &FILES);
        redstone.ok(&["db", "add", name]);
        let url = publish(redstone, name);
        assert_eq!(http::request("POST", &url, &[], "SELECT 1").ok(), json!([["1"]]));
    });
}
