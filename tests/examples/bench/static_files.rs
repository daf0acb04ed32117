//! A static release beside nginx, which serves the same files from a folder with `sendfile`.

use nix::sys::signal::Signal;
use redstone_tests::{Redstone, host};

use crate::proxy::{SIZES, compare_rates, start_nginx};

pub fn throughput() {
    let redstone = Redstone::start();
    let contents = SIZES.map(|(name, size)| (format!("{name}.bin"), "x".repeat(size)));
    let mut files = vec![("index.html", "<p>home</p>")];
    files.extend(contents.iter().map(|(name, content)| (name.as_str(), content.as_str())));
    redstone.import("site", &files);
    let published = redstone.ok(&["publish", "site", "--name", "site", "--access", "public"]);
    let url = format!("{}/", published["url"].as_str().unwrap().trim_end_matches('/'));
    let root = redstone.scratch("files");
    host::write_files(&root, &files);
    let location = format!("root {}; sendfile on; tcp_nopush on;", root.display());
    let (mut nginx, baseline) = start_nginx(&redstone, None, &location);

    for (path, content) in &contents {
        compare_rates("A static release and nginx", [&url, &baseline], path, content.len());
    }
    nginx.signal(Signal::SIGTERM);
    nginx.finish();
}
