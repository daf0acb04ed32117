//! One user cannot stop the others.
