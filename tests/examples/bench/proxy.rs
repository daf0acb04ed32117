//! previewd beside nginx. The upstream of both is this process, on Unix sockets, with fixed answers.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::LazyLock;

use nix::sys::signal::Signal;
use redstone_tests::{Redstone, Run, Running, host, http, wait_until};

use crate::by_hand::free_port;
use crate::growth::serve_tiny_app;
use crate::report::{Samples, compare, in_turns};

pub const SIZES: [(&str, usize); 2] = [("4KiB", 4 << 10), ("1MiB", 1 << 20)];
const ROUNDS: usize = 15;
pub const PASS: &str =
    r#"proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";"#;

fn answer(mut stream: &UnixStream) -> Option<()> {
    static ANSWERS: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
        SIZES.map(|(_, size)| {
            format!("HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n{}", "x".repeat(size)).into()
        })
    });
    let (mut requests, mut head) = (BufReader::new(stream), Vec::new());
    loop {
        head.clear();
        while !head.ends_with(b"\r\n\r\n") {
            let arrived = requests.fill_buf().ok().filter(|arrived| !arrived.is_empty())?;
            head.extend_from_slice(arrived);
            requests.consume(requests.buffer().len());
        }
        stream.write_all(&ANSWERS[usize::from(head.starts_with(b"GET /1MiB"))]).ok()?;
    }
}

/// Stands in for the shim at a preview's door.
fn offer(door: PathBuf) {
    std::thread::spawn(move || {
        let mut stream = UnixStream::connect(&door).ok()?;
        stream.read_exact(&mut [0]).ok()?;
        offer(door);
        answer(&stream)
    });
}

/// Requests a second, and the p99 in milliseconds.
fn wrk(url: &str, path: &str) -> (f64, f64) {
    let url: ::http::Uri = url.parse().unwrap();
    let (header, target) = (
        format!("Host: {}", url.authority().unwrap()),
        format!("http://127.0.0.1:{}/{path}", url.port().unwrap()),
    );
    let report = Run::of(host::command("wrk").args([
        "-t1",
        "-c32",
        "-d2s",
        "--latency",
        "-H",
        &header,
        &target,
    ]))
    .succeeded()
    .stdout;
    assert!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
    let after = |label: &str| {
        report.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap().trim()
    };
    let units = [("us", 0.001), ("ms", 1.0), ("s", 1000.0)];
    let p99 = units.iter().find_map(|(unit, scale)| {
        Some(after("99%").strip_suffix(unit)?.parse::<f64>().ok()? * scale)
    });
    (after("Requests/sec:").parse().unwrap(), p99.unwrap())
}

/// Compares a published app's rate with nginx's at `path`, where both must answer `size` bytes.
pub fn compare_rates(measure: &str, [url, baseline]: [&str; 2], path: &str, size: usize) {
    let load = |url: &str| {
        assert_eq!(http::get(&format!("{url}{path}")).body.len(), size);
        wrk(url, path).0
    };
    let [ours, theirs] = in_turns(ROUNDS, [&mut |_| load(url), &mut |_| load(baseline)]);
    compare(&format!("{measure} at {path}, requests/s"), &ours, &theirs, "0.9 × or more");
}

/// `location` says how it answers. Its upstream is the port given, or else this process.
pub fn start_nginx(
    redstone: &Redstone,
    upstream: Option<u16>,
    location: &str,
) -> (Running, String) {
    let (folder, port) = (redstone.scratch("nginx"), free_port());
    let workers = std::thread::available_parallelism().unwrap().get().min(4);
    let (at, user) =
        (folder.display(), if nix::unistd::geteuid().is_root() { "user root;" } else { "" });
    let folders: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {at}; "))
        .concat();
    let upstream = upstream.map_or(format!("unix:{at}/app"), |port| format!("127.0.0.1:{port}"));
    let config = format!(
        "{user} daemon off; worker_processes {workers}; pid {at}/pid; error_log stderr; events {{}}
         http {{ access_log off; {folders} keepalive_requests 1000000;
           upstream app {{ server {upstream}; keepalive 64; keepalive_requests 1000000; }}
           server {{ listen 127.0.0.1:{port} reuseport; location / {{ {location} }} }} }}"
    );
    host::write_files(&folder, &[("nginx.conf", &config)]);
    let upstream = UnixListener::bind(folder.join("app")).unwrap();
    std::thread::spawn(move || {
        upstream
            .incoming()
            .flatten()
            .for_each(|stream| drop(std::thread::spawn(move || answer(&stream))))
    });
    let nginx = Running::start(host::command("nginx").arg("-c").arg(folder.join("nginx.conf")));
    let url = format!("http://localhost:{port}/");
    wait_until("nginx", || http::try_request("GET", &url, &[], "").is_ok());
    (nginx, url)
}

pub fn throughput() {
    let redstone = Redstone::prepare().set("preview.freeze_after_s", 3600).started();
    let url = serve_tiny_app(&redstone, "app");
    // Paused, the real shim offers the new previewd nothing.
    redstone.engine.docker(&["pause", &redstone.containers()[0]]);
    redstone.ok(&["restart", "previewd"]);
    let door = std::fs::read_dir(redstone.home.join("doors/preview"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("door");
    wait_until("the door", || UnixStream::connect(&door).is_ok());
    (0..4).for_each(|_| offer(door.clone()));
    let (mut nginx, baseline) = start_nginx(&redstone, None, PASS);

    for (path, size) in SIZES {
        let mut tails = <[Samples; 2]>::default();
        let [ours, theirs] = &mut tails;
        let load = |url: &str, round, tails: &mut Samples| {
            assert_eq!(http::get(&format!("{url}{path}")).body.len(), size);
            let (rate, p99) = wrk(url, path);
            if round > 0 {
                tails.push(p99);
            }
            rate
        };
        let rates = in_turns(
            ROUNDS,
            [&mut |round| load(&url, round, ours), &mut |round| load(&baseline, round, theirs)],
        );
        compare(
            &format!("previewd and nginx at {path}, requests/s"),
            &rates[0],
            &rates[1],
            "1 × or more",
        );
        compare(
            &format!("previewd and nginx at {path}, p99 in ms"),
            &tails[0],
            &tails[1],
            "1 × or less",
        );
    }
    nginx.signal(Signal::SIGTERM);
    nginx.finish();
}
