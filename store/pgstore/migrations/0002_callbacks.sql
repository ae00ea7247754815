-- Set for a callback that failed verification, so that it is kept only once.
ALTER TABLE {schema}waybill_quarantine ADD COLUMN call_token text COLLATE "C";
CREATE UNIQUE INDEX waybill_quarantine_by_source ON {schema}waybill_quarantine (source, call_token);

-- A row per hook, locked by whoever checks its quarantine's caps.
CREATE TABLE {schema}waybill_quarantine_locks (
    source text COLLATE "C" PRIMARY KEY
);

INSERT INTO {schema}waybill_migrations (version, oldest_reader) VALUES (2, 1);
