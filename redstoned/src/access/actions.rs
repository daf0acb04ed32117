//! The one table of what can be done, and by whom (U3).
//!
//! A row is an action on a project: the least role that may do it, the power that it takes of a
//! token, its name in the audit log, and its queue. On the published app's side, every action is the
//! owner's.

use super::{Power, Queue, Role};

macro_rules! actions {
    ($($(#[$doc:meta])* $action:ident: $role:ident, $power:ident, $audited_as:expr, $queue:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action { $($(#[$doc])* $action,)* }

        impl Action {
            pub(super) fn least_role(self) -> Role {
                match self { $(Self::$action => Role::$role,)* }
            }

            pub(super) fn power(self) -> Power {
                match self { $(Self::$action => Power::$power,)* }
            }

            pub(super) fn audited_as(self) -> Option<&'static str> {
                match self { $(Self::$action => $audited_as,)* }
            }

            pub(super) fn queue(self) -> Option<Queue> {
                match self { $(Self::$action => $queue,)* }
            }
        }
    };
}

actions! {
    /// Reads what is in memory, or follows a stream that holds nothing while it waits.
    Watch: Viewer, Read, None, None;
    /// The preview's output, which can hold its secrets.
    ReadLogs: Editor, Read, None, None;
    /// Reads what concerns the published app's visitors, or the preview's.
    Oversee: Owner, Read, None, None;
    Read: Viewer, Read, None, Some(Queue::Disk);
    Search: Viewer, Read, None, Some(Queue::Search);
    Download: Viewer, Read, None, Some(Queue::Transfer);
    /// Becomes a write once all of the file has arrived.
    Upload: Editor, Change, None, Some(Queue::Transfer);

    Rename: Owner, Change, Some("project.rename"), Some(Queue::Disk);
    Configure: Editor, Change, Some("project.configure"), Some(Queue::Disk);
    Update: Editor, Change, Some("project.update"), Some(Queue::Archive);
    /// The entry is about the new project, and is written when that is made.
    Fork: Viewer, ChangeAll, None, Some(Queue::Archive);
    Export: Viewer, Read, Some("project.export"), Some(Queue::Archive);
    ExportBuild: Viewer, Change, Some("project.export"), Some(Queue::Archive);
    Delete: Owner, Change, Some("project.delete"), Some(Queue::Control);

    AddMember: Owner, Change, Some("member.add"), Some(Queue::Control);
    RemoveMember: Owner, Change, Some("member.remove"), Some(Queue::Control);
    Leave: Viewer, Change, Some("member.leave"), Some(Queue::Control);
    HandOver: Owner, Change, Some("project.transfer"), Some(Queue::Control);

    WriteFile: Editor, Change, Some("file.write"), Some(Queue::Transfer);
    MoveFile: Editor, Change, Some("file.move"), Some(Queue::Disk);
    DeleteFile: Editor, Change, Some("file.delete"), Some(Queue::Disk);
    RecoverFile: Editor, Change, Some("file.recover"), Some(Queue::Disk);
    ListSecrets: Owner, Read, None, Some(Queue::Disk);
    WriteSecret: Owner, Change, Some("secret.write"), Some(Queue::Transfer);
    DeleteSecret: Owner, Change, Some("secret.delete"), Some(Queue::Disk);
    BindSecret: Owner, Change, Some("secret.bind"), Some(Queue::Disk);
    DeclineSecret: Owner, Change, Some("secret.decline"), Some(Queue::Control);
    AddConnection: Owner, Change, Some("connection.add"), Some(Queue::Control);
    RemoveConnection: Owner, Change, Some("connection.remove"), Some(Queue::Control);
    MarkSecret: Owner, Change, Some("secret.on"), Some(Queue::Disk);
    UnmarkSecret: Owner, Change, Some("secret.off"), Some(Queue::Disk);

    Snapshot: Editor, Change, Some("snapshot.create"), Some(Queue::Disk);
    DeleteSnapshot: Owner, Change, Some("snapshot.delete"), Some(Queue::Disk);
    Restore: Editor, Change, Some("project.restore"), Some(Queue::Disk);
    Undo: Editor, Change, Some("project.undo"), Some(Queue::Disk);

    ConnectGit: Owner, Change, Some("git.connect"), Some(Queue::Archive);
    DisconnectGit: Owner, Change, Some("git.disconnect"), Some(Queue::Control);
    FetchGit: Editor, Change, None, Some(Queue::Sandbox);
    PullGit: Editor, Change, Some("git.pull"), Some(Queue::Archive);
    /// It writes with the owner's token.
    PushGit: Owner, Change, Some("git.push"), Some(Queue::Sandbox);
    ResolveGit: Editor, Change, Some("git.resolve"), Some(Queue::Disk);

    ReadData: Editor, Read, None, Some(Queue::Data);
    DownloadData: Editor, Read, Some("data.download"), Some(Queue::Data);
    ChangeData: Editor, Change, Some("data.change"), Some(Queue::Data);
    /// The published app keeps the same paths.
    KeepPath: Owner, Change, Some("data.keep"), Some(Queue::Sandbox);
    UnkeepPath: Owner, Change, Some("data.unkeep"), Some(Queue::Sandbox);
    SnapshotData: Editor, Change, Some("data.snapshot"), Some(Queue::Archive);
    DeleteDataSnapshot: Owner, Change, Some("data.delete_snapshot"), Some(Queue::Control);
    RestoreData: Editor, Change, Some("data.restore"), Some(Queue::Archive);
    ResetData: Editor, Change, Some("data.reset"), Some(Queue::Archive);
    ExportData: Editor, Read, Some("data.export"), Some(Queue::Archive);
    ImportData: Editor, Change, Some("data.import"), Some(Queue::Archive);

    Run: Editor, Change, Some("project.run"), Some(Queue::Sandbox);
    ChangePackages: Editor, Change, Some("project.packages"), Some(Queue::Sandbox);
    AddDatabase: Editor, Change, Some("database.add"), Some(Queue::Sandbox);
    StartPreview: Viewer, Change, Some("preview.start"), Some(Queue::Sandbox);
    RestartPreview: Editor, Change, Some("preview.restart"), Some(Queue::Sandbox);
    StopPreview: Editor, Change, Some("preview.stop"), Some(Queue::Control);
    Share: Owner, Change, Some("share.create"), Some(Queue::Control);
    RevokeShare: Owner, Change, Some("share.revoke"), Some(Queue::Control);
    AddDomain: Owner, Change, Some("domain.add"), Some(Queue::Transfer);
    RemoveDomain: Owner, Change, Some("domain.remove"), Some(Queue::Control);

    Publish: Owner, Change, Some("app.publish"), Some(Queue::Sandbox);
    Rollback: Owner, Change, Some("app.rollback"), Some(Queue::Sandbox);
    DeleteRelease: Owner, Change, Some("release.delete"), Some(Queue::Control);
    ChangeApp: Owner, Change, Some("app.change"), Some(Queue::Control);
    Unpublish: Owner, Change, Some("app.unpublish"), Some(Queue::Control);

    StartTask: Editor, Change, Some("task.start"), Some(Queue::Disk);
    CancelTask: Editor, Change, Some("task.cancel"), Some(Queue::Control);
    AnswerTask: Editor, Change, Some("task.answer"), Some(Queue::Control);
    /// Calls a tool that only reads.
    CallTool: Viewer, Read, None, Some(Queue::Tool);
    EditWithTool: Editor, Change, Some("tool.edit"), Some(Queue::Tool);
    CheckWithTool: Editor, Change, Some("tool.check"), Some(Queue::Tool);
}

/// The power that a call takes if it names no project. A call that is not listed takes all, as a
/// backup does, since that holds every secret.
pub fn power_of_call(handler: &str) -> Power {
    match handler {
        "get_self" | "get_server" | "get_instructions" | "get_spending" => Power::Read,
        "list_starters" | "list_tools" => Power::Read,
        // The handlers of these two rows keep to the token's project.
        "list_projects" | "list_team_apps" | "list_tokens" => Power::Read,
        "create_token" | "revoke_token" | "enter_app" => Power::Change,
        "get_metrics" | "get_model" | "get_backups" | "list_users" => Power::ReadAll,
        "list_audit" | "export_audit" | "plan_user_deletion" => Power::ReadAll,
        "list_usage" | "list_hosted_apps" => Power::ReadAll,
        _ => Power::ChangeAll,
    }
}
