//! How long an app waits for its PostgreSQL, once the image is there.

use redstone_tests::sql_app::SqlApp;
use redstone_tests::{Redstone, http, wait_until};

use crate::report::{alone, in_turns, milliseconds};

const ROUNDS: usize = 7;

pub fn adding() {
    let redstone = Redstone::start();
    let add = |first_query: &dyn Fn(&SqlApp)| {
        let app = SqlApp::start(&redstone, "app", false);
        let time = milliseconds(|| {
            redstone.ok(&["db", "add", "app"]);
            first_query(&app);
        });
        redstone.ok(&["rm", "app"]);
        time
    };
    let by_the_app = |app: &SqlApp| {
        wait_until("the restart", || http::get(&app.url).text() == "postgres");
        app.sql("SELECT 1");
    };
    let by_command = |_: &SqlApp| drop(redstone.ok(&["db", "query", "app", "SELECT 1"]));
    let [app, command] = in_turns(ROUNDS, [&mut |_| add(&by_the_app), &mut |_| add(&by_command)]);
    alone("`db add` to a running app's first query, ms", &app, "2,000");
    alone("`db add` to the answer of `db query`, ms", &command, "2,000");
}
