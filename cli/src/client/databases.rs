//! Commands on an app's databases.

use std::path::PathBuf;

use redstone_common::{Error, Result};
use redstone_proto::v1::{self, cell::Value};
use serde_json::json;

use super::api::{Api, answer};
use super::db_add;
use super::show::{list, size};
use super::transfer::download;
use crate::output::{Exit, Output, aligned};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give a project PostgreSQL, which its app finds in DATABASE_URL
    Add { project: String },
    /// Run one SQL statement
    Query(Query),
    /// List an app's databases and their tables
    Tables {
        project: String,
        /// The published app's data, instead of the preview's
        #[arg(long)]
        published: bool,
    },
}

#[derive(clap::Args)]
pub struct Query {
    project: String,
    /// The statement, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    sql: String,
    /// A SQLite file in the data folder. By default PostgreSQL, or else the only SQLite file
    #[arg(long, value_name = "NAME")]
    file: Option<String>,
    /// The published app's data, instead of the preview's
    #[arg(long)]
    published: bool,
    /// Let the statement change the database
    #[arg(long)]
    write: bool,
    /// Stop the statement after so many seconds: 30 by default, and at most 300
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Save all rows, however many, to this file as CSV
    #[arg(long, value_name = "FILE", conflicts_with_all = ["write", "timeout"])]
    csv: Option<PathBuf>,
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    match command {
        Command::Add { project } => db_add::run(api, &project, out).await,
        Command::Query(asked) => query(asked, api, out).await,
        Command::Tables { project, published } => {
            let request = v1::ListDatabasesRequest { project, published };
            let databases = answer(api.databases().list_databases(request)).await?.databases;
            for database in databases.iter().filter(|database| !database.problem.is_empty()) {
                out.warn(format!("{}: {}", database.file, database.problem));
            }
            let rows = databases.iter().flat_map(|one| one.tables.iter().map(|t| table(one, t)));
            let rows = Vec::from_iter(rows).into_iter();
            let none = "No tables yet.";
            Ok(out.result(&databases, list(["DATABASE", "TABLE", "COLUMNS"], rows, none)))
        }
    }
}

fn table(database: &v1::DatabaseSchema, table: &v1::Table) -> [String; 3] {
    let place = if database.file.is_empty() { "PostgreSQL" } else { &database.file };
    let name = match table.schema.as_str() {
        "" | "public" => table.name.clone(),
        schema => format!("{schema}.{}", table.name),
    };
    [place.into(), name, Vec::from_iter(table.columns.iter().map(|c| &*c.name)).join(", ")]
}

async fn query(asked: Query, api: &Api, out: &Output) -> Result<Exit> {
    let Query { project, mut sql, published, write, .. } = asked;
    let (file, mut databases) = (asked.file.unwrap_or_default(), api.databases());
    if sql == "-" {
        sql = std::io::read_to_string(std::io::stdin())
            .map_err(|cause| Error::invalid(format!("cannot read the statement: {cause}")))?;
    }
    if let Some(path) = asked.csv {
        let request = v1::ExportCsvRequest { project, published, file, sql, ..Default::default() };
        let bytes = download(answer(databases.export_csv(request)), &path, 0o600, out).await?;
        out.note(format!("Saved {} ({})", path.display(), size(bytes)));
        return Ok(out.result(&json!({"path": path.to_string_lossy(), "bytes": bytes}), ""));
    }
    let timeout_s = asked.timeout.unwrap_or_default();
    let request =
        v1::QueryDatabaseRequest { project, published, file, sql, write, limit: 0, timeout_s };
    let result = answer(databases.query_database(request)).await?;
    let rows = result.rows.iter().map(|row| Vec::from_iter(row.cells.iter().map(shown)));
    let text = match (result.columns.is_empty(), result.changed) {
        (false, _) => aligned([result.columns.clone()].into_iter().chain(rows)),
        (true, 0) => "Done. No rows changed.".into(),
        (true, 1) => "1 row changed.".into(),
        (true, count) => format!("{count} rows changed."),
    };
    Ok(out.result(&result, text))
}

fn shown(cell: &v1::Cell) -> String {
    match &cell.value {
        None => "NULL".into(),
        Some(Value::Boolean(truth)) => truth.to_string(),
        Some(Value::Integer(number)) => number.to_string(),
        Some(Value::Real(number)) => format!("{number:?}"),
        Some(Value::Text(text)) => text.clone(),
    }
}
