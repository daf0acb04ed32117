-- The admin who made a credential for another user, and so has seen its secret.
ALTER TABLE credentials ADD COLUMN issuer TEXT REFERENCES users ON DELETE CASCADE;
-- The token with which a one-time link was made.
ALTER TABLE credentials ADD COLUMN parent TEXT REFERENCES credentials (id) ON DELETE CASCADE;

CREATE INDEX credentials_by_issuer ON credentials (issuer);
CREATE INDEX credentials_by_parent ON credentials (parent);

-- For earlier credentials the audit log knows: a token's entry names it, and a link's is the last
-- one about its user before the link was made.
UPDATE credentials SET issuer = nullif((
    SELECT users.id FROM audit LEFT JOIN users ON users.name = audit.user
    WHERE audit.at BETWEEN credentials.created_at - 60000 AND credentials.created_at + 60000
    AND CASE credentials.kind
        WHEN 'token' THEN audit.action = 'token.create' AND audit.target = credentials.id
        ELSE audit.action IN ('user.create', 'user.create_admin', 'user.reset')
            AND audit.at <= credentials.created_at
            AND audit.target = (SELECT name FROM users WHERE users.id = credentials.user)
    END
    ORDER BY audit.number DESC LIMIT 1
), user)
WHERE kind IN ('token', 'invite');

DELETE FROM credentials
WHERE kind = 'invite' AND issuer IN (SELECT id FROM users WHERE disabled OR NOT admin);
