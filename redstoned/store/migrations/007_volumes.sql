-- Apps' data volumes. A row is written before its volume exists. One without a project belongs to a
-- spare of the warm pool, and has never held a project's data.
CREATE TABLE volumes (
    id               TEXT PRIMARY KEY,
    project_id       TEXT REFERENCES projects ON DELETE CASCADE,
    environment      TEXT NOT NULL CHECK (environment IN ('preview', 'published')),
    -- Null for an app without PostgreSQL.
    postgres_major   INTEGER,
    -- It lost PostgreSQL in a rollback, so it may hold a cluster that no export reads.
    left_cluster     INTEGER NOT NULL DEFAULT 0,
    -- The sandbox in which PostgreSQL runs, for a new redstoned to adopt.
    database_sandbox TEXT,
    -- The digests of the migrations that have succeeded on this data, oldest first, with spaces between.
    migrated         TEXT,
    -- Set while a migration runs: the snapshot to go back to if it does not succeed.
    before_migration TEXT,
    UNIQUE (project_id, environment)
) STRICT;

-- Paths that an app writes in its own tree. A folder's ends in '/'. Those that are kept lie in its
-- volumes; the others are as a sandbox reported them.
CREATE TABLE written_paths (
    project_id TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    path       TEXT NOT NULL,
    is_kept    INTEGER NOT NULL,
    PRIMARY KEY (project_id, path)
) STRICT;
