//! The agent's own instance of an app, and its browser (B1 to B3).

mod early;
mod hostile;
mod page_check;
mod using;

use redstone_tests::{Api, Redstone, Value, json};

/// One tool, as an agent elsewhere calls it.
#[track_caller]
fn tool(redstone: &Redstone, name: &str, arguments: Value) -> Value {
    let request = json!({"arguments": arguments.to_string()});
    Api::admin(redstone).post(&format!("/projects/app/tools/{name}"), request).ok()
}

/// Asserts that a tool's result has all of `words`, and whether it is an error.
#[track_caller]
fn assert_says(result: &Value, is_error: bool, words: &[&str]) {
    let content = result["content"].as_str().unwrap_or_default();
    assert_eq!(result["is_error"] == true, is_error, "{content}");
    for word in words {
        assert!(content.contains(word), "no {word:?} in: {content}");
    }
}

/// A server that answers each path with what the function of that name in `routes` gives.
fn server(routes: &str) -> String {
    format!(
        "const routes = {{ {routes} }};
         require('http').createServer(async (request, response) => {{
           response.setHeader('content-type', 'text/html');
           const route = routes[request.url] ?? (() => ((response.statusCode = 404), 'No such page'));
           response.end(await route(response));
         }}).listen(process.env.PORT);"
    )
}

const MANIFEST: (&str, &str) = ("package.json", r#"{"main": "app.js"}"#);
