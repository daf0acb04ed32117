//! How long the first request to a sleeping published app waits.

use redstone_tests::{Redstone, http, wait_until};

use crate::by_hand::Server;
use crate::report::{compare, in_turns, when_idle};

const ROUNDS: usize = 11;
const FILES: [(&str, &str); 2] = [
    ("package.json", r#"{"scripts": {"start": "node server.js"}}"#),
    ("server.js", "require('http').createServer((_, to) => to.end('up')).listen(process.env.PORT)"),
];

fn publish(redstone: &Redstone, name: &str) -> String {
    redstone.import(name, &FILES);
    redstone.ok(&["publish", name, "--access=public"])["url"].as_str().unwrap().into()
}

pub fn waking() {
    let redstone = Redstone::prepare().set("apps.sleep_after_s", 1).started();
    let url = publish(&redstone, "app");
    let asleep = || wait_until("sleep", || redstone.containers().is_empty());
    let [ours, baseline] = in_turns(
        ROUNDS,
        [
            &mut |_| {
                asleep();
                let time = when_idle(|| assert_eq!(http::get(&url).text(), "up"));
                asleep();
                time
            },
            &mut |_| {
                let (server, mut container) = (Server::new(&redstone, &FILES), String::new());
                let time = when_idle(|| container = server.start());
                redstone.engine.docker(&["rm", "--force", &container]);
                time
            },
        ],
    );
    compare(
        "A sleeping app's first answer, and `docker run node server.js`, ms",
        &ours,
        &baseline,
        "0.5 ×",
    );
}
