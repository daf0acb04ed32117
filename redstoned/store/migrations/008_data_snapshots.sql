-- Snapshots of apps' data. A row is written once its copy is whole.
CREATE TABLE data_snapshots (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    project_id  TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    environment TEXT NOT NULL,
    -- Null if the app had no volume yet.
    volume_id   TEXT,
    created_at  INTEGER NOT NULL,
    reason      TEXT NOT NULL,
    task_id     TEXT,
    -- The snapshot of the project's files that was taken with it.
    undo_point  TEXT,
    -- 0 if the app had written nothing.
    bytes       INTEGER NOT NULL
) STRICT;

CREATE INDEX data_snapshots_of_app ON data_snapshots (project_id, environment, number);

-- All that may be removed from sandboxd's store, until it has been.
CREATE TABLE data_removals (
    -- A snapshot of the volume, or the volume itself.
    id          TEXT PRIMARY KEY,
    volume_id   TEXT NOT NULL,
    -- Whose volume it was, if that project has been deleted.
    project_id  TEXT
) STRICT;

CREATE TRIGGER remove_data_with_project BEFORE DELETE ON projects BEGIN
    INSERT OR IGNORE INTO data_removals SELECT id, id, project_id FROM volumes WHERE project_id = OLD.id;
END;
