//! Which Redstone a command reaches, and where a stored token goes.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use redstone_tests::certificates::Certificates;
use redstone_tests::{Redstone, Run, Running};

use super::token_of;

#[test]
fn a_login_is_private_goes_only_to_its_url_and_never_displaces_a_home() {
    let [own, other] = [(); 2].map(|()| Certificates::for_names(&["localhost"]));
    let path = |file: &std::path::Path| file.to_str().unwrap().to_owned();
    let redstone = Redstone::prepare()
        .set("api.cert_file", path(&own.cert_file))
        .set("api.key_file", path(&own.key_file))
        .started();
    let by_address = redstone.api_url();
    let (url, bob) =
        (by_address.replace("127.0.0.1", "localhost"), redstone.ok(&["user", "add", "bob"]));
    let token = token_of(&bob);
    let run = |variables: &[(&str, &str)], arguments: &[&str], input: &str| -> Run {
        let mut command = redstone.command();
        command.env("XDG_CONFIG_HOME", redstone.scratch("config"));
        command.env("REDSTONE_HOME", redstone.scratch("no-home")).envs(variables.iter().copied());
        Running::with_input(command.arg("--json").args(arguments), input.as_bytes()).finish()
    };
    let who = |variables: &[(&str, &str)]| run(variables, &["whoami"], "").succeeded().json();
    let (ca, file) = (path(&own.ca_file), redstone.scratch("config/redstone/logins.json"));
    let login =
        |url: &str, ca: &str, input: &str| run(&[], &["login", url, "--ca-file", ca], input);

    login(&url, &path(&other.ca_file), token).failed_with("INVALID_CONFIG");
    login(&by_address, &ca, token).failed_with("INVALID_CONFIG");
    login(&url, &path(&own.key_file), token).failed_with("INVALID_ARGUMENT");
    login(&url, &ca, "rs_wrong").failed_with("UNAUTHENTICATED");
    assert!(login(&url, &ca, "\n").failed_with("INVALID_ARGUMENT").contains("empty"));
    let without_tls = login(&url.replace("https", "http"), &ca, token);
    assert!(without_tls.failed_with("UNAVAILABLE").contains("https://"));
    assert!(!file.exists());

    let pasted = format!("\u{feff}{token}\r\n\r\n");
    let variables =
        [("REDSTONE_URL", &*url), ("REDSTONE_TOKEN", &pasted), ("REDSTONE_CACERT", &ca)];
    assert_eq!(who(&variables)["name"], "bob");
    assert!(!file.exists());
    let logged_in = login(&format!("{url}/#/settings"), &ca, &pasted).succeeded();
    assert!(!logged_in.stdout.contains(token) && logged_in.json()["in_use"] == true);
    assert_eq!([&who(&[])["name"], &who(&[])["url"]], ["bob", &url]);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    run(&[], &["user", "ls"], "").failed_with("PERMISSION_DENIED");

    // The same server under another name is another URL.
    let elsewhere = run(&[("REDSTONE_URL", &by_address)], &["ls"], "");
    assert!(elsewhere.failed_with("UNAUTHENTICATED").contains("there is no token"));

    let home = path(&redstone.home);
    assert_eq!(who(&[("REDSTONE_HOME", &home)])["credential"], "socket");
    let about_to_start = path(&redstone.scratch("new-home"));
    let not_yet = run(&[("REDSTONE_HOME", &about_to_start)], &["ls"], "");
    assert!(not_yet.failed_with("UNAVAILABLE").contains(&format!("REDSTONE_URL={url}")));
    let both = [("REDSTONE_HOME", &*home), ("REDSTONE_URL", &url)];
    assert_eq!(who(&both)["name"], "bob");
    for local in [&["down"][..], &["reload"], &["restart", "egressd"], &["doctor"]] {
        let refusal = run(&both, local, "").failed_with("UNSUPPORTED_OPERATION");
        assert!(refusal.contains("only on the machine where Redstone runs"), "{refusal}");
    }
    assert_eq!(run(&both, &["status"], "").succeeded().json()["api_url"], url);
    let beside_a_home = run(&both[..1], &["login", &url, "--ca-file", &ca], token).succeeded();
    assert!(beside_a_home.json()["in_use"] == false && beside_a_home.stderr.contains(&home));

    // The variable's token goes to no Redstone but the one that it is known to be for.
    let elsewhere = Redstone::prepare().started();
    let second = elsewhere.api_url();
    let log_in_there = ["login", &second];
    assert!(run(&variables, &log_in_there, "").failed_with("INVALID_ARGUMENT").contains("empty"));
    let admins = elsewhere.ok(&["token", "create"]);
    run(&variables, &log_in_there, token_of(&admins)).succeeded();
    let unaddressed = run(&variables[1..], &["ls"], "");
    assert!(unaddressed.failed_with("UNAUTHENTICATED").contains("several logins"));
    assert_eq!([&who(&variables)["name"], &who(&[])["url"]], ["bob", &second]);
    run(&[], &["logout"], "").succeeded();

    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    assert!(run(&both, &["ls"], "").failed_with("PERMISSION_DENIED").contains("chmod 600"));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    assert_eq!(run(&[], &["logout"], "").succeeded().json()["was_logged_in"], true);
    assert!(!fs::read_to_string(&file).unwrap().contains(token));
    run(&both, &["ls"], "").failed_with("UNAUTHENTICATED");
}
