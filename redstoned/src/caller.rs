//! Who is asking. A face establishes it, and every method of the service takes it.

use std::net::IpAddr;

use redstone_common::ids::CredentialId;
use redstone_common::{Code, Error, Result};

use crate::accounts::User;

#[derive(Clone, Debug)]
pub struct Caller {
    pub user: User,
    pub via: Via,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Via {
    /// Root or the home's owner on the Unix socket, by the kernel's word.
    Socket { uid: u32 },
    /// A session, a token or a link. On the Unix socket there is no address.
    Credential { id: CredentialId, address: Option<IpAddr> },
    /// Somebody who has shown nothing valid.
    Stranger { address: IpAddr },
}

impl Caller {
    /// An operator can read the home anyway, and so may name any user's project by its id.
    pub fn is_operator(&self) -> bool {
        matches!(self.via, Via::Socket { .. })
    }

    pub fn require_admin(&self) -> Result<()> {
        let refusal = || Error::new(Code::PermissionDenied, "only an admin may do this");
        self.user.admin.then_some(()).ok_or_else(refusal)
    }
}

impl Via {
    pub fn credential(&self) -> Option<&CredentialId> {
        if let Self::Credential { id, .. } = self { Some(id) } else { None }
    }

    pub fn address(&self) -> Option<IpAddr> {
        match self {
            Self::Socket { .. } => None,
            Self::Credential { address, .. } => *address,
            Self::Stranger { address } => Some(*address),
        }
    }
}

impl std::fmt::Display for Via {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Socket { uid } => write!(f, "uid {uid}"),
            Self::Credential { id, address: None } => write!(f, "{id}"),
            Self::Credential { id, address: Some(address) } => write!(f, "{id} from {address}"),
            Self::Stranger { address } => write!(f, "{address}"),
        }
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
