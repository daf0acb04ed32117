//! Every contract between Redstone's processes.
