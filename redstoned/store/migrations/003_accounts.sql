-- A null quota means the default. 'password' is an Argon2 hash in the PHC format.
CREATE TABLE users (
    id               TEXT PRIMARY KEY,
    name             TEXT NOT NULL UNIQUE COLLATE NOCASE,
    admin            INTEGER NOT NULL,
    disabled         INTEGER NOT NULL DEFAULT 0,
    password         TEXT,
    created_at       INTEGER NOT NULL,
    quota_projects   INTEGER,
    quota_storage_mb INTEGER,
    quota_previews   INTEGER
) STRICT;

-- The first admin exists from the start, without a password, so that every project has an owner.
INSERT INTO users (id, name, admin, created_at)
VALUES ('us0000000000000000', 'admin', 1, unixepoch() * 1000);

ALTER TABLE projects ADD COLUMN owner TEXT NOT NULL DEFAULT 'us0000000000000000';

DROP INDEX projects_by_name;
CREATE UNIQUE INDEX projects_by_name ON projects (owner, name) WHERE state = 'ready';
CREATE INDEX projects_by_owner ON projects (owner);

-- Every secret that Redstone hands out, as its BLAKE3 hash. Only a share has a project.
CREATE TABLE credentials (
    number     INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    hash       BLOB NOT NULL,
    user       TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    project    TEXT REFERENCES projects ON DELETE CASCADE,
    name       TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    used_at    INTEGER,
    expires_at INTEGER
) STRICT;

CREATE INDEX credentials_by_user ON credentials (user, kind);
CREATE INDEX credentials_by_project ON credentials (project);

-- It refers to no other table, since an entry outlives what it names.
CREATE TABLE audit (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    at     INTEGER NOT NULL,
    user   TEXT NOT NULL,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    via    TEXT NOT NULL
) STRICT;

CREATE INDEX audit_by_time ON audit (at);
