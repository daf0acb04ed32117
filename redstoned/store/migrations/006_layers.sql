-- When a layer's versions were chosen. A layer of unknown age counts as old.
ALTER TABLE layers ADD COLUMN created_at INTEGER NOT NULL DEFAULT 0;
