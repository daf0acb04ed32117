//! Where an instance's code comes from, and what follows from that.

use std::sync::Arc;

use redstone_workspace::Environment;

use crate::sealed::Sealed;

#[derive(Clone)]
pub enum Source {
    /// The project as it is, edit by edit.
    Tree,
    Release(Arc<Sealed>),
}

impl Source {
    pub fn environment(&self) -> Environment {
        Environment::published_if(!self.is_tree())
    }

    pub fn is_tree(&self) -> bool {
        matches!(self, Self::Tree)
    }

    /// What messages call its process.
    pub fn server(&self) -> &'static str {
        if self.is_tree() { "the dev server" } else { "the server" }
    }
}
