-- What changed, in numbers, fixed words and users' names.
ALTER TABLE audit ADD COLUMN details TEXT NOT NULL DEFAULT '';

-- What 'target' names. Its form does not tell, since a user may be called like a project's id.
ALTER TABLE audit ADD COLUMN kind TEXT NOT NULL DEFAULT 'project';

UPDATE audit SET kind = 'user'
WHERE action GLOB 'user.*' OR action GLOB 'session.*' OR action GLOB 'invite.*';
UPDATE audit SET kind = 'token' WHERE action GLOB 'token.*';
UPDATE audit SET kind = 'server' WHERE target = '';

CREATE INDEX audit_by_user ON audit (user COLLATE NOCASE);
CREATE INDEX audit_by_target ON audit (target);

-- An admin holds it off its address. Unpublishing does not lift that.
ALTER TABLE apps ADD COLUMN stopped INTEGER NOT NULL DEFAULT 0;

-- From here on a user's quota can also be 0, which allows none, or -1, which sets no limit.
