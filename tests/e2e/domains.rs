//! Custom domains and their certificates, with a name server and a certificate authority on loopback.

use std::fs;
use std::net::{TcpListener, TcpStream};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use redstone_tests::certificates::Certificates;
use redstone_tests::name_server::NameServer;
use redstone_tests::{Api, Redstone, Run, Running, Value, host, http, json, wait_for, wait_until};

const HOST: &str = "crm.example.com";
const HERE: [u8; 4] = [127, 0, 0, 1];
const ELSEWHERE: [u8; 4] = [127, 0, 0, 3];

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn asking(dns: &NameServer) -> Redstone {
    dns.point("*.apps.test", HERE);
    dns.asked_by(Redstone::prepare()).set("apps.domain", "apps.test")
}

fn prove(dns: &NameServer, domain: &Value) {
    let [name, value] =
        ["name", "value"].map(|field| domain["records"][0][field].as_str().unwrap());
    dns.set_text(name, value);
}

fn publish(redstone: &Redstone) {
    redstone.ok(&["publish", "site", "--name", "crm", "--access", "public"]);
}

#[track_caller]
fn assert_says(domain: &Value, state: &str, advice: &str) {
    assert!(
        domain["state"] == state && domain["advice"].as_str().unwrap().contains(advice),
        "{domain}"
    );
}

#[track_caller]
fn wait_for_state(redstone: &Redstone, state: &str) -> Value {
    wait_for(state, || {
        Some(redstone.ok(&["domain", "ls", "site"])[0].take())
            .filter(|domain| domain["state"] == state)
    })
}

