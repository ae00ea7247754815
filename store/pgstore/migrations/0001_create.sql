CREATE TABLE {schema}waybill_migrations (
    version       integer PRIMARY KEY,
    oldest_reader integer NOT NULL,
    applied_at    timestamptz NOT NULL DEFAULT now()
);
-- Opening a store reads the version, and a writer should need only INSERT.
GRANT SELECT ON {schema}waybill_migrations TO PUBLIC;

-- The only table that an application writes.
CREATE TABLE {schema}waybill_outbox (
    -- CACHE 1 hands numbers out in the order that they are asked for.
    n             bigint GENERATED ALWAYS AS IDENTITY (CACHE 1) PRIMARY KEY,
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    deliver_at    timestamptz,
    source        text COLLATE "C" NOT NULL DEFAULT '',
    -- A version 7 UUID: the time in milliseconds, then the tail of a random one.
    id            text COLLATE "C" NOT NULL DEFAULT (
        lpad(to_hex((date_part('epoch', clock_timestamp()) * 1000)::bigint), 12, '0')
        || '7' || right(gen_random_uuid()::text, 21)
    )::uuid::text,
    topic         text COLLATE "C" NOT NULL,
    message_key   text COLLATE "C",
    content_type  text,
    headers       text,
    payload       text,
    payload_bytes bytea,
    CONSTRAINT id_is_1_to_255_bytes CHECK (octet_length(id) BETWEEN 1 AND 255),
    CONSTRAINT topic_is_1_to_255_bytes CHECK (octet_length(topic) BETWEEN 1 AND 255),
    CONSTRAINT key_and_content_type_are_at_most_255_bytes
        CHECK (greatest(octet_length(message_key), octet_length(content_type)) <= 255),
    CONSTRAINT headers_are_a_json_object_of_at_most_64_kib
        CHECK (octet_length(headers) <= 65536 AND jsonb_typeof(headers::jsonb) = 'object'),
    CONSTRAINT payload_or_payload_bytes_is_at_most_32_mib_and_not_both CHECK (
        greatest(octet_length(payload), octet_length(payload_bytes)) <= 33554432
        AND (payload IS NULL OR payload_bytes IS NULL))
);

-- The remaining tables are private. Their times are microseconds since 1970.

CREATE TABLE {schema}waybill_log (
    position     bigint PRIMARY KEY,
    stamp        bigint NOT NULL,
    logged_at    bigint NOT NULL,
    created_at   bigint NOT NULL,
    deliver_at   bigint,
    -- Set on a copy that a replay has made for one route.
    replay       bigint,
    replay_route bigint,
    reapply      boolean,
    erased       boolean NOT NULL DEFAULT false,
    size         integer NOT NULL,
    source       text COLLATE "C" NOT NULL,
    id           text COLLATE "C" NOT NULL,
    topic        text COLLATE "C" NOT NULL,
    message_key  text COLLATE "C",
    content_type text,
    headers      text,
    payload      bytea
);
CREATE INDEX waybill_log_by_id ON {schema}waybill_log (id);
CREATE INDEX waybill_log_by_key ON {schema}waybill_log (message_key, position) WHERE message_key IS NOT NULL;
CREATE INDEX waybill_log_by_replay ON {schema}waybill_log (replay, position) WHERE replay IS NOT NULL;

CREATE TABLE {schema}waybill_scheduled (
    n            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at   bigint NOT NULL,
    deliver_at   bigint NOT NULL,
    replay       bigint,
    replay_route bigint,
    reapply      boolean,
    size         integer NOT NULL,
    source       text COLLATE "C" NOT NULL,
    id           text COLLATE "C" NOT NULL,
    topic        text COLLATE "C" NOT NULL,
    message_key  text COLLATE "C",
    content_type text,
    headers      text,
    payload      bytea
);
CREATE INDEX waybill_scheduled_by_time ON {schema}waybill_scheduled (deliver_at, n);
CREATE INDEX waybill_scheduled_by_id ON {schema}waybill_scheduled (id);
CREATE INDEX waybill_scheduled_by_key ON {schema}waybill_scheduled (message_key, n) WHERE message_key IS NOT NULL;
CREATE INDEX waybill_scheduled_by_replay ON {schema}waybill_scheduled (replay) WHERE replay IS NOT NULL;

-- A relay holds this lock only while it sleeps, so writers notify only then.
CREATE FUNCTION {schema}waybill_ring() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock_shared(hashtextextended('waybill doorbell ' || TG_TABLE_SCHEMA::text, 0)) THEN
        PERFORM pg_notify('waybill_' || md5(TG_TABLE_SCHEMA::text), '');
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER waybill_ring AFTER INSERT ON {schema}waybill_outbox
    FOR EACH STATEMENT EXECUTE FUNCTION {schema}waybill_ring();
