-- Times are milliseconds since 1970.

-- A project is visible only while it is 'ready'. The other states mark work that a crash may have
-- cut short: at start, such a project's folder and row are removed.
CREATE TABLE projects (
    id         TEXT PRIMARY KEY,
    name       TEXT NOT NULL,
    state      TEXT NOT NULL CHECK (state IN ('creating', 'ready', 'deleting')),
    created_at INTEGER NOT NULL
) STRICT;

CREATE UNIQUE INDEX projects_by_name ON projects (name) WHERE state = 'ready';
