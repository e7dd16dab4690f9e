-- Times are Unix times. A change to this file makes the gateway build this index again.

CREATE TABLE files (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE,
    indexed_bytes INTEGER NOT NULL
);

CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
    offset INTEGER NOT NULL,
    chain TEXT NOT NULL,
    number INTEGER,
    time REAL NOT NULL,
    type TEXT NOT NULL,
    listed INTEGER NOT NULL,
    run TEXT,
    user TEXT,
    queue TEXT NOT NULL,
    host TEXT,              -- This and the rest are set for a sending.
    kind TEXT,
    outcome TEXT,
    count INTEGER,
    bytes INTEGER
);
CREATE INDEX records_by_file ON records (file);
CREATE INDEX records_by_time ON records (time);
CREATE INDEX records_by_run ON records (run);
