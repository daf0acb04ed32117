//! The fixed set of tools: what a model is told about each, and how a call becomes an [`Action`].

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Check, Label, Package, PackageName, ProjectError, ToolCall, excerpt};

const MAX_PACKAGES: usize = 30;

#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    pub name: &'static str,
    pub description: &'static str,
    /// A JSON Schema, in the plain subset that every provider takes.
    pub parameters: Value,
}

/// An argument's name, its JSON type, and whether it is required.
pub(crate) type Parameter = (&'static str, &'static str, bool);

macro_rules! tools {
    ($($tool:ident = $name:literal, $parameters:expr, $description:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Tool { $(#[serde(rename = $name)] $tool,)* }

        impl Tool {
            pub const ALL: &[Tool] = &[$(Tool::$tool,)*];

            pub fn as_str(self) -> &'static str {
                match self { $(Tool::$tool => $name,)* }
            }

            pub(crate) fn description(self) -> &'static str {
                match self { $(Tool::$tool => $description,)* }
            }

            pub(crate) fn parameters(self) -> &'static [Parameter] {
                match self { $(Tool::$tool => &$parameters,)* }
            }
        }
    };
}

const PATH: Parameter = ("path", "string", true);
const CONTENT: Parameter = ("content", "string", true);
const PACKAGES: Parameter = ("packages", "array", true);

tools! {
    ListFiles = "list_files", [("path", "string", false)],
        "List the project's files with their sizes, or only those under the folder `path`.";
    ReadFile = "read_file", [PATH, ("start_line", "integer", false), ("end_line", "integer", false)],
        "Read a text file, or a range of its lines. Paths are relative, like src/App.tsx.";
    SearchFiles = "search_files", [("query", "string", true)],
        "Find literal text (no patterns) in the project's files.";
    CreateFile = "create_file", [PATH, CONTENT], "Create a new file, and its folders.";
    WriteFile = "write_file", [PATH, CONTENT],
        "Create a file or replace all of it. `content` is the complete file, with nothing left out.";
    EditFile = "edit_file",
        [PATH, ("old", "string", true), ("new", "string", true), ("replace_all", "boolean", false)],
        "Replace the text `old` with `new`. `old` must match the file exactly, indentation \
         included, and only once unless `replace_all` is true.";
    DeleteFile = "delete_file", [PATH], "Delete a file.";
    RenameFile = "rename_file", [("source", "string", true), ("destination", "string", true)],
        "Move or rename a file. Imports are not updated.";
    AddPackages = "add_packages", [PACKAGES, ("dev", "boolean", false)],
        "Install npm packages, each as name or name@range. `dev` makes them devDependencies.";
    RemovePackages = "remove_packages", [PACKAGES], "Uninstall npm packages, by name.";
    RunTypecheck = "run_typecheck", [], "Run the project's type checker.";
    RunLint = "run_lint", [], "Run the project's linter.";
    RunBuild = "run_build", [], "Run the project's production build.";
    RunTests = "run_tests", [], "Run the project's tests.";
    CheckPreview = "check_preview", [("path", "string", false)],
        "Load the page at `path` (default /) from the dev server. Reports the server's errors, and \
         whether the page and the modules that it imports load.";
}

impl Tool {
    pub fn named(name: &str) -> Option<Self> {
        // Some models repeat the namespace under which their chat template lists tools.
        let name = name.trim().trim_start_matches("functions.");
        Self::ALL.iter().copied().find(|tool| tool.as_str() == name)
    }

    /// It neither changes the project nor runs its code.
    pub fn only_looks(self) -> bool {
        matches!(self, Self::ListFiles | Self::ReadFile | Self::SearchFiles)
    }

    /// It changes the project's files.
    pub fn edits(self) -> bool {
        use Tool::{CheckPreview, RunBuild, RunLint, RunTests, RunTypecheck};
        !self.only_looks()
            && !matches!(self, RunTypecheck | RunLint | RunBuild | RunTests | CheckPreview)
    }

    /// Every tool, as it is offered to a model.
    pub fn specs() -> &'static [ToolSpec] {
        static SPECS: LazyLock<Vec<ToolSpec>> =
            LazyLock::new(|| Tool::ALL.iter().map(|tool| tool.spec()).collect());
        &SPECS
    }

    fn spec(self) -> ToolSpec {
        let mut schema = json!({"type": "object", "properties": {}});
        for (name, kind, _) in self.parameters() {
            schema["properties"][name] = match *kind {
                "array" => json!({"type": "array", "items": {"type": "string"}}),
                kind => json!({"type": kind}),
            };
        }
        let required: Vec<_> = self.parameters().iter().filter(|p| p.2).map(|p| p.0).collect();
        if !required.is_empty() {
            schema["required"] = json!(required);
        }
        ToolSpec { name: self.as_str(), description: self.description(), parameters: schema }
    }
}

