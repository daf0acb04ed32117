//! Static releases, which previewd serves itself. No request's path ever reaches a file system: it is
//! looked up among the names of one release, whose bytes lie in one file that has no name.

mod body;
pub mod conditions;
mod copies;
mod kinds;
mod pack;
mod serve;

pub use self::body::FileBody;
pub use self::copies::{Copies, SiteCopy};
pub use self::serve::{Reach, serve};
