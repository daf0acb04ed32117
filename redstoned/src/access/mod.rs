//! Who is calling, what they may do, and how much of it at once.

mod actions;
mod activity;
mod admission;
mod authorized;
mod caller;
pub mod members;
mod queues;
mod role;
mod scope;

pub use self::actions::{Action, power_of_call};
pub use self::activity::Activity;
pub use self::admission::{Admission, RECHECK};
pub use self::authorized::{Authority, Authorized, Subject};
pub use self::caller::{Caller, bearer};
pub use self::queues::{Queue, Queues};
pub use self::role::Role;
pub use self::scope::{Power, Scope};
