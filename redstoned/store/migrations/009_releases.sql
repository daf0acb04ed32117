-- Published apps and their releases.
CREATE TABLE apps (
    project_id TEXT PRIMARY KEY REFERENCES projects (id) ON DELETE CASCADE,
    -- Names it to previewd, for as long as it exists.
    route      TEXT NOT NULL UNIQUE,
    -- Empty until its first release.
    name       TEXT NOT NULL DEFAULT '',
    access     TEXT NOT NULL DEFAULT 'private' CHECK (access IN ('private', 'team', 'public')),
    always_on  INTEGER NOT NULL DEFAULT 0,
    -- One to a line.
    open_paths TEXT NOT NULL DEFAULT '',
    -- The release that last went live, and whether it is still served.
    release    TEXT,
    online     INTEGER NOT NULL DEFAULT 0,
    -- Set while a switch is under way: the snapshot that its data goes back to unless that finishes.
    undo       TEXT,
    -- What `volumes.migrated` was in that snapshot.
    undo_migrated TEXT,
    -- How many releases it has had.
    made       INTEGER NOT NULL DEFAULT 0,
    -- As in `previews`.
    sandbox    TEXT
) STRICT;

CREATE UNIQUE INDEX apps_by_name ON apps (name) WHERE online;

-- Whose app a name last served. It outlives the app, as what browsers stored for that host does.
CREATE TABLE app_names (
    name    TEXT PRIMARY KEY,
    user_id TEXT NOT NULL
) STRICT;

-- Only those that went live. Their files are in `data/releases`.
CREATE TABLE releases (
    id             TEXT PRIMARY KEY,
    project_id     TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    number         INTEGER NOT NULL,
    created_at     INTEGER NOT NULL,
    author         TEXT NOT NULL,
    -- The number of the release that was live when it was published, or 0.
    follows        INTEGER NOT NULL,
    -- How it is served, as versioned JSON.
    manifest       TEXT NOT NULL,
    bytes          INTEGER NOT NULL,
    -- The layer that it was built with, which names the copy of its packages, and that copy's size.
    packages       TEXT,
    packages_bytes INTEGER NOT NULL,
    -- The layer that it runs on. It differs once that copy has had to be used.
    layer          TEXT,
    -- Its front page had a status of 500 or more when it went live.
    page_failed    INTEGER NOT NULL,
    -- The published data when it was last replaced.
    data_snapshot  TEXT,
    UNIQUE (project_id, number)
) STRICT;

-- The end of each app's output, as JSON.
CREATE TABLE app_logs (
    project_id TEXT PRIMARY KEY REFERENCES projects (id) ON DELETE CASCADE,
    events     TEXT NOT NULL
) STRICT;

CREATE TABLE app_traffic (
    project_id TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    -- Since 1970.
    minute     INTEGER NOT NULL,
    -- Requests, errors and a histogram of latency, as JSON.
    counts     TEXT NOT NULL,
    PRIMARY KEY (project_id, minute)
) STRICT, WITHOUT ROWID;
