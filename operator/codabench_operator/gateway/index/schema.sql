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
    fault TEXT,
    queue TEXT NOT NULL,
    participant TEXT NOT NULL,
    dataset TEXT NOT NULL,
    codabench_phase TEXT NOT NULL,
    origin TEXT,            -- The path of the run that this one is a rerun or a rescoring of.
    review_due INTEGER NOT NULL,
    unknown_usage INTEGER NOT NULL,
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

-- These are the audit log's files, and the receipts that have entries from before the audit log.
CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, indexed_bytes INTEGER NOT NULL);

CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
    offset INTEGER NOT NULL,
    time REAL NOT NULL,
    listed INTEGER NOT NULL,
    queue TEXT NOT NULL,
    host TEXT,              -- This and the rest are set for a sending.
    kind TEXT,
    outcome TEXT,
    count INTEGER,
    bytes INTEGER
);
CREATE INDEX records_by_file ON records (file);
CREATE INDEX records_by_time ON records (time);

-- A month can have a million sendings, so they are also summed up by the hour.
CREATE TABLE totals (
    hour INTEGER, queue TEXT, host TEXT, kind TEXT, outcome TEXT, count INTEGER, bytes INTEGER,
    PRIMARY KEY (hour, queue, host, kind, outcome)
) WITHOUT ROWID;

CREATE TRIGGER add_to_totals AFTER INSERT ON records WHEN new.kind IS NOT NULL BEGIN
    INSERT INTO totals
    VALUES (CAST(new.time / 3600 AS INTEGER), new.queue, new.host, new.kind, new.outcome, new.count, new.bytes)
    ON CONFLICT DO UPDATE SET count = count + new.count, bytes = bytes + new.bytes;
END;

CREATE TRIGGER take_from_totals AFTER DELETE ON records WHEN old.kind IS NOT NULL BEGIN
    UPDATE totals SET count = count - old.count, bytes = bytes - old.bytes
    WHERE (hour, queue, host, kind, outcome)
        = (CAST(old.time / 3600 AS INTEGER), old.queue, old.host, old.kind, old.outcome);
END;
