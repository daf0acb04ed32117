-- Who a user is at the single sign-on provider (U8). 'email' is as of the last sign-in, may be
-- empty, and never finds an account.
CREATE TABLE identities (
    user    TEXT PRIMARY KEY REFERENCES users ON DELETE CASCADE,
    issuer  TEXT NOT NULL,
    subject TEXT NOT NULL,
    email   TEXT NOT NULL,
    UNIQUE (issuer, subject)
) STRICT;
