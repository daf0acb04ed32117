//! The one SQLite file and its numbered migrations.
