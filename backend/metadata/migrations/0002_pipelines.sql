-- Of a file: the options that it was imported with, where they differed from its stream's settings, as JSON.
ALTER TABLE raw_files ADD COLUMN overrides TEXT;

CREATE TABLE runs (
    run_id           INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The same for two runs if the second may resume the first.
    request          TEXT NOT NULL,
    name             TEXT,
    feed_sel         TEXT,
    partition_values TEXT,
    trigger          TEXT NOT NULL,
    caller           TEXT NOT NULL,
    started_at       BIGINT NOT NULL
);
CREATE INDEX runs_by_request ON runs (request, run_id);
CREATE INDEX runs_by_age ON runs (started_at);

CREATE TABLE attempts (
    run_id         BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    attempt        BIGINT NOT NULL,
    state          TEXT NOT NULL,
    started_at     BIGINT NOT NULL,
    ended_at       BIGINT,
    reference_time BIGINT,
    error          TEXT,
    PRIMARY KEY (run_id, attempt)
);
CREATE INDEX running_attempts ON attempts (run_id) WHERE state = 'running';

CREATE TABLE action_runs (
    run_id           BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    attempt          BIGINT NOT NULL,
    action           TEXT NOT NULL,
    state            TEXT NOT NULL,
    started_at       BIGINT NOT NULL,
    ended_at         BIGINT,
    -- Those that it passed on, as JSON.
    partition_values TEXT NOT NULL,
    message          TEXT,
    -- Tells a later attempt whether the action has been edited.
    settings_hash    TEXT NOT NULL,
    -- A later attempt must not do it again. One that failed after all its writes may be finished too.
    is_finished      BOOLEAN NOT NULL,
    PRIMARY KEY (run_id, attempt, action)
);
CREATE INDEX running_actions ON action_runs (run_id) WHERE state = 'running';

CREATE TABLE metrics (
    run_id      BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    attempt     BIGINT NOT NULL,
    action      TEXT NOT NULL,
    data_object TEXT NOT NULL,
    name        TEXT NOT NULL,
    value       DOUBLE PRECISION
);
CREATE INDEX metrics_by_run ON metrics (run_id);

-- What an action carries from one run to the next, as JSON. See `Memory`.
CREATE TABLE action_memory (
    action TEXT NOT NULL,
    kind   TEXT NOT NULL,
    value  TEXT NOT NULL,
    PRIMARY KEY (kind, action)
);

-- Tables that a run wrote under another configuration than the lake's.
CREATE TABLE guest_tables (
    id         TEXT PRIMARY KEY,
    zone       TEXT NOT NULL,
    table_name TEXT NOT NULL
);

-- What a rebuild found, until its table's log shows whether it committed.
CREATE TABLE rebuilt_files (
    first_seq  BIGINT PRIMARY KEY REFERENCES raw_files,
    table_name TEXT NOT NULL,
    rebuild    BIGINT NOT NULL,
    status     TEXT NOT NULL,
    added      BIGINT NOT NULL,
    rejected   BIGINT NOT NULL,
    skipped    BIGINT NOT NULL,
    replaced   BIGINT NOT NULL,
    error      TEXT,
    decoding   BIGINT
);

CREATE TABLE rebuilt_rejects (
    seq      BIGINT NOT NULL,
    place    BIGINT NOT NULL,
    raw_file BIGINT NOT NULL,
    at       BIGINT NOT NULL,
    line     BIGINT,
    reason   TEXT NOT NULL,
    excerpt  TEXT NOT NULL
);
CREATE INDEX rejects_by_file ON rejects (raw_file);
