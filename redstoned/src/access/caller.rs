//! Who is asking. A face establishes it, and every method of the service takes it.

use std::net::IpAddr;

use redstone_common::{Code, Error, Result};

use super::Scope;
use crate::accounts::credentials::Credential;
use crate::accounts::{User, Via};

#[derive(Clone, Debug)]
pub struct Caller {
    pub user: User,
    pub via: Via,
    pub scope: Scope,
}

impl Caller {
    pub fn operator(user: User, uid: u32) -> Self {
        Self { user, via: Via::Socket { uid }, scope: Scope::default() }
    }

    /// A token for one project is no admin, whoever its user is.
    pub fn proven(mut user: User, by: Credential, address: Option<IpAddr>) -> Self {
        user.admin &= by.project.is_none();
        let scope = Scope { project: by.project, read_only: by.read_only };
        Self { user, via: Via::Credential { id: by.id, address }, scope }
    }

    /// An operator can read the home anyway, and so may name any user's project by its id.
    pub fn is_operator(&self) -> bool {
        matches!(self.via, Via::Socket { .. })
    }

    pub fn require_admin(&self) -> Result<()> {
        let refusal = || Error::new(Code::PermissionDenied, "only an admin may do this");
        self.user.admin.then_some(()).ok_or_else(refusal)
    }
}

impl std::fmt::Display for Caller {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.user.name, self.via)
    }
}

/// The token in an `Authorization` header. Other schemes are a proxy's business.
pub fn bearer(header: &[u8]) -> Option<&str> {
    let (scheme, token) = str::from_utf8(header).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
