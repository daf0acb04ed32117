//! What Redstone adds between an edit and its hot reload, and to a whole page load.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use redstone_proto::v1::WriteFileRequest;
use redstone_proto::v1::files_client::FilesClient;
use redstone_tests::{Browser, Redstone, block_on, http};

use crate::by_hand::{Checkout, Starter};
use crate::report::{compare, in_turns, milliseconds};
use crate::starting::load_page_and_entry;

const APP: &str = "src/App.tsx";
const MODULES: usize = 500;
/// Past the time in which a watcher takes two edits for one.
const BETWEEN_EDITS: Duration = Duration::from_millis(300);

/// Vite's end of hot reload, as a page hears it.
struct HotSocket(BufReader<TcpStream>);

impl HotSocket {
    fn open(url: &str) -> Self {
        load_page_and_entry(url);
        let (mut stream, host) = http::connect(url);
        let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
            Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: vite-hmr";
        write!(stream, "GET / HTTP/1.1\r\nHost: {host}\r\n{upgrade}\r\n\r\n").unwrap();
        let mut socket = Self(BufReader::new(stream));
        assert!(socket.0.by_ref().lines().any(|line| line.unwrap().is_empty()));
        socket.wait_for("connected");
        socket
    }

    fn wait_for(&mut self, text: &str) {
        let mut read = |count: usize| {
            let mut bytes = vec![0; count];
            self.0.read_exact(&mut bytes).unwrap();
            bytes
        };
        loop {
            let length = match read(2)[1] {
                126 => u16::from_be_bytes(read(2).try_into().unwrap()).into(),
                short => usize::from(short),
            };
            if String::from_utf8_lossy(&read(length)).contains(text) {
                return;
            }
        }
    }

    fn time_edit(&mut self, url: &str, write: impl FnOnce()) -> f64 {
        http::get(&format!("{url}{APP}"));
        std::thread::sleep(BETWEEN_EDITS);
        milliseconds(|| {
            write();
            self.wait_for(APP);
        })
    }
}

/// The starter with `more` files, served by Redstone and by Vite alone.
fn side_by_side(more: &[(&str, &str)], measure: impl FnOnce(&Redstone, &str, &Checkout, &str)) {
    let starter = Starter::named("react");
    let redstone = starter.redstone().set("preview.warm_pool", 0).started();
    redstone.ok(&["new", "app"]);
    more.iter().for_each(|(path, content)| redstone.put("app", path, content));
    let mut checkout = starter.checkout(&redstone, more);
    checkout.run(&["npm", "ci"]);
    let direct = checkout.serve();
    measure(&redstone, &redstone.preview("app"), &checkout, &direct);
}

pub fn hot_reloads() {
    side_by_side(&[], |redstone, url, checkout, direct| {
        let (mut ours, mut theirs) = (HotSocket::open(url), HotSocket::open(direct));
        let (source, mut files) = (redstone.cat("app", APP), FilesClient::new(redstone.channel()));
        let edited = |round| source.replace("starts here", &format!("is at edit {round}"));
        let [ours, baseline] = in_turns(
            30,
            [
                &mut |round| {
                    let data = edited(round).into();
                    let request = WriteFileRequest {
                        project: "app".into(),
                        path: APP.into(),
                        data,
                        ..Default::default()
                    };
                    ours.time_edit(url, || {
                        drop(block_on(files.write_file(tokio_stream::once(request))).unwrap())
                    })
                },
                &mut |round| {
                    theirs.time_edit(direct, || {
                        std::fs::write(checkout.folder.join(APP), edited(round)).unwrap()
                    })
                },
            ],
        );
        compare("From a write to the hot-reload message, ms", &ours, &baseline, "+10");
    });
}

pub fn page_loads() {
    let module = |n: usize| {
        let children = (4 * n + 1..=4 * n + 4).filter(|child| *child < MODULES);
        let imports: String = children
            .clone()
            .map(|child| format!("import m{child} from \"./m{child}.ts\";\n"))
            .collect();
        let sum: String = children.map(|child| format!(" + m{child}")).collect();
        (format!("src/many/m{n}.ts"), format!("{imports}export default 1{sum};\n"))
    };
    let entry = "import count from \"./many/m0.ts\";\nObject.assign(window, { loaded: { count, ms: performance.now() } });\n";
    let files: Vec<_> =
        (0..MODULES).map(module).chain([("src/main.tsx".into(), entry.into())]).collect();
    let files: Vec<_> =
        files.iter().map(|(path, content)| (path.as_str(), content.as_str())).collect();
    side_by_side(&files, |_, url, _, direct| {
        let browser = Browser::launch();
        let load = |url: &str| {
            let page = browser.another_profile().open(url);
            page.wait_until("window.loaded");
            let loaded = page.eval("window.loaded");
            assert_eq!(loaded["count"], MODULES);
            page.close();
            loaded["ms"].as_f64().unwrap()
        };
        let [ours, baseline] = in_turns(41, [&mut |_| load(url), &mut |_| load(direct)]);
        compare("Page load of 500 modules in Chromium, ms", &ours, &baseline, "1.05 ×");
    });
}
