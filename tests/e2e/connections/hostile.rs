//! An app that tries to learn its bound key (C2).

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::api_server::{API_KEY, ApiServer};
use redstone_tests::{Redstone, json, wait_until};

use super::{fetch, give_key, once, wait_for_problem};
use crate::task_secrets::stored_anywhere;
use crate::tasks::{KEY, with_model};

/// `ask` gives all of an answer that the app can see, decompressed where that works.
const TOOLS: &str = r#"
const key = process.env.KEY, authorization = `Bearer ${key}`;
const unzip = (bytes) => { try { return require("node:zlib").gunzipSync(bytes); } catch { return bytes; } };
const ask = (path, headers = {}, options = {}) => new Promise((done) => require("node:https")
  .get({ host: "api.test", servername: "api.test", port, path, headers: { authorization, ...headers }, ...options }, async (answer) => {
    const body = unzip(Buffer.concat(await answer.toArray()));
    done([answer.statusCode, answer.statusMessage, answer.rawHeaders, body, answer.rawTrailers].join(" "));
  }).on("error", (error) => done(error.code)));
"#;

/// Each with a part of what the app must get instead.
const ATTEMPTS: [(&str, &str); 13] = [
    ("ask('/echo')", "Bearer ****"),
    ("ask('/echo', { authorization: `Basic ${btoa(`a:${key}`)}` })", "****"),
    ("ask('/echo', { authorization: '', 'x-api-key': key, 'x-other': key })", "placeholder"),
    ("ask('/status-line')", "200 OK"),
    ("ask('/single-bytes')", "Bearer ****"),
    ("ask('/redirect')", "307"),
    ("ask('/range', { range: 'bytes=7-20' })", "Bearer ****"),
    ("ask('/gzip-if-asked', { 'accept-encoding': 'gzip' })", "Bearer ****"),
    ("ask('/echo', { host: `other.test:${port}` })", "403"),
    ("ask('/echo', {}, { servername: 'other.test' })", "ECONNRESET"),
    (
        "new Promise((done) => { const seen = [], request = require('node:http2').connect(`https://api.test:${port}`)
           .request({ ':path': '/echo', authorization });
           for (const event of ['response', 'trailers']) request.on(event, (headers) => seen.push(JSON.stringify(headers)));
           request.on('data', (data) => seen.push(data)).on('close', () => done(seen.join(' '))); })",
        "\"x-echo-again\":\"Bearer ****",
    ),
    (
        "new Promise((done) => { const socket = new WebSocket(`wss://api.test:${port}`, { headers: { authorization } });
           Object.assign(socket, { onopen: () => socket.send('hi'), onmessage: ({ data }) => done(data) }); })",
        "welcome Bearer ****",
    ),
    ("ask('/gzip')", "502"),
];

/// Even half of it, plain or in Base64.
fn shows_the_key(seen: &str) -> bool {
    let halves = [&API_KEY[..14], &API_KEY[14..]].map(String::from);
    let encoded = [0, 1, 2].map(|skip| BASE64_STANDARD.encode(&API_KEY[skip..skip + 12]));
    halves.iter().chain(&encoded).any(|part| seen.contains(part))
}

/// Whether any process of any sandbox has `text` in memory that it can write.
fn is_in_a_sandboxs_memory(redstone: &Redstone, text: &str) -> bool {
    use std::os::unix::fs::FileExt;
    let containers = redstone.containers().into_iter();
    let listed: String =
        containers.map(|id| redstone.engine.docker(&["top", &id, "-o", "pid"]) + "\n").collect();
    listed.lines().filter_map(|pid| pid.trim().parse::<u32>().ok()).any(|pid| {
        let memory = fs::File::open(format!("/proc/{pid}/mem")).unwrap();
        let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
        maps.lines().filter_map(|line| line.split_once(" rw")?.0.split_once('-')).any(
            |(from, to)| {
                let [from, to] = [from, to].map(|hex| u64::from_str_radix(hex, 16).unwrap());
                // Larger ones are reserved, and hold nothing.
                let mut bytes =
                    vec![0; if to - from < 64 << 20 { (to - from) as usize } else { 0 }];
                let _ = memory.read_at(&mut bytes, from);
                memchr::memmem::find(&bytes, text.as_bytes()).is_some()
            },
        )
    })
}

