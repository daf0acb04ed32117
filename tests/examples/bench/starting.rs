//! How long a new project waits for its preview, its install and its build.

use redstone_tests::{Redstone, http, starter, wait_until};

use crate::by_hand::Checkout;
use crate::report::{Samples, compare, in_turns, milliseconds};

const ROUNDS: usize = 7;

pub fn load_page_and_entry(url: &str) {
    assert!(http::get(url).text().contains("/src/main.tsx"));
    assert!(http::get(&format!("{url}src/main.tsx")).text().contains("createRoot"));
}

fn new_preview(redstone: &Redstone) -> f64 {
    let time = milliseconds(|| {
        redstone.ok(&["new", "app"]);
        load_page_and_entry(&redstone.preview("app"));
    });
    redstone.ok(&["rm", "app"]);
    time
}

pub fn previews() {
    let (registry, lockfile) = starter::registry();
    let cold = Redstone::prepare().registry(&registry).started();
    let warm = Redstone::prepare().registry(&registry).set("preview.warm_pool", 1).started();
    new_preview(&warm);
    // No contender is timed while the pool refills.
    let spares = |count| {
        wait_until("a spare", || warm.log().matches("a spare dev server is ready").count() > count)
    };
    spares(0);
    let [pooled, layered, baseline] = in_turns(
        ROUNDS,
        [
            &mut |round| {
                let time = new_preview(&warm);
                spares(round + 1);
                time
            },
            &mut |_| new_preview(&cold),
            &mut |_| {
                let mut checkout = Checkout::new(&cold, &registry, &lockfile, &[]);
                milliseconds(|| {
                    checkout.run(&["npm", "ci"]);
                    load_page_and_entry(&checkout.serve());
                })
            },
        ],
    );
    compare("New starter to page and entry module, ms", &pooled, &baseline, "0.05 ×");
    compare("The same with a layer and no warm sandbox, ms", &layered, &baseline, "0.3 ×");
}

pub fn installs() {
    let (registry, lockfile) = starter::registry();
    let redstone = Redstone::prepare().registry(&registry).started();
    let [ours, baseline] = in_turns(
        ROUNDS,
        [
            &mut |round| {
                // An override of nothing makes it a manifest that no layer has seen.
                let name = format!("app{round}");
                redstone.ok(&["new", &name]);
                redstone.edit(
                    &name,
                    "package.json",
                    "\"private\"",
                    &format!("\"overrides\": {{\"{name}\": \"1\"}}, \"private\""),
                );
                milliseconds(|| {
                    assert_eq!(redstone.ok(&["run", &name, "install"])["installed"], true)
                })
            },
            &mut |_| {
                let checkout = Checkout::new(&redstone, &registry, &lockfile, &[]);
                milliseconds(|| drop(checkout.run(&["npm", "ci"])))
            },
        ],
    );
    compare("First install, sealing included, ms", &ours, &baseline, "1.15 ×");
}

pub fn builds() {
    let (registry, lockfile) = starter::registry();
    let redstone = Redstone::prepare().registry(&registry).started();
    redstone.ok(&["new", "app"]);
    let checkout = Checkout::new(&redstone, &registry, &lockfile, &[]);
    checkout.run(&["npm", "ci"]);
    let timed =
        "start=$(date +%s%N); npm run build >/dev/null || exit; echo $(($(date +%s%N) - start))";
    let mut by_hand = Samples::default();
    let [ours, own] = in_turns(
        3 * ROUNDS,
        [&mut |_| milliseconds(|| drop(redstone.ok(&["run", "app", "build"]))), &mut |round| {
            let mut own = 0.0;
            let whole = milliseconds(|| {
                own = checkout.run(&["sh", "-c", timed]).parse::<f64>().unwrap() / 1e6;
            });
            if round > 0 {
                by_hand.push(whole);
            }
            own
        }],
    );
    compare("`redstone run … build` and the build's own time, ms", &ours, &own, "+300");
    compare("The same command and the whole of `docker run`, ms", &ours, &by_hand, "");
}
