//! An app's data in the console, in real Chromium.

use std::fs;

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::{Browser, Page, Redstone, Value, http, json, wait_until};

use crate::console::{FRAME, ask, button, link, menu_item, set_up, visit};
use crate::console_isolation::{MARKUP, shows_markup_as_text};
use crate::tasks::{KEY, with_model, write};

const MANIFEST: &str = r#"{"type": "module",
  "scripts": {"dev": "node server.js", "start": "node server.js", "migrate": "node migrate.js"}}"#;

const MIGRATE: &str = "import { DatabaseSync } from 'node:sqlite';
new DatabaseSync(`${process.env.DATA_DIR}/app.sqlite`).exec(`
  create table if not exists orders (id integer primary key, customer text not null unique, note text);
  with recursive n(i) as (select 1 union all select i + 1 from n where i < 120)
  insert into orders select i, 'customer ' || i, null from n where not exists (select * from orders)`);";

const SERVER: &str = "import fs from 'node:fs';
import { createServer } from 'node:http';
import { DatabaseSync } from 'node:sqlite';
const { DATA_DIR, PORT = 3000, GREETING = 'Hello' } = process.env;
const db = new DatabaseSync(`${DATA_DIR}/app.sqlite`, { timeout: 5000 });
createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://app');
  const name = searchParams.get('name');
  try {
    if (pathname === '/order') db.prepare('insert into orders (customer) values (?)').run(name);
    if (pathname === '/upload') fs.mkdirSync(`${DATA_DIR}/uploads`, { recursive: true });
    if (pathname === '/upload') fs.writeFileSync(`${DATA_DIR}/uploads/${name}`, 'uploaded');
    if (pathname === '/in-tree') fs.writeFileSync('visits.json', '[1]');
    if (pathname === '/fill') fs.writeFileSync(`${DATA_DIR}/ballast`, Buffer.alloc(40 << 20, 1));
  } catch (error) {
    console.error(error);
    response.statusCode = 500;
  }
  const { orders } = db.prepare('select count(*) as orders from orders').get();
  const user = request.headers['redstone-user-name'] ?? 'nobody';
  response.setHeader('content-type', 'text/html').end(`<h1>${GREETING} ${user}: ${orders} orders</h1>`);
}).listen(PORT);";

/// Imports an app that needs no packages, whose migration makes 120 orders, and opens its screen.
pub fn open_shop(redstone: &Redstone, browser: &Browser) -> Page {
    let files = [("package.json", MANIFEST), ("migrate.js", MIGRATE), ("server.js", SERVER)];
    let made = redstone.import("shop", &files);
    let page = set_up(redstone, browser);
    visit(&page, &format!("/projects/{}", made["id"].as_str().unwrap()));
    page.frame(FRAME).wait_for_text("120 orders");
    page
}

pub fn in_dialog(name: &str) -> String {
    format!("dialog >> {}", button(name))
}

pub fn wait_for_dialogs_to_close(page: &Page) {
    page.wait_until("!document.querySelector('dialog')");
}

pub fn value_of(page: &Page, selector: &str) -> Value {
    page.eval(&format!("document.querySelector({selector:?}).value"))
}

fn wait_for_first_customer(page: &Page, name: &str) {
    page.wait_for(&format!("tbody tr:first-child td:nth-child(3):text-is({name:?})"));
}

fn query(redstone: &Redstone, project: &str, sql: &str) -> Value {
    redstone.ok(&["db", "query", project, sql])["rows"].take()
}

fn orders(redstone: &Redstone, project: &str) -> Value {
    query(redstone, project, "select count(*) from orders")[0][0].take()
}

fn browse_rows(page: &Page) {
    page.wait_for_text("1–50 of 120 rows");
    page.click(&button("Next page"));
    wait_for_first_customer(page, "customer 51");
    page.click(&button("customer"));
    wait_for_first_customer(page, "customer 1");
    page.press(&button("customer"), "Enter");
    wait_for_first_customer(page, "customer 99");
    page.fill("[type=search]", "ER 11");
    page.wait_for("output:text-is('11 rows')");
    page.click(&button("Filter…"));
    page.press("dialog [name=operator]", "ArrowDown");
    page.fill("dialog [name=value]", "112");
    page.click(&in_dialog("Filter"));
    page.wait_for("output:text-is('1 row')");
    wait_for_first_customer(page, "customer 112");
}

