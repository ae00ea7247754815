CREATE TABLE waybill_migrations (
    version       INTEGER PRIMARY KEY,
    oldest_reader INTEGER NOT NULL,
    applied_at    TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
) STRICT;

-- The only table that an application writes.
CREATE TABLE waybill_outbox (
    n             INTEGER PRIMARY KEY AUTOINCREMENT,
    created_at    TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    deliver_at    ANY,
    source        TEXT NOT NULL DEFAULT '',
    -- A version 7 UUID: the time in milliseconds, then random digits.
    id            TEXT NOT NULL DEFAULT (printf('%08x-%04x-7%03x-%04x-%012x',
        CAST((julianday() - 2440587.5) * 86400000 AS INTEGER) >> 16,
        CAST((julianday() - 2440587.5) * 86400000 AS INTEGER) & 65535,
        random() & 4095, 32768 | (random() & 16383), random() & 281474976710655)),
    topic         TEXT NOT NULL,
    message_key   TEXT,
    content_type  TEXT,
    headers       TEXT,
    payload       TEXT,
    payload_bytes BLOB,
    CONSTRAINT id_is_1_to_255_bytes CHECK (length(CAST(id AS BLOB)) BETWEEN 1 AND 255),
    CONSTRAINT topic_is_1_to_255_bytes CHECK (length(CAST(topic AS BLOB)) BETWEEN 1 AND 255),
    CONSTRAINT key_and_content_type_are_at_most_255_bytes
        CHECK (length(CAST(message_key AS BLOB)) <= 255 AND length(CAST(content_type AS BLOB)) <= 255),
    CONSTRAINT metadata_has_no_nul CHECK (instr(CAST(
        source || id || topic || coalesce(message_key, '') || coalesce(content_type, '') || coalesce(headers, '')
        AS BLOB), x'00') = 0),
    CONSTRAINT headers_are_a_json_object_of_at_most_64_kib CHECK (headers IS NULL OR (
        length(CAST(headers AS BLOB)) <= 65536 AND json_valid(headers) AND json_type(headers) = 'object')),
    CONSTRAINT payload_or_payload_bytes_is_at_most_32_mib_and_not_both CHECK (
        coalesce(length(CAST(payload AS BLOB)), length(payload_bytes), 0) <= 33554432
        AND (payload IS NULL OR payload_bytes IS NULL)),
    CONSTRAINT deliver_at_is_iso_8601_or_unix_seconds
        CHECK (deliver_at IS NULL OR julianday(deliver_at, 'auto') IS NOT NULL)
) STRICT;

-- The remaining tables are private. Their times are microseconds since 1970.

CREATE TABLE waybill_log (
    position     INTEGER PRIMARY KEY,
    stamp        INTEGER NOT NULL,
    logged_at    INTEGER NOT NULL,
    created_at   INTEGER NOT NULL,
    deliver_at   INTEGER,
    -- Set on a copy that a replay has made for one route.
    replay       INTEGER,
    replay_route INTEGER,
    reapply      INTEGER,
    erased       INTEGER NOT NULL DEFAULT 0,
    size         INTEGER NOT NULL,
    source       TEXT NOT NULL,
    id           TEXT NOT NULL,
    topic        TEXT NOT NULL,
    message_key  TEXT,
    content_type TEXT,
    headers      TEXT,
    payload      BLOB
) STRICT;
CREATE INDEX waybill_log_by_id ON waybill_log (id);
CREATE INDEX waybill_log_by_key ON waybill_log (message_key) WHERE message_key IS NOT NULL;
CREATE INDEX waybill_log_by_replay ON waybill_log (replay) WHERE replay IS NOT NULL;

CREATE TABLE waybill_scheduled (
    n            INTEGER PRIMARY KEY AUTOINCREMENT,
    created_at   INTEGER NOT NULL,
    deliver_at   INTEGER NOT NULL,
    replay       INTEGER,
    replay_route INTEGER,
    reapply      INTEGER,
    size         INTEGER NOT NULL,
    source       TEXT NOT NULL,
    id           TEXT NOT NULL,
    topic        TEXT NOT NULL,
    message_key  TEXT,
    content_type TEXT,
    headers      TEXT,
    payload      BLOB
) STRICT;
CREATE INDEX waybill_scheduled_by_time ON waybill_scheduled (deliver_at);
CREATE INDEX waybill_scheduled_by_id ON waybill_scheduled (id);
CREATE INDEX waybill_scheduled_by_key ON waybill_scheduled (message_key) WHERE message_key IS NOT NULL;
CREATE INDEX waybill_scheduled_by_replay ON waybill_scheduled (replay) WHERE replay IS NOT NULL;

