//! An app's tables, rows and files. A data tool does the work; this only translates.

use redstone_common::{Code, Error, Result};
use redstone_proto::data_tool::from_tool::Message as Answer;
use redstone_proto::data_tool::request::Action as Ask;
use redstone_proto::data_tool::{self as tool, TableName};
use redstone_proto::v1;
use redstone_workspace::Environment;

use super::{Service, tool_answers as wire};
use crate::access::{Action, Authorized};
use crate::catalog::Project;
use crate::paging::{self, Page};
use crate::streams::{Events, download_async, produce};

const USUAL_S: u32 = 30;
const LONGEST_QUERY_S: u32 = 300;
/// A file goes at its client's pace.
const FILE_S: u32 = 45 * 60;
const MAX_REQUEST_BYTES: usize = 1 << 20;

impl Service {
    pub async fn list_databases(
        &self,
        project: Authorized<Project>,
        request: v1::ListDatabasesRequest,
    ) -> Result<v1::DatabaseList> {
        let ask = Ask::ListDatabases(tool::Nothing {});
        wire::databases(self.ask_tool(&project, request.published, ask, USUAL_S).await?)
    }

    pub async fn list_rows(
        &self,
        project: Authorized<Project>,
        request: v1::ListRowsRequest,
    ) -> Result<v1::RowList> {
        let v1::ListRowsRequest { file, schema, table, sort, descending, search, .. } = request;
        let filter =
            |v1::RowFilter { column, operator, value }| tool::Filter { column, operator, value };
        let ask = Ask::ListRows(tool::ListRows {
            table: Some(TableName { file, schema, name: table }),
            sort,
            descending,
            filters: request.filters.into_iter().map(filter).collect(),
            search,
            offset: request.offset,
            limit: paging::size(request.page_size) as u32,
        });
        wire::page(self.ask_tool(&project, request.published, ask, USUAL_S).await?)
    }

    pub async fn insert_row(
        &self,
        project: Authorized<Project>,
        request: v1::InsertRowRequest,
    ) -> Result<v1::RowChange> {
        let v1::InsertRowRequest { published, file, schema, table: name, values, .. } = request;
        let table = TableName { file, schema, name };
        self.change_row(&project, published, table, None, Some(values)).await
    }

    pub async fn update_row(
        &self,
        project: Authorized<Project>,
        request: v1::UpdateRowRequest,
    ) -> Result<v1::RowChange> {
        let v1::UpdateRowRequest { published, file, schema, table: name, key, values, .. } =
            request;
        let table = TableName { file, schema, name };
        self.change_row(&project, published, table, Some(key), Some(values)).await
    }

    pub async fn delete_row(
        &self,
        project: Authorized<Project>,
        request: v1::DeleteRowRequest,
    ) -> Result<v1::RowChange> {
        let v1::DeleteRowRequest { published, file, schema, table: name, key, .. } = request;
        self.change_row(&project, published, TableName { file, schema, name }, Some(key), None)
            .await
    }

    pub async fn query_database(
        &self,
        project: Authorized<Project>,
        request: v1::QueryDatabaseRequest,
    ) -> Result<v1::QueryResult> {
        let v1::QueryDatabaseRequest { published, file, sql, write, limit, .. } = request;
        let timeout_s = match request.timeout_s {
            0 => USUAL_S,
            seconds @ ..=LONGEST_QUERY_S => seconds,
            _ => return Err(Error::invalid(format!("a timeout is at most {LONGEST_QUERY_S} s"))),
        };
        if write {
            project.refine(Action::ChangeData)?;
        }
        let ask = Ask::Query(tool::Query { file, sql, write, limit });
        wire::rows(self.ask_tool(&project, published, ask, timeout_s).await?)
    }

