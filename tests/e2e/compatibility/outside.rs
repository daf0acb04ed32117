//! The part of a fixture that concerns other servers: a repository, a host and a bound secret.

use redstone_tests::api_server::API_KEY;
use redstone_tests::git_server::{GIT_HOST, GitServer};
use redstone_tests::{Redstone, Running};

/// Returns the commands that read it back. None of them calls the server.
pub fn add(redstone: &Redstone, server: &GitServer) -> Vec<String> {
    let repository = server.repository("manual");
    repository.commit("Begin", &[("site/index.html", "first\n")]);
    let with_input = |arguments: &[&str], input: &str| {
        Running::with_input(redstone.command().args(arguments), input.as_bytes())
            .finish()
            .succeeded();
    };
    with_input(&["import", &repository.url, "--token-stdin"], API_KEY);
    redstone.put("manual", "site/index.html", "ours\n");
    repository.commit("Reword", &[("site/index.html", "theirs\n")]);
    redstone.cli(&["git", "pull", "manual"]);
    assert_eq!(
        redstone.ok(&["git", "status", "manual"])["conflicts"][0]["path"],
        "site/index.html"
    );

    redstone.ok(&["configure", "manual", "--folder", "site"]);
    let host = server.api.host(GIT_HOST);
    with_input(&["secret", "set", "manual", "KEY", "--host", &host, "--header", "X-Key"], API_KEY);
    with_input(&["ai", "instructions", "--set"], "Write in plain words.");
    [
        "git status manual",
        "secret ls manual",
        "connect ls manual",
        "configure manual",
        "ai instructions",
    ]
    .map(String::from)
    .into()
}