#[test]
fn a_domain_is_served_once_its_dns_proves_it_and_belongs_to_one_project() {
    let dns = NameServer::start();
    let redstone = asking(&dns).started();
    redstone.import("site", &[("index.html", "the app")]);
    publish(&redstone);
    let add = |host: &str| redstone.cli(&["domain", "add", "site", host]);
    for bad in
        ["wiki.apps.test", "apps.test", "a.localhost", "*.example.com", "10.0.0.1", "com", ""]
    {
        add(bad).failed_with("INVALID_ARGUMENT");
    }
    let url = format!("http://{HOST}:{}/", redstone.preview_port());

    dns.point(HOST, ELSEWHERE);
    let domain = add("https://CRM.example.com/").succeeded().json();
    assert_says(&domain, "unverified", "Add a TXT record named _redstone.crm.example.com");
    assert!(domain["url"] == url.as_str() && !domain.to_string().contains("127.0.0.3"), "{domain}");
    dns.set_text(&format!("_redstone.{HOST}"), "redstone-verify=another");
    assert_says(&add(HOST).json(), "unverified", "has another value");
    assert_eq!(http::get(&url).status, 404);

    let ada = Api::member(&redstone, "ada");
    let adas = format!("{}/domains", ada.new_site("other"));
    ada.post(&adas, json!({"host": HOST})).refused(409, "ALREADY_EXISTS");
    ada.send("DELETE", &format!("{adas}/{HOST}"), "").refused(404, "NOT_FOUND");

    prove(&dns, &domain);
    assert_says(&add(HOST).json(), "points_elsewhere", "points to 127.0.0.3");
    dns.point(HOST, HERE);
    assert_eq!(wait_for_state(&redstone, "active")["advice"], "");
    assert_eq!(http::get(&url).text(), "the app");
    redstone.ok(&["restart", "previewd"]);
    assert_eq!(http::get(&url).text(), "the app");
    let pid_of = |daemon| Pid::from_raw(redstone.daemon(daemon)["pid"].as_i64().unwrap() as i32);
    let others = ["redstoned", "sandboxd", "egressd"].map(pid_of);
    for signal in [Signal::SIGSTOP, Signal::SIGCONT] {
        others.iter().for_each(|daemon| kill(*daemon, signal).unwrap());
        assert_eq!(http::get(&url).text(), "the app");
    }
    assert!(Run::of(redstone.command().arg("metrics")).stdout.contains(r#"state="active"} 1"#));

    redstone.cli(&["domain", "free", HOST]).failed_with("CONFLICT");
    redstone.ok(&["domain", "rm", "site", HOST]);
    assert_eq!((http::get(&url).status, redstone.ok(&["domain", "ls", "site"])), (404, json!([])));
    assert_eq!(http::get(&url.replace(HOST, "crm.apps.test")).text(), "the app");
    assert!(
        ada.post(&adas, json!({"host": HOST}))
            .refused(409, "ALREADY_EXISTS")
            .contains("domain free")
    );
    redstone.ok(&["domain", "free", HOST]);
    assert_says(&ada.post(&adas, json!({"host": HOST})).ok(), "unverified", "has another value");
}

#[test]
fn a_domain_whose_proof_is_gone_gets_no_visit_and_no_ticket_until_it_has_a_new_one() {
    let dns = NameServer::start();
    let redstone = asking(&dns).started();
    redstone.import("site", &[("index.html", "the app")]);
    publish(&redstone);
    let look = || redstone.ok(&["domain", "add", "site", HOST]);
    let url = format!("http://{HOST}:{}/", redstone.preview_port());
    let (admin, record) = (Api::admin(&redstone), format!("_redstone.{HOST}"));
    let ticket = || admin.post("/app-tickets", json!({"host": HOST, "state": "abc"}));

    dns.point(HOST, HERE);
    let first = look();
    assert_eq!(first["records"][1]["found"], false, "an unproved name's address was looked up");
    prove(&dns, &first);
    assert_eq!(look()["records"][1]["found"], true);

    dns.fail_text(&record);
    for _ in 0..3 {
        assert_says(&look(), "active", "could not be read");
    }
    dns.remove_text(&record);
    assert_says(&look(), "active", "Put it back");
    assert_eq!(http::get(&url).text(), "the app");
    ticket().ok();

    assert_says(&look(), "unverified", &record);
    assert_eq!(http::get(&url).status, 404);
    ticket().refused(404, "NOT_FOUND");
    prove(&dns, &first);
    let second = look();
    assert_says(&second, "unverified", "has another value");
    prove(&dns, &second);
    assert_eq!(look()["state"], "active");
    assert_eq!(http::get(&url).text(), "the app");
}

/// Let's Encrypt's test authority, whose certificates here last for seconds.
struct Pebble {
    process: Running,
    files: Certificates,
    dns: NameServer,
    directory: String,
    /// What its certificates are verified with.
    root: String,
}

impl Pebble {
    fn start(tls_port: u16) -> Self {
        let (files, dns) = (Certificates::for_names(&["localhost"]), NameServer::start());
        let (port, management) = (free_port(), free_port());
        let config = json!({"pebble": {
            "listenAddress": format!("127.0.0.1:{port}"),
            "managementListenAddress": format!("127.0.0.1:{management}"),
            "certificate": files.cert_file,
            "privateKey": files.key_file,
            "httpPort": tls_port,
            "tlsPort": tls_port,
            "certificateValidityPeriod": 15,
        }});
        let config_file = files.ca_file.with_file_name("pebble.json");
        fs::write(&config_file, config.to_string()).unwrap();
        let mut command = host::command("pebble");
        command.arg("-config").arg(config_file).args(["-dnsserver", &dns.address.to_string()]);
        command
            .env("PEBBLE_VA_NOSLEEP", "1")
            .env("PEBBLE_WFE_NONCEREJECT", "0")
            .env("PEBBLE_AUTHZREUSE", "100");
        let process = Running::start(&mut command);
        wait_until("pebble", || {
            [port, management].iter().all(|port| TcpStream::connect(("127.0.0.1", *port)).is_ok())
        });
        let root = files.ca_file.with_file_name("root.pem").to_str().unwrap().to_owned();
        let trusted = ["--cacert", files.ca_file.to_str().unwrap(), "--output", &root];
        curl("localhost", management, "/roots/0", &trusted).succeeded();
        Self { process, files, dns, directory: format!("https://localhost:{port}/dir"), root }
    }
}

fn curl(name: &str, port: u16, path: &str, options: &[&str]) -> Run {
    let mut curl = host::command("curl");
    curl.args([
        "--silent",
        "--verbose",
        "--noproxy",
        "*",
        "--resolve",
        &format!("{name}:{port}:127.0.0.1"),
    ]);
    Run::of(curl.args(options).arg(format!("https://{name}:{port}{path}")))
}

#[test]
fn a_certificate_is_ordered_only_for_a_routed_name_and_is_renewed_and_backed_up() {
    let (dns, port, plain_port) = (NameServer::start(), free_port(), free_port());
    let mut pebble = Pebble::start(port);
    let redstone = asking(&dns)
        .set("preview.port", port)
        .set("preview.http_port", plain_port)
        .set("acme.directory", pebble.directory.as_str())
        .set("acme.email", "ops@example.com")
        .set("egress.proxy", "")
        .set("egress.ca_file", pebble.files.ca_file.to_str().unwrap())
        .started();
    redstone.import("site", &[("index.html", "the app")]);
    let add = |host: &str| redstone.ok(&["domain", "add", "site", host]);
    dns.point("*.example.com", HERE);
    pebble.dns.point("*.example.com", ELSEWHERE);
    prove(&dns, &add(HOST));
    add("unproved.example.com");
    assert_says(&add(HOST), "certificate_pending", "Publish the app");
    for name in [HOST, "unproved.example.com", "asked-for.example.com"] {
        assert_eq!(curl(name, port, "/", &["--insecure"]).stdout, "");
    }
    assert!(!pebble.process.stdout().contains("GET /dir"), "{}", pebble.process.stdout());

    publish(&redstone);
    assert_says(
        &wait_for_state(&redstone, "certificate_refused"),
        "certificate_refused",
        "port 443",
    );
    assert!(redstone.cli(&["doctor"]).stdout.contains(HOST));
    assert_eq!(http::get(&format!("http://crm.apps.test:{port}/")).text(), "the app");
    pebble.dns.point(HOST, HERE);
    add(HOST);
    let first = wait_for_state(&redstone, "active");
    assert_eq!(first["url"], format!("https://{HOST}:{port}/"));
    let options = ["--cacert", pebble.root.as_str(), "--write-out", " over HTTP/%{http_version}"];
    let is_served = || curl(HOST, port, "/", &options).stdout == "the app over HTTP/2";
    wait_until("the certificate", is_served);
    let moved =
        http::request("GET", &format!("http://{HOST}:{plain_port}/a?b"), &[("host", HOST)], "");
    assert_eq!(moved.header("location").unwrap(), format!("https://{HOST}:{port}/a?b"));

    let expiry = |domain: &Value| domain["certificate_expires_at"].as_str().unwrap().to_owned();
    wait_until("a renewal", || expiry(&wait_for_state(&redstone, "active")) > expiry(&first));
    wait_until("the new certificate", is_served);
    let visit = json!({"host": HOST, "state": "abc"});
    let entrance = Api::admin(&redstone).post("/app-tickets", visit).ok()["url"].take();
    assert!(
        entrance.as_str().unwrap().starts_with(&format!("https://{HOST}:{port}/.redstone/enter?"))
    );
    let asked = pebble.process.stdout();
    assert!(
        asked.contains(HOST) && !asked.contains("unproved") && !asked.contains("asked-for"),
        "{asked}"
    );

    pebble.process.signal(Signal::SIGKILL);
    redstone.ok(&["backup", "backup.tar"]);
    let restored = asking(&dns);
    restored.ok(&["restore-backup", redstone.scratch("backup.tar").to_str().unwrap()]);
    let restored = restored.started();
    let port = restored.preview_port();
    wait_until("the restored certificate", || {
        curl(HOST, port, "/", &["--insecure"]).stderr.contains("issuer: CN=Pebble")
    });
}
