//! Lets a test fail, or stop for good, before any one of the changes to the disk.

use std::cell::Cell;
use std::io;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    /// One change fails, and the process carries on.
    Failure,
    /// No further change happens, as after SIGKILL.
    Death,
}

thread_local! {
    /// The fault, and how many changes succeed before it.
    static PLANNED: Cell<Option<(Fault, i64)>> = const { Cell::new(None) };
}

pub(crate) fn reach() -> io::Result<()> {
    let Some((fault, left)) = PLANNED.get() else { return Ok(()) };
    PLANNED.set(Some((fault, left - 1)));
    match left == 0 || (left < 0 && fault == Fault::Death) {
        true => Err(io::ErrorKind::StorageFull.into()),
        false => Ok(()),
    }
}

/// Returns what `operation` did, and whether it met the fault.
pub(crate) fn interrupt<T>(fault: Fault, point: i64, operation: impl FnOnce() -> T) -> (T, bool) {
    PLANNED.set(Some((fault, point)));
    (operation(), PLANNED.take().unwrap().1 < 0)
}
