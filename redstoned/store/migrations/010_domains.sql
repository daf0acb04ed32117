-- Custom domains and certificates.
CREATE TABLE domains (
    host TEXT PRIMARY KEY,
    project_id TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    -- What its TXT record must hold.
    proof TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    -- When its DNS proved who controls it. Until then it is not served.
    verified_at INTEGER,
    checked_at INTEGER NOT NULL DEFAULT 0,
    points_here INTEGER NOT NULL DEFAULT 0,
    -- What the last look at its DNS found wrong.
    dns_problem TEXT,
    -- PEM.
    certificate_chain TEXT,
    certificate_key TEXT,
    expires_at INTEGER,
    -- When to order one: at once, in time before it expires, or again after a failure.
    renew_at INTEGER NOT NULL DEFAULT 0,
    -- Orders that failed in a row, and when and why the last one did.
    refusals INTEGER NOT NULL DEFAULT 0,
    refused_at INTEGER NOT NULL DEFAULT 0,
    refusal TEXT
) STRICT;

CREATE INDEX domains_of_project ON domains (project_id);

-- Whose app a host last served. It outlives the domain, as what browsers stored for that host does.
CREATE TABLE domain_holders (
    host TEXT PRIMARY KEY,
    user_id TEXT NOT NULL
) STRICT;

CREATE TABLE acme_accounts (
    directory TEXT PRIMARY KEY,
    -- The account's URL, and its private key as PKCS #8.
    url TEXT NOT NULL,
    key BLOB NOT NULL
) STRICT;
