//! Adding and upgrading packages, and what a manifest can show to an install.