    pub async fn export_csv(
        &self,
        project: Authorized<Project>,
        request: v1::ExportCsvRequest,
    ) -> Result<Events<v1::DownloadEvent>> {
        let v1::ExportCsvRequest { published, file, schema, table: name, sql, .. } = request;
        let ask = match (name.is_empty(), sql.is_empty()) {
            (false, true) => Ask::TableCsv(TableName { file, schema, name }),
            (true, false) => Ask::QueryCsv(tool::Query { file, sql, write: false, limit: 0 }),
            _ => return Err(Error::invalid("give either a table or a statement")),
        };
        self.download_from_tool(project, published, ask, LONGEST_QUERY_S)
    }

    pub async fn list_data_files(
        &self,
        project: Authorized<Project>,
        request: v1::ListDataFilesRequest,
    ) -> Result<v1::DataFileList> {
        let v1::ListDataFilesRequest { published, folder, page_size, page_token, .. } = request;
        let holder = format!("{}/{published}/{folder}", project.id);
        let page = Page::<String>::of("data files", holder, page_size, &page_token)?;
        let (after, limit) = (page.after.clone().unwrap_or_default(), page.size as u32 + 1);
        let ask = Ask::ListFiles(tool::ListFiles { folder, after, limit });
        let files = wire::files(self.ask_tool(&project, published, ask, USUAL_S).await?)?;
        let (files, next_page_token) = page.cut(files.into_iter().map(|f| (f.path.clone(), f)));
        Ok(v1::DataFileList { files, next_page_token })
    }

    pub async fn read_data_file(
        &self,
        project: Authorized<Project>,
        request: v1::DataFileRequest,
    ) -> Result<Events<v1::DownloadEvent>> {
        self.download_from_tool(project, request.published, Ask::ReadFile(request.path), FILE_S)
    }

    pub async fn delete_data_file(
        &self,
        project: Authorized<Project>,
        request: v1::DataFileRequest,
    ) -> Result<v1::DataFile> {
        let ask = Ask::DeleteFile(request.path);
        let mut deleted =
            wire::files(self.ask_tool(&project, request.published, ask, USUAL_S).await?)?;
        deleted.pop().ok_or_else(wire::unexpected)
    }

    /// Inserts without a key, and deletes without values.
    async fn change_row(
        &self,
        project: &Authorized<Project>,
        published: bool,
        table: TableName,
        key: Option<String>,
        values: Option<Vec<v1::ColumnValue>>,
    ) -> Result<v1::RowChange> {
        let (table, delete) = (Some(table), values.is_none());
        let assignment = |v1::ColumnValue { column, text }| tool::Assignment { column, text };
        let values = values.into_iter().flatten().map(assignment).collect();
        let ask = Ask::ChangeRow(tool::ChangeRow { table, key, values, delete });
        let changed = wire::rows(self.ask_tool(project, published, ask, USUAL_S).await?)?.changed;
        Ok(v1::RowChange { changed })
    }

    async fn ask_tool(
        &self,
        project: &Authorized<Project>,
        published: bool,
        ask: Ask,
        timeout_s: u32,
    ) -> Result<Answer> {
        let (data, ask) = (self.runtime.data(), within_bounds(ask)?);
        data.ask_tool(&project.id, Environment::published_if(published), ask, timeout_s, None).await
    }

    fn download_from_tool(
        &self,
        project: Authorized<Project>,
        published: bool,
        ask: Ask,
        timeout_s: u32,
    ) -> Result<Events<v1::DownloadEvent>> {
        let (data, ask) = (self.runtime.data().clone(), within_bounds(ask)?);
        Ok(produce(|to| async move {
            let environment = Environment::published_if(published);
            let asking = |mut sink| async move {
                data.ask_tool(&project.id, environment, ask, timeout_s, Some(&mut sink)).await
            };
            match download_async(&to, asking).await? {
                Answer::Done(_) => Ok(()),
                _ => Err(wire::unexpected()),
            }
        }))
    }
}

fn within_bounds(ask: Ask) -> Result<Ask> {
    match ask.encoded_len() <= MAX_REQUEST_BYTES {
        true => Ok(ask),
        false => Err(Error::new(Code::LimitExceeded, "a statement or a row is at most 1 MiB")),
    }
}
