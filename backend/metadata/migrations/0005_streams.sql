-- The times to which silent tables have moved on. The log has each first.
CREATE TABLE ticks (
    table_name TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    time       BIGINT NOT NULL,
    PRIMARY KEY (table_name, seq)
);

-- How far each source and continuous action had got at a sequence number. The log may have a later one.
CREATE TABLE cursors (
    owner TEXT PRIMARY KEY,
    seq   BIGINT NOT NULL,
    value TEXT NOT NULL
);
