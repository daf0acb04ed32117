//! Who should be able to call each route, as `docs/members.md` says. It is not made from the
//! product's table, and a route that it lacks fails the tests.

use self::Role::{Admin, Anyone, Editor, Owner, Viewer};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Role {
    /// Any user. To a project, a stranger.
    Anyone,
    Viewer,
    Editor,
    Owner,
    Admin,
}

impl Role {
    pub fn name(self) -> &'static str {
        ["stranger", "viewer", "editor", "owner", "boss"][self as usize]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Need {
    pub role: Role,
    /// A read-only token is refused.
    pub changes: bool,
    /// A token for one project is refused.
    pub is_wide: bool,
}

pub const fn reads(role: Role) -> Need {
    Need { role, changes: false, is_wide: false }
}

pub const fn changes(role: Role) -> Need {
    Need { role, changes: true, is_wide: false }
}

pub const fn wide(need: Need) -> Need {
    Need { is_wide: true, ..need }
}

const ROUTES: [(Need, &str); 12] = [
    (
        reads(Viewer),
        "GetProject GetReport ExportProject ListFiles ReadFile SearchFiles ListFileVersions
        ListSnapshots GetDiff GetGit GetPreview GetData ListDataSnapshots ListConnections GetApp
        ListReleases GetReleaseDiff ListTasks GetTask WatchTask GetTaskImage GetTaskScreenshot
        CallTool ListMembers WatchActivity",
    ),
    (changes(Viewer), "StartPreview"),
    (wide(changes(Viewer)), "ForkProject"),
    (
        reads(Editor),
        "GetLogs ListDatabases ListRows QueryDatabase ExportCsv ListDataFiles ReadDataFile ExportData",
    ),
    (
        changes(Editor),
        "WriteFile MoveFile DeleteFile RecoverFileVersion UpdateProject ConfigureProject
        CreateSnapshot RestoreSnapshot Undo StartTask CancelTask AnswerTask Run ChangePackages
        StopPreview RestartPreview AddDatabase InsertRow UpdateRow DeleteRow DeleteDataFile
        CreateDataSnapshot RestoreData ResetData ImportData FetchGit PullGit ResolveGitConflict",
    ),
    (reads(Owner), "ListSecrets ListShares ListDomains GetAppLogs GetAppStatistics"),
    (
        changes(Owner),
        "Publish Rollback UpdateApp Unpublish DeleteRelease AddDomain RemoveDomain SetSecret
        BindSecret DeleteSecret SetSecretFile DeclineSecret AddConnection RemoveConnection KeepPath
        UnkeepPath CreateShare RevokeShare ConnectGit DisconnectGit PushGit AddMember RemoveMember
        TransferProject RenameProject DeleteSnapshot DeleteDataSnapshot DeleteProject",
    ),
    (
        // The last three are for a session, and tell every token so.
        reads(Anyone),
        "GetSelf GetServer GetOpenapi GetInstructions GetSpending ListStarters ListTools
        ListProjects ListTeamApps ListTokens SignOut LinkSignOn UnlinkSignOn",
    ),
    (changes(Anyone), "CreateToken RevokeToken EnterApp"),
    (
        wide(changes(Anyone)),
        "CreateProject ImportProject ImportRepository ChangePassword TestModel",
    ),
    (
        wide(reads(Admin)),
        "ListUsers PlanUserDeletion ListAudit ExportAudit ListUsage ListHostedApps GetMetrics
        GetModel GetBackups",
    ),
    (
        wide(changes(Admin)),
        "CreateUser UpdateUser DeleteUser UpdateHostedApp UnpublishHostedApp FreeAppName FreeDomain
        SetModel ClearModel ListModels SetInstructions ProbeSandboxes Backup",
    ),
];

pub fn of(route: &str) -> Need {
    let row = ROUTES.iter().find(|(_, routes)| routes.split_whitespace().any(|id| id == route));
    row.unwrap_or_else(|| panic!("say in access/expected.rs who may call {route}")).0
}
