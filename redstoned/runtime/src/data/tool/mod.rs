//! Looks inside an app's data through a data tool: a sandbox that runs no project code (T4).

pub(crate) mod door;
mod idle;
mod requests;
mod session;
mod transfer;

pub(super) use self::door::verdict;
pub(super) use self::idle::IdleTools;
pub(super) use self::session::{Session, request};
