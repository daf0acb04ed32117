//! The open page follows the project.
