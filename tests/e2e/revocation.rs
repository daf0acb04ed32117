//! Taking access away ends all that it opened.