CREATE TABLE waybill_head (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    position INTEGER NOT NULL,
    stamp    INTEGER NOT NULL,
    token    TEXT NOT NULL
) STRICT;
INSERT INTO waybill_head (only_row, position, stamp, token) VALUES (1, 0, 0, '');

CREATE TABLE waybill_leases (
    job        TEXT PRIMARY KEY,
    holder     TEXT NOT NULL,
    owner      TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE waybill_routes (
    name            TEXT PRIMARY KEY,
    -- Random, and kept through a rename.
    id              INTEGER NOT NULL,
    source          TEXT NOT NULL,
    topics          TEXT NOT NULL,
    revision        INTEGER NOT NULL,
    paused          INTEGER NOT NULL DEFAULT 0,
    token           TEXT NOT NULL DEFAULT '',
    -- The cursor when the route was created, and when its filter last changed.
    began_after     INTEGER NOT NULL,
    revised_after   INTEGER NOT NULL,
    cursor_position INTEGER NOT NULL,
    edits           INTEGER NOT NULL DEFAULT 0,
    probing         INTEGER NOT NULL DEFAULT 0,
    step            INTEGER NOT NULL DEFAULT 0,
    delivered       INTEGER NOT NULL DEFAULT 0,
    last_error      TEXT NOT NULL DEFAULT ''
) STRICT, WITHOUT ROWID;

CREATE TABLE waybill_holds (
    route            TEXT NOT NULL,
    position         INTEGER NOT NULL,
    -- The key that this hold blocks, if any.
    message_key      TEXT,
    size             INTEGER NOT NULL,
    state            TEXT NOT NULL,
    -- An operator's mark, which the route turns into the state 'discarded'.
    discarded        INTEGER NOT NULL DEFAULT 0,
    due_at           INTEGER,
    failures         INTEGER NOT NULL,
    attempts         INTEGER NOT NULL,
    delivered_before INTEGER NOT NULL,
    error            TEXT NOT NULL,
    failed_at        INTEGER,
    PRIMARY KEY (route, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX waybill_holds_by_key ON waybill_holds (route, message_key, position) WHERE message_key IS NOT NULL;
CREATE INDEX waybill_holds_by_time ON waybill_holds (route, due_at, position) WHERE due_at IS NOT NULL;

CREATE TABLE waybill_receipts (
    -- Empty for a message taken in from a source, else a handler's scope.
    scope      TEXT NOT NULL,
    source     TEXT NOT NULL,
    id         TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    -- The last replay that applied the message again.
    replay     INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (source, id, scope)
) STRICT, WITHOUT ROWID;
CREATE INDEX waybill_receipts_by_time ON waybill_receipts (created_at);

CREATE TABLE waybill_quarantine (
    n           INTEGER PRIMARY KEY AUTOINCREMENT,
    received_at INTEGER NOT NULL,
    source      TEXT NOT NULL,
    -- Set for a callback that failed verification, so that it is kept only once.
    call_token  TEXT,
    reason      TEXT NOT NULL,
    metadata    TEXT NOT NULL,
    payload     BLOB
) STRICT;
CREATE UNIQUE INDEX waybill_quarantine_by_source ON waybill_quarantine (source, call_token);

-- A row per hook, locked by whoever checks its quarantine's caps.
CREATE TABLE waybill_quarantine_locks (
    source TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

CREATE TABLE waybill_retention (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    messages INTEGER NOT NULL,
    receipts INTEGER NOT NULL
) STRICT;
-- 7 days and 35 days.
INSERT INTO waybill_retention (only_row, messages, receipts) VALUES (1, 604800000000, 3024000000000);

-- The audit trail, and the progress of what is still under way.
CREATE TABLE waybill_operations (
    number      INTEGER PRIMARY KEY,
    kind        TEXT NOT NULL,
    actor       TEXT NOT NULL,
    reason      TEXT NOT NULL,
    request     TEXT NOT NULL,
    progress    TEXT NOT NULL,
    started_at  INTEGER NOT NULL,
    finished_at INTEGER
) STRICT;
CREATE INDEX waybill_operations_under_way ON waybill_operations (number) WHERE finished_at IS NULL;

INSERT INTO waybill_migrations (version, oldest_reader) VALUES (1, 1);
