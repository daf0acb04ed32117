//! What one preview's script can do to another preview, in Chromium.

use redstone_tests::{Browser, Redstone, json};

use super::rig::Rig;

/// What a script gets from the page at `url`: by a request, a window and a frame.
fn spy_on(url: &str) -> String {
    format!(
        "(async () => {{
            const read = (window) => window.localStorage.secret + ' ' + window.document.body.innerText;
            const hasLeft = (window) => {{
                try {{ return window.document.body?.innerText }} catch {{ return true }}
            }};
            const arrived = async (window) => {{
                while (!hasLeft(window)) await new Promise((next) => setTimeout(next, 20));
                return read(window);
            }};
            const frame = Object.assign(document.createElement('iframe'), {{ src: '{url}' }});
            const attempts = [
                fetch('{url}echo', {{ credentials: 'include' }})
                    .then((answer) => answer.json()).then((seen) => seen.headers.cookie),
                arrived(open('{url}')),
                arrived(document.body.appendChild(frame).contentWindow),
            ];
            return Promise.all(attempts.map((attempt) => attempt.catch((error) => error.name)));
        }})()"
    )
}

#[test]
fn one_previews_script_reads_nothing_of_another_in_chromium() {
    let browser = Browser::launch();
    // On `localhost` each preview is a site of its own. On a real domain they share one.
    for domain in ["localhost", "apps.test"] {
        let redstone = Redstone::prepare().set("preview.domain", domain);
        let rig = Rig::start(redstone.set("preview.access", "public"));
        let [victim, spy] = ["victim", "spy"].map(|name| {
            rig.hostile_app(name, json!({}));
            rig.preview(name)
        });
        let relax = format!("try {{ document.domain = '{domain}' }} catch {{}}");
        let cookie = format!("headers?set-cookie=session%3Dsecret;Domain%3D{domain}");
        let tab = browser.open(&victim);
        tab.eval(&format!("localStorage.secret = 'stored'; fetch('{cookie}').then(() => {{}})"));
        let own = json!(["session=secret", "stored hostile app", "stored hostile app"]);
        assert_eq!(tab.eval(&spy_on(&victim)), own);
        tab.eval(&relax);

        let page = browser.open(&spy);
        page.eval(&relax);
        assert_eq!(page.eval("[document.cookie, localStorage.length]"), json!(["", 0]));
        let refused = json!(["TypeError", "SecurityError", "SecurityError"]);
        assert_eq!(page.eval(&spy_on(&victim)), refused, "on {domain}");
        assert!(page.errors().concat().contains("frame-ancestors"), "{:?}", page.errors());
    }
}
