//! A static release beside nginx, which serves the same files from a folder with `sendfile`.

use nix::sys::signal::Signal;
use redstone_tests::{Redstone, host, http};

use crate::proxy::{ROUNDS, SIZES, start_nginx, wrk};
use crate::report::{compare, in_turns};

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
        let load = |url: &str| {
            assert_eq!(http::get(&format!("{url}{path}")).body.len(), content.len());
            wrk(url, path).0
        };
        let [ours, theirs] = in_turns(ROUNDS, [&mut |_| load(&url), &mut |_| load(&baseline)]);
        compare(
            &format!("A static release and nginx at {path}, requests/s"),
            &ours,
            &theirs,
            "0.9 × or more",
        );
    }
    nginx.signal(Signal::SIGTERM);
    nginx.finish();
}