/// A call whose arguments have been checked.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Look(Look),
    Change(Change),
    AddPackages { packages: Vec<Package>, dev: bool },
    RemovePackages(Vec<PackageName>),
    Check(Check),
    CheckPreview { path: String },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Look {
    List { folder: String },
    Read { path: String, first: usize, last: usize },
    Search { query: String },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Change {
    Create { path: String, content: String },
    Write { path: String, content: String },
    Edit { path: String, old: String, new: String, all: bool },
    Delete { path: String },
    Rename { path: String, destination: String },
}

impl Change {
    pub fn path(&self) -> &str {
        let (Self::Create { path, .. }
        | Self::Write { path, .. }
        | Self::Edit { path, .. }
        | Self::Delete { path }
        | Self::Rename { path, .. }) = self;
        path
    }
}

impl Action {
    pub fn parse(call: &ToolCall) -> Result<(Tool, Self), ProjectError> {
        let tool = Tool::named(&call.name).ok_or_else(|| unknown_tool(&call.name))?;
        let arguments = Arguments::parse(&call.arguments)?;
        let action = arguments.action(tool).map_err(|problem| {
            ProjectError::new("INVALID_ARGUMENTS", format!("{}: {problem}", tool.as_str()))
        })?;
        Ok((tool, action))
    }

    /// What an event may say about the call. A search's query could quote a file, so it is not.
    pub fn target(&self) -> Option<Label> {
        let join = |names: Vec<&str>| Some(Label::new(&names.join(", ")));
        match self {
            Self::Look(Look::Read { path, .. }) => Some(Label::new(path)),
            Self::Change(change) => Some(Label::new(change.path())),
            Self::AddPackages { packages, .. } => {
                join(packages.iter().map(|package| package.name().as_str()).collect())
            }
            Self::RemovePackages(names) => join(names.iter().map(PackageName::as_str).collect()),
            Self::Look(_) | Self::Check(_) | Self::CheckPreview { .. } => None,
        }
    }
}

fn unknown_tool(name: &str) -> ProjectError {
    let tools: Vec<_> = Tool::ALL.iter().map(|tool| tool.as_str()).collect();
    let name = excerpt::start(name, 64);
    let message = format!("there is no tool {name:?}; the tools are {}", tools.join(", "));
    ProjectError::new("UNKNOWN_TOOL", message)
}

pub(crate) fn cut_off() -> ProjectError {
    ProjectError::new(
        "ARGUMENTS_CUT_OFF",
        "the call was cut off before its end, so it was not run; make a smaller edit, or split \
         the file into several smaller ones. If you wrote the call as text, end every tag that \
         you opened, and then </tool>",
    )
}

struct Arguments(Map<String, Value>);

impl Arguments {
    fn parse(text: &str) -> Result<Self, ProjectError> {
        let invalid = |why: String| ProjectError::new("INVALID_ARGUMENTS", why);
        match serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }) {
            Ok(Value::Object(fields)) => Ok(Self(fields)),
            Ok(Value::Null) => Ok(Self(Map::new())),
            // Encoded twice, as some servers do.
            Ok(Value::String(inner)) if inner.starts_with('{') => Self::parse(&inner),
            Ok(_) => Err(invalid("the arguments must be a JSON object".into())),
            Err(error) if error.is_eof() => Err(cut_off()),
            Err(error) => Err(invalid(format!("the arguments are not valid JSON: {error}"))),
        }
    }

    fn action(&self, tool: Tool) -> Result<Action, String> {
        let path = || self.path(&["path", "file_path", "file"]);
        let content = || self.text(&["content", "contents"]);
        Ok(match tool {
            Tool::ListFiles => Action::Look(Look::List { folder: path().unwrap_or_default() }),
            Tool::ReadFile => Action::Look(Look::Read {
                path: path()?,
                first: self.line("start_line")?.unwrap_or(1).max(1),
                last: self.line("end_line")?.filter(|last| *last > 0).unwrap_or(usize::MAX),
            }),
            Tool::SearchFiles => Action::Look(Look::Search { query: self.text(&["query"])? }),
            Tool::CreateFile => {
                Action::Change(Change::Create { path: path()?, content: content()? })
            }
            Tool::WriteFile => Action::Change(Change::Write { path: path()?, content: content()? }),
            Tool::EditFile => Action::Change(Change::Edit {
                path: path()?,
                old: self.text(&["old", "old_string", "old_str"])?,
                new: self.text(&["new", "new_string", "new_str"])?,
                all: self.flag("replace_all"),
            }),
            Tool::DeleteFile => Action::Change(Change::Delete { path: path()? }),
            Tool::RenameFile => Action::Change(Change::Rename {
                path: self.path(&["source", "from"])?,
                destination: self.path(&["destination", "to"])?,
            }),
            Tool::AddPackages => {
                Action::AddPackages { packages: self.packages()?, dev: self.flag("dev") }
            }
            Tool::RemovePackages => {
                Action::RemovePackages(self.packages()?.iter().map(|p| p.name().clone()).collect())
            }
            Tool::RunTypecheck => Action::Check(Check::Typecheck),
            Tool::RunLint => Action::Check(Check::Lint),
            Tool::RunBuild => Action::Check(Check::Build),
            Tool::RunTests => Action::Check(Check::Test),
            Tool::CheckPreview => Action::CheckPreview { path: page(&path().unwrap_or_default())? },
        })
    }

    /// `names` are the argument's own name, then those that models bring from other tool sets.
    fn text(&self, names: &[&str]) -> Result<String, String> {
        match names.iter().find_map(|name| self.0.get(*name)) {
            Some(Value::String(text)) => Ok(text.clone()),
            _ => Err(format!("`{}` is required, and must be a string", names[0])),
        }
    }

    fn path(&self, names: &[&str]) -> Result<String, String> {
        Ok(self.text(names)?.trim_start_matches("./").to_owned())
    }

    fn flag(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| value == true || value == "true")
    }

    fn line(&self, name: &str) -> Result<Option<usize>, String> {
        let number = match self.0.get(name) {
            None | Some(Value::Null) => return Ok(None),
            Some(Value::String(text)) => text.trim().parse::<i64>().ok(),
            Some(value) => value.as_i64(),
        };
        let number = number.ok_or_else(|| format!("`{name}` must be a whole number"))?;
        Ok(usize::try_from(number).ok())
    }

    fn packages(&self) -> Result<Vec<Package>, String> {
        let specs = self.0.get("packages").and_then(package_specs).unwrap_or_default();
        if !(1..=MAX_PACKAGES).contains(&specs.len()) {
            return Err(format!(
                "`packages` must list 1 to {MAX_PACKAGES} names, like [\"zod@^4\"]"
            ));
        }
        specs.iter().map(|spec| Package::parse(spec)).collect()
    }
}