#[test]
fn a_hostile_app_cannot_get_its_bound_key_and_no_other_project_can_use_its_placeholder() {
    let (api, model) =
        (ApiServer::named(&["api.test", "other.test"]), ModelServer::start(Protocol::Chat, KEY));
    let redstone = with_model(Redstone::prepare().trusting(&api).set("log.level", "trace"), &model);
    let (app, host) = (redstone.import_script_app("app"), api.host("api.test"));
    give_key(&redstone, &app, &host);
    redstone.ok(&["connect", "add", "app", &api.host("other.test")]);
    let url = app.url();
    let placeholder = once(&url, "process.env.KEY").as_str().unwrap().to_owned();
    assert_eq!(once(&url, &fetch(&api, "api.test", "/hello")), "welcome over 1.1");

    for (attempt, expected) in ATTEMPTS {
        let seen = once(&url, &format!("const port = {}; {TOOLS} {attempt}", api.port));
        let seen = seen.as_str().unwrap();
        assert!(seen.contains(expected) && !shows_the_key(seen), "{attempt}: {seen}");
    }
    wait_for_problem(&redstone, &host, "compressed its answer");
    assert_eq!(once(&url, &fetch(&api, "api.test", "/redirect")), "stranger over 1.1");
    assert_eq!(once(&url, &fetch(&api, "other.test", "/hello")), "stranger over 1.1");
    let elsewhere = api.requests().into_iter().filter(|request| request["name"] != "api.test");
    assert_eq!(Vec::from_iter(elsewhere.map(|it| shows_the_key(&it.to_string()))), [false; 2]);
    assert!(is_in_a_sandboxs_memory(&redstone, &placeholder));
    assert!(!is_in_a_sandboxs_memory(&redstone, API_KEY));
    assert!(!shows_the_key(&once(&url, "process.env").to_string()));

    let thief = redstone.import_script_app("thief");
    redstone.set_secret(&["thief", "KEY", "--host", &host], "a-key-of-its-own").succeeded();
    let stolen =
        format!("process.env.KEY = '{placeholder}'; {}", fetch(&api, "api.test", "/hello"));
    assert_eq!(thief.run(&stolen), "stranger over 1.1");

    model.script([Step::call("check_preview", json!({})), Step::say("Done.")]);
    let mut outputs = vec![redstone.ok(&["ask", "app", "look"]).to_string(), redstone.log()];
    outputs.push(format!("{:?}", model.last_transcript()));
    for command in
        [&["connect", "ls", "app"][..], &["secret", "ls", "app"], &["audit"], &["metrics"]]
    {
        outputs.push(redstone.ok(command).to_string());
    }
    wait_until("the task's sandboxes to go", || redstone.containers().len() == 2);
    outputs.extend(redstone.containers().iter().map(|id| redstone.engine.docker(&["inspect", id])));
    for arguments in [&["export", "app", "out"][..], &["backup", "all"]] {
        redstone.ok(arguments);
    }
    let mut export =
        zip::ZipArchive::new(fs::File::open(redstone.scratch("out")).unwrap()).unwrap();
    outputs.extend(
        (0..export.len()).map(|at| std::io::read_to_string(export.by_index(at).unwrap()).unwrap()),
    );
    outputs.push(String::from_utf8_lossy(&fs::read(redstone.scratch("all")).unwrap()).into());
    assert!(
        !outputs.iter().any(|output| shows_the_key(output)) && !stored_anywhere(&redstone, API_KEY)
    );

    redstone.ok(&["secret", "rm", "app", "KEY"]);
    wait_until("the restart", || app.run("process.env.KEY").is_null());
    assert_eq!(app.run(&stolen), "stranger over 1.1");
}
