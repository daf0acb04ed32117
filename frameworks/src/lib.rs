//! The table of frameworks, and the only source of a sandbox's commands.
