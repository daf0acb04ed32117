//! Who is asking. A face establishes it, and every method of the service takes it.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    /// Root or the home's owner on the Unix socket, by the kernel's word. May do anything.
    Operator { uid: u32 },
}

impl std::fmt::Display for Caller {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Operator { uid } => write!(f, "uid {uid}"),
        }
    }
}