fn change_rows(redstone: &Redstone, page: &Page) {
    page.click(&button("Open row 1"));
    page.fill("dialog [name=note]", MARKUP);
    let behind = "update orders set customer = 'customer 11 renamed' where id = 112";
    redstone.ok(&["db", "query", "shop", behind, "--write"]);
    page.click(&in_dialog("Save"));
    page.wait_for_text("This row changed while you had it open");
    assert_eq!(value_of(page, "dialog [name=note]"), MARKUP);
    page.press(&in_dialog("Save"), "Enter");
    wait_for_dialogs_to_close(page);
    shows_markup_as_text(page, "tbody");
    let row = query(redstone, "shop", "select customer, note from orders where id = 112");
    assert_eq!(row, json!([["customer 11 renamed", MARKUP]]));

    page.click(&button("Add a row"));
    page.fill("dialog [name=customer]", "customer 1");
    page.fill("dialog [name=note]", "=1+1");
    page.click(&in_dialog("Add"));
    page.wait_for("dialog >> role=alert");
    page.fill("dialog [name=customer]", "O'Brien");
    page.press(&in_dialog("Add"), "Enter");
    wait_for_dialogs_to_close(page);
    let row = query(redstone, "shop", "select * from orders where id > 120");
    assert_eq!(row, json!([[121, "O'Brien", "=1+1"]]));

    let csv = redstone.scratch("orders.csv");
    page.download(&button("CSV"), &csv);
    let csv = fs::read_to_string(csv).unwrap();
    assert!(csv.lines().count() == 122 && csv.contains("'=1+1"), "{csv}");

    page.click(&button("Open row 1"));
    page.click(&in_dialog("Delete…"));
    page.click(&in_dialog("Delete the row"));
    page.wait_for_text("No row matches");
    assert_eq!(orders(redstone, "shop"), 120);
}

fn run_sql(redstone: &Redstone, page: &Page) {
    let run = |sql: &str| {
        page.fill("[aria-label=SQL]", sql);
        page.press("[aria-label=SQL]", "Control+Enter");
    };
    page.click(&link("SQL"));
    run("select nothing from orders");
    page.wait_for("role=alert >> text=nothing");
    assert_eq!(value_of(page, "[aria-label=SQL]"), "select nothing from orders");
    run(&format!("select '{MARKUP}' as \"{MARKUP}\""));
    shows_markup_as_text(page, "thead");
    run("delete from orders where id <= 20");
    page.wait_for_text("so it was not run");
    assert_eq!(orders(redstone, "shop"), 120);
    page.click(&button("Run it and change the data"));
    page.wait_for_text("20 rows changed");
}

fn replace_all_data(redstone: &Redstone, page: &Page) {
    page.click(&link("Snapshots"));
    page.click(&button("Take a snapshot"));
    page.wait_for_text("Taken on request");
    let (archive, damaged) = (redstone.scratch("data.tar"), redstone.scratch("damaged.tar"));
    page.download(&button("Export data"), &archive);
    page.click(&button("Reset…"));
    page.click(&in_dialog("Reset"));
    page.wait_for_text("Before a reset");
    wait_for_dialogs_to_close(page);

    fs::write(&damaged, &fs::read(&archive).unwrap()[..2000]).unwrap();
    page.click(&button("Import…"));
    page.upload("dialog [type=file]", &damaged);
    page.click(&in_dialog("Import"));
    page.wait_for("dialog >> role=alert");
    page.upload("dialog [type=file]", &archive);
    page.press(&in_dialog("Import"), "Enter");
    wait_for_dialogs_to_close(page);
    assert_eq!(orders(redstone, "shop"), 100);

    redstone.ok(&["db", "query", "shop", "delete from orders where id > 30", "--write"]);
    page.click(&format!("li:has-text('Taken on request') >> {}", button("Restore…")));
    page.wait_for_text("is discarded");
    page.click(&in_dialog("Take the data back"));
    page.wait_for_text("The data is as it was on");
    assert_eq!(orders(redstone, "shop"), 100);
}

