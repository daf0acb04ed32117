//! A hostile app and a hostile visitor, on either side of previewd.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;

use redstone_tests::{Redstone, Run, host, http, json, wait_until};

use super::limits::MIB;
use super::rig::{Rig, verdict};

const UPGRADE: &str = "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n\
    Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nUpgrade: ";

pub fn with_tight_bounds(redstone: Redstone) -> Redstone {
    redstone
        .set("preview.request_mb", 1)
        .set("preview.response_mb", 2)
        .set("preview.max_requests", 4)
        .set("preview.max_queued", 0)
        .set("preview.max_websockets", 1)
}

/// Sends a request's head as it is written, without waiting for an answer.
fn send(url: &str, line: &str, headers: &str) -> BufReader<TcpStream> {
    let (mut stream, host) = http::connect(url);
    write!(stream, "{line} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n").unwrap();
    BufReader::new(stream)
}

/// Reads the head of a response.
fn status(stream: &mut BufReader<TcpStream>) -> u16 {
    let lines = stream.lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    head[0].split(' ').nth(1).unwrap().parse().unwrap()
}

fn only_the_host_header_selects(url: &str, port: u16) {
    let (_, host) = http::connect(url);
    let (name, _) = host.split_once('.').unwrap();
    assert!(name.len() == 34 && name.starts_with("pv"), "{name}");
    for near in [format!("x{host}"), format!("a.{host}"), host.replace(".", ".a."), name.into()] {
        assert_eq!(verdict(&http::request("GET", url, &[("host", &near)], "")), (404, "gone"));
    }
    let elsewhere = format!("127.0.0.1:{port}");
    let forwarding = ["x-forwarded-host", "x-forwarded-for", "forwarded", "x-real-ip"];
    let path = format!("/http://{elsewhere}/");
    let headers = forwarding.map(|name| (name, elsewhere.as_str()));
    let seen = http::request("GET", &format!("{url}{}", &path[1..]), &headers, "").json();
    assert_eq!(seen["url"], path);
    assert!(!seen["headers"].to_string().contains(&elsewhere), "{seen}");
}

fn no_path_climbs(url: &str) {
    for path in ["../climb", "a/%2e%2E/climb", "climb%00", "climb%5cb"] {
        assert_eq!(verdict(&http::get(&format!("{url}{path}"))), (400, "bad-path"), "{path}");
    }
    assert!(!http::get(&format!("{url}seen")).text().contains("climb"));
    let odd = "@fs//a%20b/%5Bid%5D/..c?token=../%00&x";
    assert_eq!(http::get(&format!("{url}{odd}")).json()["url"], format!("/{odd}"));
}

fn the_apps_headers_are_tamed(url: &str, console: &str) {
    let answer = |query: &str| http::get(&format!("{url}headers?{query}"));
    let cookies = answer("set-cookie=a%3D1;Domain%3Dlocalhost&set-cookie=redstone_session%3D1");
    assert_eq!(Vec::from_iter(cookies.headers.get_all("set-cookie")), ["a=1"]);
    let sent = [("cookie", "redstone_session=secret; a=1")];
    assert_eq!(
        http::request("GET", &format!("{url}echo"), &sent, "").json()["headers"]["cookie"],
        "a=1"
    );

    let lax = answer(
        "content-security-policy=frame-ancestors+*&referrer-policy=unsafe-url\
         &server=s&x-powered-by=p&via=v&x-own=kept",
    );
    let policies = format!("{:?}", Vec::from_iter(lax.headers.get_all("content-security-policy")));
    assert!(policies.contains(&format!("frame-ancestors 'self' {console}")), "{policies}");
    let shown =
        ["referrer-policy", "x-own", "server", "x-powered-by", "via"].map(|n| lax.header(n));
    assert_eq!(shown, [Some("no-referrer"), Some("kept"), None, None, None]);

    let own = answer("location=http://localhost:3000/next");
    assert_eq!((own.status, own.header("location")), (302, Some("/next")));
    for foreign in
        ["https://elsewhere.test/", "//elsewhere.test", "/%5Celsewhere.test", "http://%5B"]
    {
        let refused = answer(&format!("location={foreign}"));
        assert_eq!(
            (verdict(&refused), refused.header("location")),
            ((502, "foreign-redirect"), None)
        );
    }
}

fn bodies_and_requests_are_bounded(url: &str) {
    let upload = http::request("POST", &format!("{url}echo"), &[], vec![0; MIB as usize]);
    assert_eq!(upload.json()["bytes"], MIB);
    let too_large = format!("Content-Length: {}\r\n", MIB + 1);
    assert_eq!(status(&mut send(url, "POST /echo", &too_large)), 413);

    let (mut endless, mut body) = (send(url, "GET /endless", ""), Vec::new());
    assert_eq!(status(&mut endless), 200);
    let _ = endless.take(16 * MIB).read_to_end(&mut body);
    assert!(body.len() as u64 <= 2 * MIB + MIB / 16, "{} bytes", body.len());
    assert!(!body.ends_with(b"\r\n0\r\n\r\n"), "a part must not pass for the whole");

    let mut hanging = Vec::new();
    wait_until("the preview to be full", || {
        hanging.push(send(url, "GET /hang", ""));
        verdict(&http::get(url)) == (503, "busy")
    });
    assert!(hanging.len() >= 3, "{}", hanging.len());
    drop(hanging);
    wait_until("the preview to have room", || http::get(url).status == 200);
}

