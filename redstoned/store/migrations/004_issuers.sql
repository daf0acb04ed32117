-- The admins who have seen a credential of another user: the one who made it, and those who had
-- seen the token that it was made with.
CREATE TABLE issuers (
    credential TEXT NOT NULL REFERENCES credentials (id) ON DELETE CASCADE,
    admin      TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    PRIMARY KEY (credential, admin)
) STRICT, WITHOUT ROWID;

CREATE INDEX issuers_by_admin ON issuers (admin);

-- The token with which a one-time link was made.
ALTER TABLE credentials ADD COLUMN parent TEXT REFERENCES credentials (id) ON DELETE CASCADE;

CREATE INDEX credentials_by_parent ON credentials (parent);

-- For earlier credentials the audit log knows: a token's entry names it, and a link's is the last
-- one about its user before the link was made.
INSERT INTO issuers (credential, admin)
SELECT id, issuer FROM (
    SELECT id, user, (
        SELECT users.id FROM audit LEFT JOIN users ON users.name = audit.user
        WHERE audit.at BETWEEN credentials.created_at - 60000 AND credentials.created_at + 60000
        AND CASE credentials.kind
            WHEN 'token' THEN audit.action = 'token.create' AND audit.target = credentials.id
            ELSE audit.action IN ('user.create', 'user.create_admin', 'user.reset')
                AND audit.at <= credentials.created_at
                AND audit.target = (SELECT name FROM users WHERE users.id = credentials.user)
        END
        ORDER BY audit.number DESC LIMIT 1
    ) AS issuer
    FROM credentials WHERE kind IN ('token', 'invite')
) WHERE issuer != user;

DELETE FROM credentials WHERE kind = 'invite' AND id IN (
    SELECT credential FROM issuers JOIN users ON users.id = issuers.admin
    WHERE disabled OR NOT users.admin
);
