//! How a request arrived, as the audit log tells it.

use std::net::IpAddr;

use redstone_common::ids::CredentialId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Via {
    /// Root or the home's owner on the Unix socket, by the kernel's word.
    Socket { uid: u32 },
    /// A session, a token or a link. On the Unix socket there is no address.
    Credential { id: CredentialId, address: Option<IpAddr> },
    /// Somebody who has shown nothing valid.
    Stranger { address: IpAddr },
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