fn only_a_websocket_is_a_tunnel(url: &str, port: u16) {
    let upgrade = |protocol: &str| send(url, "GET /", &format!("{UPGRADE}{protocol}\r\n"));
    let (mut socket, mut echo) = (upgrade("websocket"), [0; 6]);
    assert_eq!(status(&mut socket), 101);
    let empty_ping = [0x89, 0x80, 1, 2, 3, 4];
    socket.get_mut().write_all(&empty_ping).and_then(|()| socket.read_exact(&mut echo)).unwrap();
    assert_eq!(echo, empty_ping);
    assert_eq!(status(&mut upgrade("websocket")), 503);
    assert_eq!(status(&mut upgrade("h2c")), 400);
    let tunnel = status(&mut send(url, &format!("CONNECT 127.0.0.1:{port}"), ""));
    assert!([404, 405].contains(&tunnel), "{tunnel}");
}

fn garbage_at_the_doors_costs_only_the_app(rig: &Rig, url: &str) {
    let garbage = http::get(&format!("{url}garbage"));
    assert_eq!(verdict(&garbage), (502, "no-answer"));
    let (container, page) = (&rig.containers_of("hostile")[0], format!("{garbage:?}"));
    for internal in [container, &rig.doors()[0], rig.home.to_str().unwrap(), "door"] {
        assert!(!page.contains(internal), "{page}");
    }

    let descriptors = |daemon: &str| {
        let status = format!("/proc/{}/status", rig.daemon(daemon)["pid"]);
        let status = std::fs::read_to_string(status).unwrap();
        status.lines().find_map(|line| line.strip_prefix("FDSize:\t")?.parse::<u32>().ok()).unwrap()
    };
    for (door, daemon) in [("files", "redstoned"), ("preview", "previewd")] {
        let dialled = http::get(&format!("{url}flood?door={door}")).text();
        assert!(dialled.contains("ok"), "{dialled}");
        assert!(descriptors(daemon) <= 256, "{daemon} has accepted the flood");
    }
    // A request that changes state gets a connection of its own, and so in time a forged one.
    wait_until("a forged answer to be refused", || {
        verdict(&http::request("POST", &format!("{url}echo"), &[], "")) == (502, "no-answer")
    });
    rig.ok(&["stop", "hostile"]);
    assert_eq!(http::get(&rig.preview("hostile")).status, 200);
}

/// Needs a Redstone [`with_tight_bounds`].
pub fn abuse_a_preview(rig: &Rig) {
    rig.hostile_app("hostile", json!({}));
    let (url, port) = (rig.preview("hostile"), rig.listener.local_addr().unwrap().port());
    rig.beside_a_bystander(|| {
        only_the_host_header_selects(&url, port);
        no_path_climbs(&url);
        the_apps_headers_are_tamed(&url, &rig.api_url());
        only_a_websocket_is_a_tunnel(&url, port);
        bodies_and_requests_are_bounded(&url);
        garbage_at_the_doors_costs_only_the_app(rig, &url);
    });
    assert!(rig.listener.accept().is_err(), "a request has reached the test's listener");
}

#[test]
fn neither_a_hostile_app_nor_its_visitor_gets_past_previewd() {
    abuse_a_preview(&Rig::start(with_tight_bounds(Redstone::prepare())));
}

#[test]
fn a_door_is_closed_to_other_local_users() {
    let rig = Rig::start(Redstone::prepare());
    rig.hostile_app("hostile", json!({}));
    rig.preview("hostile");
    let sandbox = &rig.doors()[0];
    for kind in ["files", "preview"] {
        let folder = rig.home.join("doors").join(kind);
        let finds_the_door = |uid: Option<u32>| {
            let mut test = host::command("/usr/bin/test");
            test.current_dir(&rig.home).arg("-w").arg(format!("doors/{kind}/{sandbox}/door"));
            uid.map(|uid| test.uid(uid).gid(uid));
            Run::of(&mut test).status == 0
        };
        assert!(finds_the_door(None));
        let mode = std::os::unix::fs::MetadataExt::mode(&folder.metadata().unwrap());
        assert_eq!(mode & 0o007, 0);
        // Only root can be somebody else.
        if nix::unistd::geteuid().is_root() {
            assert!(!finds_the_door(Some(65534)) && !finds_the_door(Some(60900)));
        }
    }
}
