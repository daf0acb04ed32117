//! The one table of who may call which internal RPC. What it does not list is refused.

use crate::Daemon::{self, Previewd, Redstoned, Sandboxd};
use crate::launch::Accounts;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    Supervisor,
    /// Root, or the home's owner.
    Operator,
    Daemon(Daemon),
}

/// Each method's path after `/redstone.internal.`, and its only caller.
pub const TABLE: &[(&str, Caller)] = &[
    ("health.Health/Check", Caller::Supervisor),
    ("health.Monitor/Observe", Caller::Daemon(Redstoned)),
    ("supervisor.Control/GetStatus", Caller::Operator),
    ("supervisor.Control/Restart", Caller::Operator),
    ("supervisor.Control/Reload", Caller::Operator),
    ("supervisor.Control/Stop", Caller::Operator),
    ("supervisor.Disks/Attach", Caller::Daemon(Sandboxd)),
    ("supervisor.Disks/Detach", Caller::Daemon(Sandboxd)),
    ("supervisor.Disks/Freeze", Caller::Daemon(Sandboxd)),
    ("supervisor.Disks/Trim", Caller::Daemon(Sandboxd)),
    ("sandboxd.Sandboxes/Create", Caller::Daemon(Redstoned)),
    ("sandboxd.Sandboxes/Run", Caller::Daemon(Redstoned)),
    ("sandboxd.Sandboxes/Begin", Caller::Daemon(Redstoned)),
    ("sandboxd.Sandboxes/Start", Caller::Daemon(Redstoned)),
    ("sandboxd.Sandboxes/Follow", Caller::Daemon(Redstoned)),
    ("sandboxd.Sandboxes/Freeze", Caller::Daemon(Redstoned)),
    ("sandboxd.Sandboxes/Thaw", Caller::Daemon(Redstoned)),
    ("sandboxd.Sandboxes/Stop", Caller::Daemon(Redstoned)),
    ("sandboxd.Sandboxes/Destroy", Caller::Daemon(Redstoned)),
    ("sandboxd.Sandboxes/RemoveLayer", Caller::Daemon(Redstoned)),
    ("sandboxd.Sandboxes/TakeInventory", Caller::Daemon(Redstoned)),
    ("sandboxd.Sandboxes/GetMemory", Caller::Daemon(Redstoned)),
    ("sandboxd.Volumes/TakeSnapshot", Caller::Daemon(Redstoned)),
    ("sandboxd.Volumes/Copy", Caller::Daemon(Redstoned)),
    ("sandboxd.Volumes/Reset", Caller::Daemon(Redstoned)),
    ("sandboxd.Volumes/RemoveSnapshot", Caller::Daemon(Redstoned)),
    ("sandboxd.Volumes/Remove", Caller::Daemon(Redstoned)),
    ("sandboxd.Volumes/GetUsage", Caller::Daemon(Redstoned)),
    ("egressd.Egress/Grant", Caller::Daemon(Redstoned)),
    ("previewd.Previews/SetRoutes", Caller::Daemon(Redstoned)),
    ("previewd.Previews/GetActivity", Caller::Daemon(Redstoned)),
    ("previewd.Previews/Fetch", Caller::Daemon(Redstoned)),
    ("previewd.PreviewOwner/GetRoutes", Caller::Daemon(Previewd)),
    ("previewd.PreviewOwner/Wake", Caller::Daemon(Previewd)),
    ("previewd.PreviewOwner/CheckTicket", Caller::Daemon(Previewd)),
    ("previewd.PreviewOwner/CheckCredentials", Caller::Daemon(Previewd)),
    ("previewd.PreviewOwner/CheckRedirect", Caller::Daemon(Previewd)),
    ("previewd.Apps/Drain", Caller::Daemon(Redstoned)),
    ("previewd.Apps/LoadSite", Caller::Daemon(Redstoned)),
    ("previewd.Apps/TakeTraffic", Caller::Daemon(Redstoned)),
    ("previewd.Apps/SetDomains", Caller::Daemon(Redstoned)),
    ("previewd.AppOwner/CheckAppTicket", Caller::Daemon(Previewd)),
    ("previewd.AppOwner/CheckVisitors", Caller::Daemon(Previewd)),
    ("previewd.AppOwner/ReadSite", Caller::Daemon(Previewd)),
    ("previewd.DomainOwner/GetDomains", Caller::Daemon(Previewd)),
    ("egressd.Lookups/LookUp", Caller::Daemon(Redstoned)),
    ("brokerd.Broker/Open", Caller::Daemon(Redstoned)),
    ("brokerd.Broker/Close", Caller::Daemon(Redstoned)),
    ("brokerd.Broker/TakeReport", Caller::Daemon(Redstoned)),
];

impl Caller {
    pub fn has_uid(self, accounts: &Accounts, uid: u32) -> bool {
        match self {
            Self::Supervisor => uid == accounts.supervisor.uid,
            Self::Operator => uid == 0 || uid == accounts.operator.uid,
            Self::Daemon(daemon) => uid == accounts.of(daemon).uid,
        }
    }
}

/// Whether the peer with `uid` may call the method at `path`.
pub fn allows(accounts: &Accounts, uid: u32, path: &str) -> bool {
    let method = path.strip_prefix("/redstone.internal.");
    TABLE.iter().any(|(listed, caller)| method == Some(listed) && caller.has_uid(accounts, uid))
}
