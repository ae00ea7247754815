-- MySQL commits each of these statements by itself, so each can be run again, and
-- the version is written last. Names and text are bytes: a collation would ignore
-- trailing spaces, and a lax SQL mode would replace what it cannot convert.

CREATE TABLE IF NOT EXISTS waybill_migrations (
    version       INT PRIMARY KEY,
    oldest_reader INT NOT NULL,
    applied_at    DATETIME NOT NULL DEFAULT (utc_timestamp())
) ENGINE = InnoDB;

-- The only table that an application writes. Its columns are wider than their CHECKs
-- allow, so that a value which a lax SQL mode has cut short is still refused.
CREATE TABLE IF NOT EXISTS waybill_outbox (
    n             BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    -- Times are text, because TIMESTAMP ends in 2038 and DATETIME has no zone.
    created_at    VARCHAR(64) CHARACTER SET ascii NOT NULL DEFAULT (utc_timestamp(6)),
    deliver_at    VARCHAR(64) CHARACTER SET ascii,
    source        VARBINARY(255) NOT NULL DEFAULT '',
    -- A version 7 UUID: the time in milliseconds, then digits of a unique value's hash.
    id            VARBINARY(1024) NOT NULL DEFAULT (concat(
        insert(lpad(lower(hex(timestampdiff(MICROSECOND, '1970-01-01', utc_timestamp(6)) DIV 1000)), 12, '0'), 9, 0, '-'),
        '-7', insert(insert(left(sha2(uuid(), 256), 18), 7, 0, '-'), 4, 0, '-a'))),
    topic         VARBINARY(1024) NOT NULL,
    message_key   VARBINARY(1024),
    content_type  VARBINARY(1024),
    headers       MEDIUMBLOB,
    payload       LONGBLOB,
    payload_bytes LONGBLOB,
    -- The rest is worked out in the writer's session, whose time zone only it knows.
    size          BIGINT AS (coalesce(length(payload), length(payload_bytes), 0) + coalesce(length(headers), 0)) STORED,
    created_micros BIGINT NOT NULL DEFAULT (
        timestampdiff(MICROSECOND, '1970-01-01', left(replace(created_at, 'Z', ''), 26))),
    deliver_clock DATETIME(6) DEFAULT (CASE WHEN deliver_at IS NULL OR length(deliver_at) > 48 OR deliver_at REGEXP '[[:cntrl:]]' THEN NULL
        WHEN deliver_at REGEXP '^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?(Z|[+-][01][0-9]:[0-5][0-9])?)?$'
        THEN left(regexp_substr(deliver_at, '^.{10}(.[0-9:.]+)?'), 26) END),
    -- Seconds east of UTC. Where the server has no rules for the date, today's apply.
    deliver_offset INT DEFAULT (CASE WHEN deliver_clock IS NULL THEN NULL
        WHEN right(deliver_at, 1) = 'Z' THEN 0
        WHEN deliver_at LIKE '%:%+__:__' THEN time_to_sec(right(deliver_at, 5))
        WHEN deliver_at LIKE '%:%-__:__' THEN -time_to_sec(right(deliver_at, 5))
        WHEN year(deliver_clock) BETWEEN 1971 AND 2037
        THEN timestampdiff(SECOND, '1970-01-01', deliver_clock) - floor(unix_timestamp(deliver_clock))
        ELSE timestampdiff(SECOND, utc_timestamp(), now()) END),
    CONSTRAINT id_is_1_to_255_bytes CHECK (length(id) BETWEEN 1 AND 255),
    CONSTRAINT topic_is_1_to_255_bytes CHECK (length(topic) BETWEEN 1 AND 255),
    CONSTRAINT key_and_content_type_are_at_most_255_bytes CHECK (length(message_key) <= 255 AND length(content_type) <= 255),
    CONSTRAINT metadata_has_no_nul CHECK (instr(concat_ws(' ', source, id, topic, message_key, content_type, headers), x'00') = 0),
    CONSTRAINT metadata_is_utf8 CHECK (concat_ws(' ', id, topic, message_key, content_type, headers)
        <=> CAST(CONVERT(concat_ws(' ', id, topic, message_key, content_type, headers) USING utf8mb4) AS BINARY)),
    CONSTRAINT headers_are_a_json_object_of_at_most_64_kib CHECK (CASE WHEN headers IS NULL THEN 1
        WHEN length(headers) <= 65536 AND json_valid(CONVERT(headers USING utf8mb4))
        THEN json_type(CONVERT(headers USING utf8mb4)) = 'OBJECT' ELSE 0 END = 1),
    CONSTRAINT payload_or_payload_bytes_is_at_most_32_mib_and_not_both CHECK (
        coalesce(length(payload), length(payload_bytes), 0) <= 33554432 AND (payload IS NULL OR payload_bytes IS NULL)),
    CONSTRAINT deliver_at_is_iso_8601 CHECK (deliver_at IS NULL OR coalesce(deliver_offset IS NOT NULL
        AND dayofmonth(deliver_clock) BETWEEN 1 AND dayofmonth(last_day(deliver_clock)), 0) = 1)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The remaining tables are private. Their times are microseconds since 1970.

CREATE TABLE IF NOT EXISTS waybill_log (
    position     BIGINT PRIMARY KEY,
    stamp        BIGINT NOT NULL,
    logged_at    BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    deliver_at   BIGINT,
    -- Set on a copy that a replay has made for one route.
    replay       BIGINT,
    replay_route BIGINT,
    reapply      BOOLEAN,
    erased       BOOLEAN NOT NULL DEFAULT false,
    size         INT NOT NULL,
    source       VARBINARY(255) NOT NULL,
    id           VARBINARY(255) NOT NULL,
    topic        VARBINARY(255) NOT NULL,
    message_key  VARBINARY(255),
    content_type VARBINARY(255),
    headers      MEDIUMBLOB,
    payload      LONGBLOB,
    INDEX waybill_log_by_id (id),
    INDEX waybill_log_by_key (message_key, position),
    INDEX waybill_log_by_replay (replay, position)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS waybill_scheduled (
    n            BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    created_at   BIGINT NOT NULL,
    deliver_at   BIGINT NOT NULL,
    replay       BIGINT,
    replay_route BIGINT,
    reapply      BOOLEAN,
    size         INT NOT NULL,
    source       VARBINARY(255) NOT NULL,
    id           VARBINARY(255) NOT NULL,
    topic        VARBINARY(255) NOT NULL,
    message_key  VARBINARY(255),
    content_type VARBINARY(255),
    headers      MEDIUMBLOB,
    payload      LONGBLOB,
    INDEX waybill_scheduled_by_time (deliver_at, n),
    INDEX waybill_scheduled_by_id (id),
    INDEX waybill_scheduled_by_key (message_key, n),
    INDEX waybill_scheduled_by_replay (replay)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS waybill_head (
    only_row TINYINT PRIMARY KEY CHECK (only_row = 1),
    position BIGINT NOT NULL,
    stamp    BIGINT NOT NULL,
    token    VARBINARY(64) NOT NULL
) ENGINE = InnoDB;
INSERT IGNORE INTO waybill_head (only_row, position, stamp, token) VALUES (1, 0, 0, '');

CREATE TABLE IF NOT EXISTS waybill_leases (
    job        VARBINARY(255) PRIMARY KEY,
    holder     VARBINARY(64) NOT NULL,
    owner      VARBINARY(1024) NOT NULL,
    expires_at BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS waybill_routes (
    name            VARBINARY(64) PRIMARY KEY,
    -- Random, and kept through a rename.
    id              BIGINT NOT NULL,
    source          VARBINARY(64) NOT NULL,
    topics          MEDIUMBLOB NOT NULL,
    revision        BIGINT NOT NULL,
    paused          BOOLEAN NOT NULL DEFAULT false,
    token           VARBINARY(64) NOT NULL DEFAULT '',
    -- The cursor when the route was created, and when its filter last changed.
    began_after     BIGINT NOT NULL,
    revised_after   BIGINT NOT NULL,
    cursor_position BIGINT NOT NULL,
    edits           BIGINT NOT NULL DEFAULT 0,
    probing         BOOLEAN NOT NULL DEFAULT false,
    step            BIGINT NOT NULL DEFAULT 0,
    delivered       BIGINT NOT NULL DEFAULT 0,
    last_error      VARBINARY(8192) NOT NULL DEFAULT ''
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS waybill_holds (
    route            VARBINARY(64) NOT NULL,
    position         BIGINT NOT NULL,
    -- The key that this hold blocks, if any.
    message_key      VARBINARY(255),
    size             INT NOT NULL,
    state            VARBINARY(16) NOT NULL,
    -- An operator's mark, which the route turns into the state 'discarded'.
    discarded        BOOLEAN NOT NULL DEFAULT false,
    due_at           BIGINT,
    failures         BIGINT NOT NULL,
    attempts         BIGINT NOT NULL,
    delivered_before BIGINT NOT NULL,
    error            VARBINARY(8192) NOT NULL,
    failed_at        BIGINT,
    -- Stands in for a partial index.
    timed_route      VARBINARY(64) AS (CASE WHEN due_at IS NOT NULL THEN route END) STORED,
    PRIMARY KEY (route, position),
    INDEX waybill_holds_by_key (route, message_key, position),
    INDEX waybill_holds_by_time (timed_route, due_at, position)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS waybill_receipts (
    -- Empty for a message taken in from a source, else a handler's scope.
    scope      VARBINARY(64) NOT NULL,
    source     VARBINARY(64) NOT NULL,
    id         VARBINARY(255) NOT NULL,
    created_at BIGINT NOT NULL,
    -- The last replay that applied the message again.
    replay     BIGINT NOT NULL DEFAULT 0,
    -- Random, for a statement to find the rows that it has inserted.
    batch      BIGINT,
    PRIMARY KEY (source, id, scope),
    INDEX waybill_receipts_by_time (created_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS waybill_quarantine (
    n           BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    received_at BIGINT NOT NULL,
    source      VARBINARY(64) NOT NULL,
    -- Set for a callback that failed verification, so that it is kept only once.
    call_token  VARBINARY(255),
    reason      MEDIUMBLOB NOT NULL,
    metadata    LONGBLOB NOT NULL,
    payload     LONGBLOB,
    UNIQUE INDEX waybill_quarantine_by_source (source, call_token)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- A row per hook, locked by whoever checks its quarantine's caps.
CREATE TABLE IF NOT EXISTS waybill_quarantine_locks (
    source VARBINARY(64) PRIMARY KEY
) ENGINE = InnoDB;

-- Pruning, registration and operators' commands take turns by locking this row.
CREATE TABLE IF NOT EXISTS waybill_retention (
    only_row TINYINT PRIMARY KEY CHECK (only_row = 1),
    messages BIGINT NOT NULL,
    receipts BIGINT NOT NULL
) ENGINE = InnoDB;
-- 7 days and 35 days.
INSERT IGNORE INTO waybill_retention (only_row, messages, receipts) VALUES (1, 604800000000, 3024000000000);

-- The audit trail, and the progress of what is still under way.
CREATE TABLE IF NOT EXISTS waybill_operations (
    number      BIGINT PRIMARY KEY,
    kind        VARBINARY(64) NOT NULL,
    actor       MEDIUMBLOB NOT NULL,
    reason      MEDIUMBLOB NOT NULL,
    request     MEDIUMBLOB NOT NULL,
    progress    MEDIUMBLOB NOT NULL,
    started_at  BIGINT NOT NULL,
    finished_at BIGINT,
    INDEX waybill_operations_under_way (finished_at, number)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

INSERT IGNORE INTO waybill_migrations (version, oldest_reader) VALUES (1, 1);
