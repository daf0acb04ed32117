//! How long a new project waits for its preview.

use redstone_tests::{Redstone, http, json, wait_until};

use crate::by_hand::Starter;
use crate::installs::wait_for_the_pool;
use crate::report::{compare, in_turns, when_idle};

const ROUNDS: usize = 7;

pub fn load_page_and_entry(url: &str) {
    assert!(http::get(url).text().contains("/src/main.tsx"));
    assert!(http::get(&format!("{url}src/main.tsx")).text().contains("createRoot"));
}

pub fn react() {
    previews(&Starter::named("react"), "entry module", &[], load_page_and_entry);
}

pub fn fullstack() {
    let migrate = ["npm", "run", "db:migrate"];
    previews(&Starter::named("fullstack"), "first query", &[&migrate], |url| {
        load_page_and_entry(url);
        assert_eq!(http::get(&format!("{url}api/notes")).ok(), json!([]));
    });
}

/// `set_up` is what a person runs between `npm ci` and Vite.
fn previews(starter: &Starter, goal: &str, set_up: &[&[&str]], visit: fn(&str)) {
    let new_preview = |redstone: &Redstone| {
        let time = when_idle(|| {
            redstone.ok(&["new", "app", "--starter", starter.name]);
            visit(&redstone.preview("app"));
        });
        redstone.ok(&["rm", "app"]);
        time
    };
    let cold = starter.redstone().set("preview.warm_pool", 0).started();
    let warm = starter.redstone().started();
    new_preview(&warm);
    // No contender is timed while the pool refills.
    let spares = |count| {
        wait_until("a spare", || warm.log().matches("a spare dev server is ready").count() > count);
        wait_for_the_pool(&warm);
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
                let mut checkout = starter.checkout(&cold, &[]);
                when_idle(|| {
                    checkout.run(&["npm", "ci"]);
                    set_up.iter().for_each(|command| drop(checkout.run(command)));
                    visit(&checkout.serve());
                })
            },
        ],
    );
    let measure = format!("A new {} project to its page and {goal}, ms", starter.name);
    compare(&measure, &pooled, &baseline, "0.05 ×");
    compare("The same with a layer and no warm sandbox, ms", &layered, &baseline, "0.3 ×");
}
