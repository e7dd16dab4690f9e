-- Times are Unix times. A change to this file makes the gateway build its index again.

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    version TEXT NOT NULL,  -- The live Submission's resourceVersion, or empty once it is gone.
    created REAL NOT NULL,
    started REAL,
    ended REAL,             -- It is set once nothing more is written to the run's folder or sent from it.
    changed REAL NOT NULL,
    phase TEXT NOT NULL,
    state TEXT NOT NULL,
    outcome TEXT NOT NULL,
    queue TEXT NOT NULL,
    participant TEXT NOT NULL,
    dataset TEXT NOT NULL,
    codabench_phase TEXT NOT NULL,
    competition TEXT NOT NULL,
    origin TEXT,            -- The path of the run that this one is a rerun or a rescoring of.
    unknown_usage INTEGER NOT NULL,
    seconds REAL NOT NULL,
    cpu_seconds REAL NOT NULL,
    peak_memory_bytes INTEGER NOT NULL,
    has_logs INTEGER NOT NULL,
    has_outputs INTEGER NOT NULL,
    has_receipt INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    output_bytes INTEGER NOT NULL,
    labels TEXT NOT NULL,
    summary TEXT NOT NULL
);
CREATE INDEX runs_by_name ON runs (name);
CREATE INDEX runs_by_age ON runs (created, changed);
CREATE INDEX runs_by_state ON runs (state, created);
CREATE INDEX runs_by_origin ON runs (origin) WHERE origin IS NOT NULL;

CREATE TABLE scores (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    key TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (run, key)
) WITHOUT ROWID;

-- These are the stored zips that a run keeps until its outputs are removed.
CREATE TABLE kept_zips (run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, sha256 TEXT NOT NULL);
CREATE INDEX kept_zips_by_run ON kept_zips (run);

CREATE TABLE allocations (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    queue TEXT NOT NULL,
    participant TEXT NOT NULL,
    start REAL NOT NULL,
    finish REAL,
    cpu REAL NOT NULL,
    memory INTEGER NOT NULL,
    gpus INTEGER NOT NULL
);
CREATE INDEX allocations_by_run ON allocations (run);