/// Models write a list of specs, a list of objects, a map of names to ranges, or one string.
fn package_specs(value: &Value) -> Option<Vec<String>> {
    let spec = |name: &str, range: Option<&Value>| match range {
        Some(Value::String(range)) => format!("{name}@{range}"),
        None | Some(Value::Null) => name.to_owned(),
        Some(other) => format!("{name}@{other}"),
    };
    let one = |item: &Value| match item {
        Value::String(text) => Some(text.clone()),
        _ => Some(spec(item["name"].as_str()?, item.get("version").or(item.get("range")))),
    };
    match value {
        Value::Array(items) => items.iter().map(one).collect(),
        Value::Object(fields) if fields.contains_key("name") => Some(vec![one(value)?]),
        Value::Object(fields) => Some(fields.iter().map(|(k, v)| spec(k, Some(v))).collect()),
        Value::String(text) if text.trim_start().starts_with('[') => {
            package_specs(&serde_json::from_str(text).ok()?)
        }
        Value::String(text) => {
            let lines = text.split([',', '\n']).filter(|spec| !spec.trim().is_empty());
            Some(lines.map(str::to_owned).collect())
        }
        _ => None,
    }
}

/// A path on the app's own origin, which nothing could read as a URL.
fn page(path: &str) -> Result<String, String> {
    let page = format!("/{}", path.strip_prefix('/').unwrap_or(path));
    let plain = page.chars().all(|c| c.is_ascii_graphic() && c != '\\');
    if plain && !page.contains("//") && page.len() <= 512 {
        return Ok(page);
    }
    Err("`path` must be a percent-encoded path in the app, such as /about, and not a URL".into())
}
