//! Behind a listed proxy, limits and the audit log go by the client's own address.

use std::io::Read;

use redstone_proto::v1::CreateTokenRequest;
use redstone_proto::v1::accounts_client::AccountsClient;
use redstone_tests::{Api, Redstone, block_on, json, wait_until};

use crate::console::PASSWORD;

/// Only ever the text of a header.
const CLIENTS: [&str; 2] = ["192.0.2.1", "192.0.2.2"];

fn make_a_token_over_grpc(api: &Api) {
    let mut request = tonic::Request::new(CreateTokenRequest::default());
    for (name, value) in &api.headers {
        request.metadata_mut().insert(*name, value.parse().unwrap());
    }
    block_on(async {
        let mut accounts = AccountsClient::connect(api.origin.clone()).await.unwrap();
        accounts.create_token(request).await.unwrap();
    });
}

#[test]
fn a_listed_proxys_clients_are_told_apart_and_nobody_elses_header_is_believed() {
    let redstone = Redstone::prepare().set("preview.trusted_proxies", json!(["127.0.0.1"]));
    let redstone = redstone.set("api.max_connections", 16).started();
    let (nobody, admin) = (Api::anonymous(&redstone), Api::admin(&redstone));
    admin.post("/users", json!({"name": "ada", "password": PASSWORD})).ok();
    let from = |api: &Api, client: usize| api.with("x-forwarded-for", CLIENTS[client]);
    let last_came_from = |address: &str| {
        let via = admin.get("/audit").ok()["entries"][0]["via"].take();
        assert!(via.as_str().unwrap().ends_with(address), "{via}");
    };
    let use_up_guesses = || {
        wait_until("the throttle", || from(&nobody, 0).sign_in("ada", "a guess").status == 429);
    };

    use_up_guesses();
    last_came_from(CLIENTS[0]);
    from(&nobody, 1).sign_in("ada", PASSWORD).ok();
    last_came_from(CLIENTS[1]);
    make_a_token_over_grpc(&from(&admin, 0));
    last_came_from(CLIENTS[0]);

    // A quarter of the connections, as for a client that comes by itself. Each waits for its body.
    let waiting = from(&nobody, 0).with("expect", "100-continue");
    let held = [(); 4].map(|()| {
        let mut stream = waiting.begin("POST", "/session", 2);
        let mut status = [0; "HTTP/1.1 100".len()];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 100");
        stream
    });
    from(&admin, 0).get("/session").refused(429, "RATE_LIMITED");
    from(&admin, 1).get("/session").ok();
    drop(held);
    wait_until("the places to be free", || from(&admin, 0).get("/session").status == 200);

    redstone.configure("api.trusted_proxies", json!([]));
    redstone.ok(&["reload"]);
    use_up_guesses();
    from(&nobody, 1).sign_in("ada", PASSWORD).refused(429, "RATE_LIMITED");
    make_a_token_over_grpc(&from(&admin, 0));
    last_came_from("127.0.0.1");
}
