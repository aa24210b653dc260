-- The notes and warnings of a run.
CREATE TABLE run_log (
    run_id     BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    at         BIGINT NOT NULL,
    is_warning BOOLEAN NOT NULL,
    text       TEXT NOT NULL
);
CREATE INDEX log_by_run ON run_log (run_id);

CREATE TABLE failed_constraints (
    run_id BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    -- The constraint and some of the rows that break it, as JSON.
    detail TEXT NOT NULL
);
CREATE INDEX failed_constraints_by_run ON failed_constraints (run_id);

CREATE INDEX runs_of_action ON action_runs (action, run_id, attempt);
