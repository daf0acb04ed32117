//! Who is calling, what they may do, and how much of it at once.

mod actions;
mod admission;
mod authorized;
mod caller;
mod queues;

pub use self::actions::Action;
pub use self::admission::{Admission, RECHECK};
pub use self::authorized::{Authority, Authorized};
pub use self::caller::{Caller, bearer};
pub use self::queues::{Queue, Queues};
