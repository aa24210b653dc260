-- The permanent id by which the log and the tables below know a stream.
CREATE TABLE streams (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

-- Every version of the settings that a file or message was decoded with.
CREATE TABLE decodings (
    version    INTEGER PRIMARY KEY,
    table_name TEXT NOT NULL,
    settings   TEXT NOT NULL,
    UNIQUE (table_name, settings)
);

-- An imported file, or an archive of pushed messages. Times are microseconds since 1970.
CREATE TABLE raw_files (
    first_seq    BIGINT PRIMARY KEY,
    last_seq     BIGINT NOT NULL,
    stream       BIGINT NOT NULL REFERENCES streams,
    table_name   TEXT NOT NULL,
    name         TEXT NOT NULL,
    sha256       TEXT NOT NULL,
    bytes        BIGINT NOT NULL,
    source       TEXT NOT NULL,
    caller       TEXT NOT NULL,
    arrived_at   BIGINT NOT NULL,
    status       TEXT NOT NULL,
    added        BIGINT NOT NULL,
    rejected     BIGINT NOT NULL,
    skipped      BIGINT NOT NULL,
    replaced     BIGINT NOT NULL,
    error        TEXT,
    -- Of a file: how it was read, and what was done with rows that the table had.
    decoding     BIGINT REFERENCES decodings,
    overlap      TEXT,
    overlap_key  TEXT,
    -- Of an archive: the blob that says where each message starts and how it was read.
    index_sha256 TEXT
);
CREATE INDEX raw_files_by_stream ON raw_files (stream, sha256);
CREATE INDEX raw_files_by_table ON raw_files (table_name, source, last_seq);

CREATE TABLE rejects (
    seq      BIGINT NOT NULL,
    place    BIGINT NOT NULL,
    raw_file BIGINT NOT NULL REFERENCES raw_files,
    at       BIGINT NOT NULL,
    line     BIGINT,
    reason   TEXT NOT NULL,
    excerpt  TEXT NOT NULL,
    PRIMARY KEY (seq, place)
);

CREATE TABLE idempotency_keys (
    stream    BIGINT NOT NULL REFERENCES streams,
    key       TEXT NOT NULL,
    body_hash TEXT NOT NULL,
    accepted  BIGINT NOT NULL,
    rejected  BIGINT NOT NULL,
    at        BIGINT NOT NULL,
    PRIMARY KEY (stream, key)
);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (at);
