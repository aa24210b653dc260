-- Each commit of a Delta table, copied from its log, which expires. A table goes by the id in that log.
CREATE TABLE table_versions (
    table_id     TEXT NOT NULL,
    version      BIGINT NOT NULL,
    committed_at BIGINT NOT NULL,
    row_count    BIGINT NOT NULL,
    bytes        BIGINT NOT NULL,
    -- As JSON. See `Provenance`.
    provenance   TEXT NOT NULL,
    -- As JSON, if the commit states a schema.
    columns      TEXT,
    PRIMARY KEY (table_id, version)
);

-- A summary of the rows of some of a table's files. It holds for as long as all of them are in the table.
CREATE TABLE sketches (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    table_id TEXT NOT NULL,
    -- Their names, one to a line.
    files    TEXT NOT NULL,
    -- The columns that gave each row its place and time.
    roles    TEXT NOT NULL,
    sketch   BLOB NOT NULL
);
CREATE INDEX sketches_by_table ON sketches (table_id);

-- What the sketches add up to. An object outside the lake goes by its address.
CREATE TABLE profiles (
    subject TEXT PRIMARY KEY,
    -- Differs once the data does.
    state   TEXT NOT NULL,
    -- As JSON: what is shown, and what search and suggested joins go by.
    profile TEXT NOT NULL,
    traits  TEXT NOT NULL
);

CREATE TABLE checks (
    run_id        BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    attempt       BIGINT NOT NULL,
    action        TEXT NOT NULL,
    data_object   TEXT NOT NULL,
    name          TEXT NOT NULL,
    is_constraint BOOLEAN NOT NULL,
    requirement   TEXT NOT NULL,
    value         DOUBLE PRECISION,
    outcome       TEXT NOT NULL,
    at            BIGINT NOT NULL
);
CREATE INDEX checks_by_run ON checks (run_id);
CREATE INDEX checks_by_action ON checks (action, at);
CREATE INDEX raw_files_by_content ON raw_files (sha256);
