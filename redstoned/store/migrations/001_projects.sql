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

CREATE TABLE tasks (
    number  INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    running INTEGER NOT NULL,
    -- A redstone.v1.Task as JSON. Its diff is kept apart, since lists leave that out.
    task    TEXT NOT NULL,
    diff    TEXT NOT NULL DEFAULT ''
) STRICT;

CREATE INDEX tasks_by_project ON tasks (project, number);

CREATE TABLE task_events (
    task     TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    sequence INTEGER NOT NULL,
    -- A redstone.v1.TaskEvent as JSON.
    event    TEXT NOT NULL,
    PRIMARY KEY (task, sequence)
) STRICT, WITHOUT ROWID;

-- Each project's conversation with the model, as the agent's messages in JSON.
CREATE TABLE messages (
    number  INTEGER PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    message TEXT NOT NULL
) STRICT;

CREATE INDEX messages_by_project ON messages (project, number);
