-- Each task, event and message is JSON of the types in redstoned/src/tasks/stored.rs, in this version.
ALTER TABLE tasks ADD COLUMN version INTEGER NOT NULL DEFAULT 1;
ALTER TABLE task_events ADD COLUMN version INTEGER NOT NULL DEFAULT 1;
ALTER TABLE messages ADD COLUMN version INTEGER NOT NULL DEFAULT 1;

-- The size of a project's tasks, events and conversation, which counts towards its owner's quota.
-- Tasks and events are deleted only with their project, so no trigger follows that.
ALTER TABLE projects ADD COLUMN task_bytes INTEGER NOT NULL DEFAULT 0;

UPDATE projects SET task_bytes =
    (SELECT coalesce(sum(octet_length(task) + octet_length(diff)), 0)
        FROM tasks WHERE project = projects.id)
    + (SELECT coalesce(sum(octet_length(event)), 0)
        FROM tasks JOIN task_events ON task_events.task = tasks.id WHERE project = projects.id)
    + (SELECT coalesce(sum(octet_length(message)), 0) FROM messages WHERE project = projects.id);

CREATE TRIGGER count_new_task AFTER INSERT ON tasks BEGIN
    UPDATE projects SET task_bytes = task_bytes + octet_length(new.task) + octet_length(new.diff)
    WHERE id = new.project;
END;

CREATE TRIGGER count_receipt AFTER UPDATE OF task, diff ON tasks BEGIN
    UPDATE projects SET task_bytes = task_bytes + octet_length(new.task) + octet_length(new.diff)
        - octet_length(old.task) - octet_length(old.diff)
    WHERE id = new.project;
END;

CREATE TRIGGER count_new_event AFTER INSERT ON task_events BEGIN
    UPDATE projects SET task_bytes = task_bytes + octet_length(new.event)
    WHERE id = (SELECT project FROM tasks WHERE id = new.task);
END;

CREATE TRIGGER count_new_message AFTER INSERT ON messages BEGIN
    UPDATE projects SET task_bytes = task_bytes + octet_length(new.message) WHERE id = new.project;
END;

CREATE TRIGGER count_deleted_message AFTER DELETE ON messages BEGIN
    UPDATE projects SET task_bytes = task_bytes - octet_length(old.message) WHERE id = old.project;
END;
