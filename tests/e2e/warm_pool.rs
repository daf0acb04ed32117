//! The warm pool: who gets a spare, and what becomes of spares when a part of the service dies.

use nix::sys::signal::Signal::SIGKILL;
use redstone_tests::{
    Browser, OwnEngine, Package, Redstone, Registry, http, starter, wait_for, wait_until,
};

use crate::previews::state;

struct Pool {
    redstone: Redstone,
    registry: Option<Registry>,
}

impl Pool {
    /// With the project `first`, whose install lets the pool fill.
    fn start(redstone: Redstone) -> Self {
        let (registry, _) = starter::registry("react");
        let redstone = redstone.registry(&registry).set("preview.warm_pool", 1).started();
        redstone.ok(&["new", "first"]);
        redstone.ok(&["run", "first", "install"]);
        Self { redstone, registry: Some(registry) }
    }

    fn next_spare(&self, after: &str) -> String {
        wait_for("a spare", || self.redstone.spare().filter(|spare| spare != after))
    }

    fn serves(&self, container: &str, project: &str) -> bool {
        let (_, id) = container.rsplit_once('-').unwrap();
        let query = "SELECT ifnull(sandbox, '') FROM previews WHERE project_id = ?";
        let project = self.redstone.ok(&["show", project]);
        self.redstone.query(query, [project["id"].as_str()])[0].contains(id)
    }
}

#[test]
fn a_warm_sandbox_goes_to_one_unchanged_starter_and_never_comes_back() {
    let pool = Pool::start(Redstone::prepare().set("preview.max_live", 1));
    let (redstone, spare) = (&pool.redstone, pool.next_spare(""));
    let metrics = redstone.ok(&["metrics"]).to_string();
    assert!(metrics.contains(r#"state=\"starting\"} 0"#), "{metrics}");

    redstone.ok(&["new", "broken"]);
    redstone.put("broken", "package.json", "{");
    redstone.cli(&["preview", "broken"]).failed_with("INVALID_MANIFEST");
    assert_eq!(state(redstone, "broken"), "failed");
    redstone.edit("first", "src/App.tsx", "Your app starts here", "Edited");
    let module = format!("{}src/App.tsx", redstone.preview("first"));
    assert!(http::get(&module).text().contains("Edited"));
    assert!(!pool.serves(&spare, "first"));

    // There is room for one preview, so the first has to make way.
    redstone.ok(&["new", "fresh"]);
    let page = Browser::launch().open(&redstone.preview("fresh"));
    assert!(pool.serves(&spare, "fresh"));
    assert_eq!(state(redstone, "first"), "asleep");
    page.wait_for_text("Your app starts here");
    redstone.edit("fresh", "src/App.tsx", "Your app starts here", "Now it is mine");
    page.wait_for_text("Now it is mine");

    let successor = pool.next_spare(&spare);
    redstone.ok(&["stop", "fresh"]);
    redstone.assert_no_leftovers(1);
    assert_eq!(redstone.spare(), Some(successor));
}

#[test]
fn the_pools_standby_installs_for_one_project_whose_lockfile_resembles_a_starters() {
    let pool = Pool::start(Redstone::prepare());
    let (redstone, registry) = (&pool.redstone, pool.registry.as_ref().unwrap());
    let pair =
        || wait_for("a standby", || Some(redstone.pools_standbys()).filter(|it| it.len() == 2));
    let (used, fetched) = (pair(), registry.requests().len());
    registry.publish(&Package::new("paint", "1.0.0"));
    redstone.ok(&["new", "app"]);
    redstone.edit("app", "package.json", r#""@types/react-dom": "^"#, r#""paint": "1.0.0 || ^"#);
    redstone.edit(
        "app",
        "package.json",
        "oxlint --deny-warnings",
        "ls node_modules/@types/ node_modules/paint/",
    );
    let listed = redstone.ok(&["run", "app", "lint"])["stdout"].to_string();
    assert!(
        listed.contains("index.js") && listed.contains("react") && !listed.contains("react-dom"),
        "{listed}"
    );
    assert_eq!(registry.requests()[fetched..], ["/paint", "/paint/-/paint-1.0.0.tgz"]);

    assert!(pair().iter().all(|successor| !used.contains(successor)));
    assert_eq!(redstone.metric("sandboxes_total", "install"), 3.0, "the standby did the second");
}

#[test]
fn a_starter_joins_the_pool_although_its_lockfile_resembles_anothers() {
    let redstone = Redstone::prepare().set("preview.warm_pool", 1).started();
    for starter in ["react", "fullstack"] {
        redstone.ok(&["new", starter, "--starter", starter]);
        redstone.ok(&["run", starter, "install"]);
    }
    wait_until("a standby for each", || redstone.pools_standbys().len() == 4);
}

#[test]
fn a_spare_outlives_a_killed_helper_and_is_replaced_if_it_redstoned_or_the_engine_dies() {
    let mut engine = OwnEngine::start();
    let pool = Pool::start(Redstone::prepare().on(&engine.first()));
    let (redstone, mut spare) = (&pool.redstone, pool.next_spare(""));
    let kill = |daemon| redstone.kill_and_await_successor(daemon);
    let take = |spare: &str, project| {
        redstone.ok(&["new", project]);
        assert!(http::get(&redstone.preview(project)).text().contains("/src/main.tsx"));
        assert!(pool.serves(spare, project));
        redstone.ok(&["rm", project]);
    };

    ["sandboxd", "previewd", "egressd", "brokerd"].into_iter().for_each(kill);
    take(&spare, "one");

    spare = pool.next_spare(&spare);
    kill("redstoned");
    spare = pool.next_spare(&spare);
    redstone.engine.docker(&["kill", &spare]);
    spare = pool.next_spare(&spare);
    engine.signal(SIGKILL);
    engine.restart();
    spare = pool.next_spare(&spare);
    redstone.assert_no_leftovers(1);
    take(&spare, "two");
    let own_keys = redstone.query("SELECT key FROM layer_keys WHERE key GLOB 'own/*'", []);
    assert_eq!(own_keys.len(), 1, "only `first` is left: {own_keys:?}");
}

#[test]
fn a_full_stack_spare_comes_with_a_migrated_volume_and_one_that_is_not_taken_leaves_none() {
    let redstone = Redstone::prepare().set("preview.warm_pool", 1).started();
    let pool = Pool { redstone, registry: None };
    let redstone = &pool.redstone;
    redstone.ok(&["new", "app", "--starter", "fullstack"]);
    redstone.ok(&["run", "app", "install"]);
    let unused = pool.next_spare("");
    let spares = || redstone.query("SELECT id FROM volumes WHERE project_id IS NULL", []);
    let volume = spares().remove(0);
    redstone.signal("redstoned", SIGKILL);
    let spare = pool.next_spare(&unused);
    wait_until("the first spare's volume to go", || !spares().contains(&volume));

    let notes = format!("{}api/notes", redstone.preview("app"));
    assert!(pool.serves(&spare, "app"));
    let json = [("content-type", "application/json")];
    assert!(http::request("POST", &notes, &json, r#"{"text": "mine"}"#).status < 300);
    redstone.ok(&["stop", "app"]);
    let notes = format!("{}api/notes", redstone.preview("app"));
    assert_eq!(http::get(&notes).json()[0]["text"], "mine");
    assert!(!redstone.cli(&["logs", "app"]).stdout.contains("Running the migrations"));
}
