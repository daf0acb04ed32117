//! Where an instance's code comes from.

use redstone_workspace::Environment;

#[derive(Clone)]
pub enum Source {
    /// The project as it is, edit by edit.
    Tree,
}

impl Source {
    pub fn environment(&self) -> Environment {
        match self {
            Self::Tree => Environment::Preview,
        }
    }
}
