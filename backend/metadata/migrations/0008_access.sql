CREATE TABLE users (
    name          TEXT PRIMARY KEY,
    -- As JSON: the role, groups and attributes.
    standing      TEXT NOT NULL,
    -- Argon2id, in the PHC string format.
    password_hash TEXT,
    -- Who they are at the OpenID Connect provider.
    subject       TEXT UNIQUE
);

-- Sessions and tokens. Only the SHA-256 of each secret is kept.
CREATE TABLE credentials (
    secret_hash TEXT PRIMARY KEY,
    user_name   TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    is_session  BOOLEAN NOT NULL,
    label       TEXT NOT NULL,
    -- With a space between.
    scopes      TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    expires_at  BIGINT NOT NULL
);

CREATE TABLE grants (
    holder_kind   TEXT NOT NULL,
    holder        TEXT NOT NULL,
    resource_kind TEXT NOT NULL,
    resource      TEXT NOT NULL,
    granted       TEXT NOT NULL,
    PRIMARY KEY (holder_kind, holder, resource_kind, resource)
);

CREATE TABLE proposals (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    author   TEXT NOT NULL,
    is_open  BOOLEAN NOT NULL,
    -- As JSON. See `Proposal`.
    proposal TEXT NOT NULL
);

CREATE TABLE audit (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    at        BIGINT NOT NULL,
    user_name TEXT NOT NULL,
    viewed_by TEXT,
    token     TEXT,
    address   TEXT,
    event     TEXT NOT NULL,
    detail    TEXT NOT NULL
);
CREATE INDEX audit_by_age ON audit (at);

-- Random values that are made once for each lake.
CREATE TABLE lake_keys (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
