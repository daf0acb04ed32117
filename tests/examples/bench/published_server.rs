//! A published Node server beside the same one in a container, behind nginx.

use nix::sys::signal::Signal;
use redstone_tests::{Redstone, Value};

use crate::by_hand::Server;
use crate::proxy::{PASS, SIZES, compare_rates, start_nginx};

pub fn throughput() {
    let redstone = Redstone::start();
    let sizes = Value::from_iter(SIZES);
    let script = format!(
        "const bodies = Object.entries({sizes}).map(([name, size]) => [`/${{name}}`, Buffer.alloc(size, 'x')]);
         const body = Object.fromEntries(bodies);
         require('http').createServer((from, to) => to.end(body[from.url])).listen(process.env.PORT)"
    );
    let files =
        [("package.json", r#"{"scripts": {"start": "node server.js"}}"#), ("server.js", &script)];
    redstone.import("app", &files);
    let published = redstone.ok(&["publish", "app", "--access", "public"]);
    let url = format!("{}/", published["url"].as_str().unwrap().trim_end_matches('/'));
    let server = Server::new(&redstone, &files);
    let container = server.start();
    let (mut nginx, baseline) = start_nginx(&redstone, Some(server.port), PASS);

    for (path, size) in SIZES {
        compare_rates(
            "A published server, and nginx before the same,",
            [&url, &baseline],
            path,
            size,
        );
    }
    nginx.signal(Signal::SIGTERM);
    nginx.finish();
    redstone.engine.docker(&["rm", "--force", &container]);
}