#[test]
fn the_data_tab_browses_changes_and_restores_an_apps_data_and_shows_it_only_as_text() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let page = open_shop(&redstone, &Browser::launch());
    let app = page.frame(FRAME);
    let upload =
        format!("fetch('/upload?name=' + encodeURIComponent({MARKUP:?})).then((r) => r.ok)");
    assert_eq!(app.eval(&upload), true);

    page.click(&link("Data"));
    browse_rows(&page);
    change_rows(&redstone, &page);
    run_sql(&redstone, &page);
    replace_all_data(&redstone, &page);

    page.click(&link("Files"));
    page.click(&link("uploads"));
    shows_markup_as_text(&page, "main");
    let file = redstone.scratch("uploaded");
    page.download(&button(&format!("Download {MARKUP}")), &file);
    assert_eq!(fs::read_to_string(file).unwrap(), "uploaded");
    page.click(&link("Preview"));
    app.wait_for_text("100 orders");

    let harmful = format!(
        "{MIGRATE}\nnew DatabaseSync(`${{process.env.DATA_DIR}}/app.sqlite`).exec('delete from orders where id > 27');"
    );
    model.script([
        Step::call("read_file", json!({"path": "migrate.js"})),
        write("migrate.js", &harmful),
        Step::say("Tidied."),
    ]);
    ask(&page, "Tidy up");
    page.wait_for_text("1 file changed");
    wait_until("the migration to run", || orders(&redstone, "shop") == 7);
    page.click(&button("Undo"));
    page.wait_for_text("The app's data is not");
    assert_eq!(orders(&redstone, "shop"), 7);
    page.click(&button("Undo data too…"));
    page.click(&in_dialog("Take the data back"));
    app.wait_for_text("100 orders");

    page.click(&button("Actions for shop"));
    page.click(&menu_item("Duplicate…"));
    page.click("dialog [name=data]");
    page.click(&in_dialog("Duplicate"));
    page.wait_until("!document.title.startsWith('shop ·') && document.title !== 'Redstone'");
    app.wait_for_text("100 orders");
}

#[test]
fn the_console_says_when_data_is_at_risk_and_its_buttons_put_that_right() {
    let redstone = Redstone::prepare().set("data.size_mb", 32).started();
    let page = open_shop(&redstone, &Browser::launch());
    let app = page.frame(FRAME);

    app.eval("fetch('/in-tree').then((answer) => answer.ok)");
    page.click(&button("Keep visits.json"));
    page.wait_for_text("visits.json is now kept");
    page.click(&link("Data"));
    page.click(&link("Files"));
    page.wait_for("li:has-text('Stop keeping') >> text=visits.json");

    assert_eq!(http::get(&format!("{}fill", redstone.preview("shop"))).status, 500);
    page.wait_for_text("can save nothing more");
    page.click(&link("Tables"));
    page.click(&link("Show its files"));
    page.click(&button("Delete ballast"));
    page.click(&in_dialog("Delete"));
    page.wait_until("!document.body.innerText.includes('can save nothing more')");

    redstone.put("shop", "migrate.js", format!("{MIGRATE}\nthrow new Error('no such luck');"));
    page.wait_for_text("A change to the database failed");
    page.wait_for_text("no such luck");
    page.wait_for(&button("Fix this"));
    assert_eq!(orders(&redstone, "shop"), 120);
}

#[test]
fn an_imported_app_that_wants_postgresql_gets_it_at_a_click() {
    let redstone = Redstone::start();
    let manifest = r#"{"scripts": {"dev": "node server.js"}}"#;
    let server = "require('http').createServer((_, response) => \
                  response.end(process.env.DATABASE_URL ? 'connected' : 'lonely')).listen(3000)";
    let example = "DATABASE_URL=postgres://localhost/app\n";
    let files = [("package.json", manifest), ("server.js", server), (".env.example", example)];
    let made = redstone.import("crm", &files);
    let page = set_up(&redstone, &Browser::launch());
    visit(&page, &format!("/projects/{}", made["id"].as_str().unwrap()));
    page.frame(FRAME).wait_for_text("lonely");

    page.click(&button("Add PostgreSQL"));
    page.click(&in_dialog("Add PostgreSQL"));
    page.wait_for("[aria-label=Progress]");
    wait_for_dialogs_to_close(&page);
    page.frame(FRAME).wait_for_text("connected");
    assert!(!page.text("main").contains("seems to need"));

    let table = "create table people (id serial primary key, name text not null, active boolean)";
    redstone.ok(&["db", "query", "crm", table, "--write"]);
    page.click(&link("Data"));
    page.click(&button("Add a row"));
    page.fill("dialog [name=name]", "Ada");
    page.fill("dialog [name=active]", "yes");
    page.click(&in_dialog("Add"));
    wait_for_first_customer(&page, "Ada");
    assert_eq!(query(&redstone, "crm", "select * from people"), json!([[1, "Ada", true]]));
}
