//! Turns the public RPCs, with the `Route:` and `Access:` lines of their comments, into the macro
//! `endpoints!`. The API, its two faces and the command line's clients are all made from that.

use prost_types::{FileDescriptorProto, FileDescriptorSet, MethodDescriptorProto};

const HEAD: &str = r#"
/// Gives the table of public RPCs to another macro. Each service is one of these:
///
/// ```text
/// files: files_server::{Files, FilesServer}, files_client::FilesClient {
///     unary list_files(ListFilesRequest) -> FileList as ListFilesStream,
///         access(project Read), json GET "/projects/{project}/files";
/// }
/// ```
///
/// A shape is `unary`, `upload` or `stream`. Access is `user`, `admin`, `project ACTION`, or
/// `task ACTION` if a task's id can stand for its project. `published` follows if the request has
/// that field. Over HTTP the answer is `json`, `events`, `work` (events, or only their `result`), or
/// `custom`.
#[macro_export]
macro_rules! endpoints { ($then:ident) => { $then! {
"#;

pub fn table(schema: &FileDescriptorSet) -> Result<String, String> {
    let mut table = String::from(HEAD);
    for file in &schema.file {
        for (index, service) in (0..).zip(&file.service) {
            let (name, module) = (service.name(), snake_case(service.name()));
            table += &format!(
                "{module}: {module}_server::{{{name}, {name}Server}}, {module}_client::{name}Client {{\n"
            );
            for (place, method) in (0..).zip(&service.method) {
                table += &row(schema, method, comment(file, [6, index, 2, place]))
                    .map_err(|problem| format!("the RPC {} {problem}", method.name()))?;
            }
            table += "}\n";
        }
    }
    Ok(table + "}}}\n")
}

fn row(
    schema: &FileDescriptorSet,
    method: &MethodDescriptorProto,
    comment: &str,
) -> Result<String, &'static str> {
    let line = |label| {
        let found = comment.lines().find_map(|line| line.trim().strip_prefix(label));
        Vec::from_iter(found.unwrap_or_default().split_whitespace())
    };
    let [request, answer] = [method.input_type(), method.output_type()]
        .map(|name| name.trim_start_matches(".redstone.v1."));
    let has = |message, field| has_field(schema, message, field);
    // A new token's project is optional, so its handler looks for it.
    let names_a_project = has(request, "project") && request != "CreateTokenRequest";
    let access = match (&line("Access:")[..], names_a_project) {
        (["project", action], true) if has(request, "published") => {
            format!("project {action} published")
        }
        (["project", action], true) if has(request, "task") => format!("task {action}"),
        (["project", action], true) => format!("project {action}"),
        (_, true) => return Err("names a project, so it needs `// Access: project ACTION`"),
        ([role @ ("user" | "admin")], false) => (*role).into(),
        (_, false) => return Err("needs `// Access: user` or `// Access: admin`"),
    };
    let (shape, usual_form) = match (method.client_streaming(), method.server_streaming()) {
        (false, false) => ("unary", "json"),
        (false, true) => ("stream", if has(answer, "result") { "work" } else { "events" }),
        (true, false) => ("upload", "custom"),
        (true, true) => return Err("streams both ways, which its HTTP route cannot"),
    };
    let (verb, path, form) = match line("Route:")[..] {
        [verb, path] => (verb, path, usual_form),
        [verb, path, "custom"] => (verb, path, "custom"),
        _ => return Err("needs a line such as `// Route: GET /projects/{project}/files`"),
    };
    let (name, function) = (method.name(), snake_case(method.name()));
    Ok(format!(
        "{shape} {function}({request}) -> {answer} as {name}Stream, \
         access({access}), {form} {verb} {path:?};\n"
    ))
}

fn has_field(schema: &FileDescriptorSet, message: &str, field: &str) -> bool {
    let messages = schema.file.iter().flat_map(|file| &file.message_type);
    let mut fields = messages.filter(|one| one.name() == message).flat_map(|one| &one.field);
    fields.any(|one| one.name() == field)
}

/// `path` is a path of field numbers and indexes into the file's descriptor.
fn comment(file: &FileDescriptorProto, path: [i32; 4]) -> &str {
    let mut places = file.source_code_info.iter().flat_map(|info| &info.location);
    places.find(|place| place.path == path).map_or("", |place| place.leading_comments())
}

fn snake_case(name: &str) -> String {
    let apart = name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c]));
    apart.skip(1).collect::<String>().to_lowercase()
}
