-- Who may work in a project besides its owner.
CREATE TABLE members (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    user    TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    role    TEXT NOT NULL CHECK (role IN ('viewer', 'editor')),
    PRIMARY KEY (project, user)
) STRICT, WITHOUT ROWID;

CREATE INDEX members_by_user ON members (user);

CREATE TRIGGER owner_is_no_member AFTER UPDATE OF owner ON projects BEGIN
    DELETE FROM members WHERE project = new.id AND user = new.owner;
END;

-- Everyone who has a role in each project.
CREATE VIEW roles AS
    SELECT id AS project, owner AS user, 'owner' AS role FROM projects
    UNION ALL SELECT project, user, role FROM members;

-- A token's limits are this and its 'project'.
ALTER TABLE credentials ADD COLUMN read_only INTEGER NOT NULL DEFAULT 0;
