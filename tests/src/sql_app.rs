//! An app that runs the SQL posted to it, on SQLite or on the PostgreSQL that it is given.

use serde_json::Value;

use crate::{Redstone, http, wait_for};

pub const FILES: [(&str, &str); 2] = [
    ("package.json", r#"{"scripts": {"start": "node server.mjs"}}"#),
    ("server.mjs", include_str!("../fixtures/sql-server.mjs")),
];

pub struct SqlApp {
    pub name: &'static str,
    pub url: String,
}

impl SqlApp {
    #[track_caller]
    pub fn start(redstone: &Redstone, name: &'static str, with_postgres: bool) -> Self {
        redstone.import(name, &FILES);
        if with_postgres {
            redstone.ok(&["db", "add", name]);
        }
        Self { name, url: redstone.preview(name) }
    }

    /// The last statement's rows, with each cell as text, or whatever went wrong on the way.
    pub fn try_sql(&self, sql: &str) -> Result<Value, String> {
        match http::try_request("POST", &self.url, &[], sql) {
            Ok(answer) if answer.status == 200 => Ok(answer.json()),
            Ok(answer) => Err(format!("{}: {}", answer.status, answer.text())),
            Err(cause) => Err(cause.to_string()),
        }
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> Value {
        self.try_sql(sql).unwrap_or_else(|why| panic!("{sql}: {why}"))
    }

    /// For a statement that may be repeated, while the app or its database comes back.
    #[track_caller]
    pub fn sql_once_back(&self, sql: &str) -> Value {
        wait_for(&format!("{} to answer {sql}", self.name), || self.try_sql(sql).ok())
    }

    /// The name of the running container of its database, or else of its server.
    pub fn container(&self, redstone: &Redstone, of_database: bool) -> Option<String> {
        let id = redstone.query("SELECT id FROM projects WHERE name = ?", [self.name]).pop()?;
        let project = format!("--filter=label=redstone.project={id}");
        let list = ["ps", "--no-trunc", &project, "--format={{.Names}} {{.Command}}"];
        let (listed, operation) = (redstone.engine.docker(&list), if of_database { 14 } else { 6 });
        let line =
            listed.lines().find(|line| line.contains(&format!("operation\\\":{operation},")))?;
        line.split(' ').next().map(String::from)
    }
}