CREATE TRIGGER waybill_ring AFTER INSERT ON {schema}waybill_scheduled
    FOR EACH ROW WHEN (NEW.replay IS NOT NULL) EXECUTE FUNCTION {schema}waybill_ring();

CREATE TABLE {schema}waybill_head (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    position bigint NOT NULL,
    stamp    bigint NOT NULL,
    token    text NOT NULL
);
INSERT INTO {schema}waybill_head (position, stamp, token) VALUES (0, 0, '');

CREATE TABLE {schema}waybill_leases (
    job        text COLLATE "C" PRIMARY KEY,
    holder     text NOT NULL,
    owner      text NOT NULL,
    expires_at bigint NOT NULL
);

CREATE TABLE {schema}waybill_routes (
    name            text COLLATE "C" PRIMARY KEY,
    -- Random, and kept through a rename.
    id              bigint NOT NULL,
    source          text COLLATE "C" NOT NULL,
    topics          text NOT NULL,
    revision        bigint NOT NULL,
    paused          boolean NOT NULL DEFAULT false,
    token           text NOT NULL DEFAULT '',
    -- The cursor when the route was created, and when its filter last changed.
    began_after     bigint NOT NULL,
    revised_after   bigint NOT NULL,
    cursor_position bigint NOT NULL,
    edits           bigint NOT NULL DEFAULT 0,
    probing         boolean NOT NULL DEFAULT false,
    step            bigint NOT NULL DEFAULT 0,
    delivered       bigint NOT NULL DEFAULT 0,
    last_error      text NOT NULL DEFAULT ''
);

CREATE TABLE {schema}waybill_holds (
    route            text COLLATE "C" NOT NULL,
    position         bigint NOT NULL,
    -- The key that this hold blocks, if any.
    message_key      text COLLATE "C",
    size             integer NOT NULL,
    state            text NOT NULL,
    -- An operator's mark, which the route turns into the state 'discarded'.
    discarded        boolean NOT NULL DEFAULT false,
    due_at           bigint,
    failures         bigint NOT NULL,
    attempts         bigint NOT NULL,
    delivered_before bigint NOT NULL,
    error            text NOT NULL,
    failed_at        bigint,
    PRIMARY KEY (route, position)
);
CREATE INDEX waybill_holds_by_key ON {schema}waybill_holds (route, message_key, position) WHERE message_key IS NOT NULL;
CREATE INDEX waybill_holds_by_time ON {schema}waybill_holds (route, due_at, position) WHERE due_at IS NOT NULL;

CREATE TABLE {schema}waybill_receipts (
    -- Empty for a message taken in from a source, else a handler's scope.
    scope      text COLLATE "C" NOT NULL,
    source     text COLLATE "C" NOT NULL,
    id         text COLLATE "C" NOT NULL,
    created_at bigint NOT NULL,
    -- The last replay that applied the message again.
    replay     bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (source, id, scope)
);
CREATE INDEX waybill_receipts_by_time ON {schema}waybill_receipts (created_at);

CREATE TABLE {schema}waybill_quarantine (
    n           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    received_at bigint NOT NULL,
    source      text COLLATE "C" NOT NULL,
    -- Set for a callback that failed verification, so that it is kept only once.
    call_token  text COLLATE "C",
    reason      text NOT NULL,
    metadata    text NOT NULL,
    payload     bytea
);
CREATE UNIQUE INDEX waybill_quarantine_by_source ON {schema}waybill_quarantine (source, call_token);

-- A row per hook, locked by whoever checks its quarantine's caps.
CREATE TABLE {schema}waybill_quarantine_locks (
    source text COLLATE "C" PRIMARY KEY
);

-- Pruning, registration and operators' commands take turns by locking this row.
CREATE TABLE {schema}waybill_retention (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    messages bigint NOT NULL,
    receipts bigint NOT NULL
);
-- 7 days and 35 days.
INSERT INTO {schema}waybill_retention (messages, receipts) VALUES (604800000000, 3024000000000);

-- The audit trail, and the progress of what is still under way.
CREATE TABLE {schema}waybill_operations (
    number      bigint PRIMARY KEY,
    kind        text NOT NULL,
    actor       text NOT NULL,
    reason      text NOT NULL,
    request     text NOT NULL,
    progress    text NOT NULL,
    started_at  bigint NOT NULL,
    finished_at bigint
);
CREATE INDEX waybill_operations_under_way ON {schema}waybill_operations (number) WHERE finished_at IS NULL;

INSERT INTO {schema}waybill_migrations (version, oldest_reader) VALUES (1, 1);
