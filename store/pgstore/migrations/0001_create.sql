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

CREATE TABLE {schema}waybill_scheduled (
    n            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at   bigint NOT NULL,
    deliver_at   bigint NOT NULL,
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
    source          text COLLATE "C" NOT NULL,
    topics          text NOT NULL,
    revision        bigint NOT NULL,
    paused          boolean NOT NULL DEFAULT false,
    token           text NOT NULL DEFAULT '',
    cursor_position bigint NOT NULL,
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
    PRIMARY KEY (source, id, scope)
);

CREATE TABLE {schema}waybill_quarantine (
    n           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    received_at bigint NOT NULL,
    source      text COLLATE "C" NOT NULL,
    reason      text NOT NULL,
    metadata    text NOT NULL,
    payload     bytea
);

INSERT INTO {schema}waybill_migrations (version, oldest_reader) VALUES (1, 1);
