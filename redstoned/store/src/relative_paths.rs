//! Makes SQLite use a path as it is given.
//!
//! SQLite turns every path into an absolute one and walks it from `/`. The daemon's uid often
//! cannot (its home may lie under `/root`) and reaches its data only through its working
//! directory. No safe interface switches the walk off, so this replaces that one function.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::sync::Once;

use rusqlite::ffi;

const NAME: &CStr = c"unix-relative";

/// The name of SQLite's own file layer, with [`as_given`] in place of its path resolution.
pub fn vfs() -> &'static CStr {
    static REGISTER: Once = Once::new();
    // SAFETY: SQLite returns null or a static description, which is only copied. The copy is
    // leaked, so it lives as long as SQLite needs it to.
    REGISTER.call_once(|| unsafe {
        if let Some(unix) = ffi::sqlite3_vfs_find(c"unix".as_ptr()).as_ref() {
            let vfs =
                ffi::sqlite3_vfs { zName: NAME.as_ptr(), xFullPathname: Some(as_given), ..*unix };
            ffi::sqlite3_vfs_register(Box::leak(Box::new(vfs)), 0);
        }
    });
    NAME
}

unsafe extern "C" fn as_given(
    _: *mut ffi::sqlite3_vfs,
    path: *const c_char,
    room: c_int,
    out: *mut c_char,
) -> c_int {
    // SAFETY: SQLite passes a terminated string, and a separate buffer of `room` bytes.
    unsafe {
        let length = CStr::from_ptr(path).count_bytes() + 1;
        if length > room as usize {
            return ffi::SQLITE_CANTOPEN;
        }
        out.copy_from_nonoverlapping(path, length);
    }
    ffi::SQLITE_OK
}
