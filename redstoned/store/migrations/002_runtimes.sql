-- A row is written only once its volume is complete. A layer with an owner was made from that
-- project's source, and goes with it.
CREATE TABLE layers (
    id       TEXT PRIMARY KEY,
    owner_id TEXT REFERENCES projects ON DELETE CASCADE,
    bytes    INTEGER NOT NULL,
    used_at  INTEGER NOT NULL,
    lockfile BLOB NOT NULL
) STRICT;

-- Digests of what an install saw.
CREATE TABLE layer_keys (
    key      TEXT PRIMARY KEY,
    layer_id TEXT NOT NULL REFERENCES layers ON DELETE CASCADE
) STRICT;

CREATE INDEX layer_keys_by_layer ON layer_keys (layer_id);

-- The layer that a project's next install starts from, and whether its tools write into packages.
CREATE TABLE runtimes (
    project_id TEXT PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    layer_id   TEXT REFERENCES layers ON DELETE SET NULL,
    copy_layer INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Every preview that has a URL. 'sandbox' is JSON, and null while it has none.
CREATE TABLE previews (
    project_id TEXT PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    id         TEXT NOT NULL UNIQUE,
    sandbox    TEXT
) STRICT;
