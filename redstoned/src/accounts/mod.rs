//! Users, the secrets by which they are known, what they may use, and the record of what they did.

pub mod audit;
pub mod audit_query;
pub mod credentials;
pub mod hosted;
pub mod limits;
mod passwords;
mod quotas;
mod throttle;
pub mod users;
mod via;

pub use self::passwords::Passwords;
pub use self::quotas::Quotas;
pub use self::throttle::Throttle;
pub use self::users::User;
pub use self::via::Via;
