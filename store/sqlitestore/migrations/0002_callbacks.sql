-- Set for a callback that failed verification, so that it is kept only once.
ALTER TABLE waybill_quarantine ADD COLUMN call_token TEXT;
CREATE UNIQUE INDEX waybill_quarantine_by_source ON waybill_quarantine (source, call_token);

-- A row per hook, locked by whoever checks its quarantine's caps.
CREATE TABLE waybill_quarantine_locks (
    source TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

INSERT INTO waybill_migrations (version, oldest_reader) VALUES (2, 1);
