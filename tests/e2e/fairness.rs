//! One user cannot stop the others.

use std::io::{Read, Write};
use std::net::TcpStream;

use redstone_tests::{Api, Redstone, http, json};

/// More than the kernel holds for a connection that is not read.
pub const LARGE_BYTES: usize = 24 << 20;

pub fn incompressible() -> Vec<u8> {
    let block = Vec::from_iter((0..1 << 20).map(|_| rand::random::<u8>()));
    block.repeat(LARGE_BYTES >> 20)
}

pub fn wait_for_answer(stream: &TcpStream) {
    let mut start = [0; 12];
    let length = stream.peek(&mut start).unwrap();
    assert_eq!(String::from_utf8_lossy(&start[..length]), "HTTP/1.1 200");
}

/// Up to the connection's end, orderly or not.
pub fn rest_of(mut stream: TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).ok();
    bytes
}

#[test]
fn uploads_and_downloads_stream_and_take_turns() {
    let redstone = Redstone::prepare().set("api.stall_s", 600).started();
    let (bob, ada) = (Api::member(&redstone, "bob"), Api::member(&redstone, "ada"));
    let (large, content) = (format!("{}/files/large.bin", bob.new_site("site")), incompressible());
    std::thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| bob.send("PUT", &large, &content).ok());
        }
    });
    let unread = Vec::from_iter((0..40).map(|_| bob.begin("GET", &large, 0)));
    assert_eq!(ada.get(&format!("{}/files/index.html", ada.new_site("site"))).status, 200);
    std::thread::scope(|scope| {
        for download in unread {
            scope.spawn(|| assert!(rest_of(download).len() > LARGE_BYTES));
        }
    });
    assert!(bob.get(&large).body == content);
    // What is in flight is five times as much.
    assert!(redstone.process_status("redstoned", "VmHWM") < 200_000);
}

#[test]
fn a_members_searches_wait_in_a_queue_and_hold_no_thread() {
    let redstone = Redstone::start();
    let (bob, ada) = (Api::member(&redstone, "bob"), Api::member(&redstone, "ada"));
    let (bobs, adas) = (bob.new_site("site"), ada.new_site("site"));
    for number in 0..20 {
        bob.send("PUT", &format!("{bobs}/files/{number}.txt"), "haystack\n".repeat(100_000)).ok();
    }
    let search = |site| format!("{site}/search?query=needle");
    let searches = Vec::from_iter((0..400).map(|_| bob.begin("GET", &search(&bobs), 0)));
    ada.get(&search(&adas)).ok();
    ada.get("/projects").ok();
    assert!(redstone.process_status("redstoned", "Threads") < 40);
    drop(searches);
    bob.get(&search(&bobs)).ok();
}

#[test]
fn neither_idle_strangers_nor_one_member_can_use_up_the_connections() {
    let redstone =
        Redstone::prepare().set("api.max_connections", 32).set("api.stall_s", 600).started();
    let (bob, ada) = (Api::member(&redstone, "bob"), Api::member(&redstone, "ada"));
    let path = format!("{}/files/slow.txt", bob.new_site("site"));

    let strangers = Vec::from_iter((0..64).map(|_| http::connect(&bob.origin).0));
    ada.get("/projects").ok();
    assert!(redstone.log().contains("too many connections"));
    drop(strangers);

    let mut uploads = Vec::new();
    while bob.get("/session").status == 200 {
        assert!(uploads.len() < 32);
        uploads.push(bob.begin("PUT", &path, 1));
    }
    ada.get("/projects").ok();
    uploads.iter_mut().for_each(|upload| drop(upload.write_all(b"a")));
    let stored =
        uploads.into_iter().map(rest_of).filter(|answer| answer.starts_with(b"HTTP/1.1 200"));
    assert!(stored.count() >= 23);
    bob.get("/session").ok();
}

#[test]
fn versions_make_way_at_the_quota_but_not_for_a_refused_write_or_their_own_recovery() {
    let redstone = Redstone::prepare().set("quota.storage_mb", 1).started();
    let bob = Api::member(&redstone, "bob");
    let (site, large) = (bob.new_site("site"), "x".repeat(600_000));
    let file = |name| format!("{site}/files/{name}");
    let versions = || bob.get(&format!("{site}/versions")).ok()["versions"].take();
    bob.send("PUT", &file("a.txt"), &large).ok();
    bob.send("DELETE", &file("a.txt"), "").ok();

    bob.with("if-none-match", "*")
        .send("PUT", &file("index.html"), &large)
        .refused(409, "ALREADY_EXISTS");
    let version = versions()[0]["id"].take();
    bob.post(&format!("{site}/versions/{}/recover", version.as_str().unwrap()), json!({})).ok();
    assert_eq!(bob.get(&file("a.txt")).text(), large);
    bob.send("PUT", &file("b.txt"), &large).refused(403, "QUOTA_EXCEEDED");
    bob.send("DELETE", &file("a.txt"), "").ok();
    bob.send("PUT", &file("b.txt"), &large).ok();
    assert_eq!(versions(), json!([]));
}
