//! Project files and their history, behind directory handles.
