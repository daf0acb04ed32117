//! Every load with which one member could stop the others, all at once, beside another user.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::{Api, Redstone, http, json};

use crate::report::{Samples, figure, milliseconds};

const KEY: &str = "sk-benchmark-0123456789";
const LARGE_BYTES: usize = 24 << 20;
const MEASURED: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(20);

pub fn one_member_against_another() {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
    let model = ModelServer::start(Protocol::Chat, KEY);
    model.script((0..20).map(|_| Step::hang()));
    let redstone = Redstone::prepare()
        .set("ai.provider", model.provider())
        .set("ai.model", "scripted")
        .set("ai.base_url", model.base_url())
        .set("ai.api_key", KEY)
        // Room for the member's 1,340 requests to wait, so that none of them is simply refused.
        .set("api.max_connections", 2048)
        .started();
    let (greedy, other) = (Api::member(&redstone, "greedy"), Api::member(&redstone, "other"));
    other.new_site("own");
    let (site, large) = (greedy.new_site("site"), vec![0xff; LARGE_BYTES]);
    let file = format!("{site}/files/large.bin");
    greedy.send("PUT", &file, &large).ok();
    for number in 0..20 {
        greedy
            .send("PUT", &format!("{site}/files/{number}.txt"), "haystack\n".repeat(100_000))
            .ok();
    }
    let build = r#"{"scripts": {"build": "node -e \"setTimeout(() => {}, 60000)\""}}"#;
    let busy = Vec::from_iter((0..20).map(|number| greedy.new_site(&format!("busy-{number}"))));
    for project in &busy[..2] {
        greedy.send("PUT", &format!("{project}/files/package.json"), build).ok();
    }
    let admin = Api::admin(&redstone);
    let idle = latency(&other);

    let (over, uploaded) = (AtomicBool::new(false), AtomicUsize::new(0));
    let loaded = std::thread::scope(|scope| {
        for project in &busy {
            greedy.post(&format!("{project}/tasks"), json!({"prompt": "go"})).ok();
        }
        let (mut held, run) = (Vec::new(), br#"{"operation": "build"}"#);
        for project in busy[..2].iter().cycle().take(8) {
            held.push(greedy.begin("POST", &format!("{project}/run"), run.len()));
            held.last().unwrap().write_all(run).unwrap();
        }
        let uploads = Vec::from_iter((0..80).map(|_| greedy.begin("PUT", &file, LARGE_BYTES)));
        for mut upload in uploads {
            held.push(upload.try_clone().unwrap());
            let (large, uploaded) = (&large, &uploaded);
            scope.spawn(move || {
                let mut status = [0; 12];
                let done = upload.write_all(large).and_then(|()| upload.read_exact(&mut status));
                uploaded.fetch_add((done.is_ok() && status.ends_with(b"200")).into(), Relaxed);
            });
        }
        let gets = [
            (40, file.clone()),
            (700, format!("{site}/search?query=needle")),
            (520, format!("{site}/files/index.html")),
        ];
        for (count, path) in gets {
            held.extend((0..count).map(|_| greedy.begin("GET", &path, 0)));
        }
        held.extend((0..1024).map(|_| http::connect(&greedy.origin).0));
        scope.spawn(|| read_slowly(admin.begin("GET", "/backup", 0), &over));
        let loaded = latency(&other);
        over.store(true, Relaxed);
        held.iter().for_each(|stream| drop(stream.shutdown(std::net::Shutdown::Both)));
        loaded
    });
    let (loaded, idle) = (loaded.percentile(95), idle.percentile(95));
    figure("Another user's list of projects, idle: p95 in ms", idle, "");
    figure("The same under one member's loads: p95 in ms", loaded, "");
    figure("The ratio of the two", loaded / idle, "3");
    figure("The member's uploads that were stored meanwhile", uploaded.into_inner() as f64, "");
    let peak = redstone.process_status("redstoned", "VmHWM") as f64 * 1024.0 / 1e6;
    figure("`redstoned` under those loads, peak RSS in MB", peak, "200");
}

fn latency(user: &Api) -> Samples {
    let (began, mut samples) = (Instant::now(), Samples::default());
    while began.elapsed() < MEASURED {
        samples.push(milliseconds(|| drop(user.get("/projects").ok())));
        std::thread::sleep(PAUSE);
    }
    samples
}

fn read_slowly(mut stream: TcpStream, over: &AtomicBool) {
    while !over.load(Relaxed) && stream.read(&mut [0; 1024]).is_ok() {
        std::thread::sleep(PAUSE);
    }
}
