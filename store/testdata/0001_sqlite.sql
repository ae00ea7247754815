PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE waybill_migrations (
    version       INTEGER PRIMARY KEY,
    oldest_reader INTEGER NOT NULL,
    applied_at    TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
) STRICT;
INSERT INTO waybill_migrations VALUES(1,1,'2026-12-26T09:06:26.906Z');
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
INSERT INTO waybill_outbox VALUES(16,'2026-12-26T09:06:28.982Z',NULL,'','pending','order.paid','clé','application/octet-stream','{"tenant":"café \"😀\" \\"}',NULL,X'00ff275c0d0a70656e64696e67');
INSERT INTO waybill_outbox VALUES(17,'2026-12-26T09:06:29.000Z','2999-01-02T03:04:05.678Z','','pending-delayed','order.due','clé','application/octet-stream','{"tenant":"café \"😀\" \\"}',NULL,X'00ff275c0d0a70656e64696e672d64656c61796564');
INSERT INTO waybill_outbox VALUES(18,'2026-12-26T09:06:29.001Z',NULL,'','inserted','order.paid',NULL,NULL,NULL,'{"é": 1}',NULL);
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
INSERT INTO waybill_log VALUES(1,6002547096809511593,1798275987322000,1798275987283000,NULL,NULL,NULL,NULL,0,44,'broker','received','account.created','a','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a7265636569766564');
INSERT INTO waybill_log VALUES(2,7693665695829683637,1798275987964000,1798275987703000,NULL,NULL,NULL,NULL,0,40,'','sent','order.paid','a','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a73656e74');
INSERT INTO waybill_log VALUES(3,7693665695829683637,1798275987964000,1798275987719000,NULL,NULL,NULL,NULL,0,44,'','replayed','order.paid','b','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a7265706c61796564');
INSERT INTO waybill_log VALUES(4,7693665695829683637,1798275987964000,1798275987741000,NULL,NULL,NULL,NULL,0,45,'','replaying','order.paid',NULL,'application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a7265706c6179696e67');
INSERT INTO waybill_log VALUES(5,7693665695829683637,1798275987964000,1798275987759000,NULL,NULL,NULL,NULL,0,44,'','retrying','order.paid','c','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a7265747279696e67');
INSERT INTO waybill_log VALUES(6,7693665695829683637,1798275987964000,1798275987773000,NULL,NULL,NULL,NULL,0,51,'','behind-retrying','order.paid','c','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a626568696e642d7265747279696e67');
INSERT INTO waybill_log VALUES(7,7693665695829683637,1798275987964000,1798275987783000,NULL,NULL,NULL,NULL,0,40,'','dead','order.paid','clé','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a64656164');
INSERT INTO waybill_log VALUES(8,7693665695829683637,1798275987964000,1798275987788000,NULL,NULL,NULL,NULL,0,47,'','behind-dead','order.paid','clé','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a626568696e642d64656164');
INSERT INTO waybill_log VALUES(9,7693665695829683637,1798275987964000,1798275987791000,NULL,NULL,NULL,NULL,0,45,'','discarded','order.paid','d','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a646973636172646564');
INSERT INTO waybill_log VALUES(10,7693665695829683637,1798275987964000,1798275987793000,NULL,NULL,NULL,NULL,1,0,'','erased','order.paid','e','application/octet-stream',NULL,NULL);
INSERT INTO waybill_log VALUES(11,7693665695829683637,1798275987964000,1798275987806000,NULL,NULL,NULL,NULL,0,42,'','paused','mail.due','a','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a706175736564');
INSERT INTO waybill_log VALUES(12,7693665695829683637,1798275987964000,1798275987813000,NULL,NULL,NULL,NULL,0,51,'','before-revision','audit.note','a','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a6265666f72652d7265766973696f6e');
INSERT INTO waybill_log VALUES(13,7693665695829683637,1798275987964000,1798275987821000,NULL,NULL,NULL,NULL,0,44,'','unrouted','nobody.cares','a','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a756e726f75746564');
INSERT INTO waybill_log VALUES(14,7693665695829683637,1798275987964000,1798275987834000,NULL,NULL,NULL,NULL,0,128,'vendor','verified','verdict',NULL,NULL,'{"Callback-Query":"team=eu","Callback-Received-At":"2026-12-26T09:06:27.834076Z","Host":"example.com","X-Id":"verified"}',X'6163636570746564');
INSERT INTO waybill_log VALUES(15,3924043053363346841,1798275988764000,1798275987719000,1798275988669000,5,4843620694556900174,0,0,44,'','replayed','order.paid','b','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a7265706c61796564');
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
INSERT INTO waybill_scheduled VALUES(1,1798275987829000,32472241445678000,NULL,NULL,NULL,45,'','scheduled','order.due','clé','application/octet-stream','{"tenant":"café \"😀\" \\"}',X'00ff275c0d0a7363686564756c6564');
CREATE TABLE waybill_head (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    position INTEGER NOT NULL,
    stamp    INTEGER NOT NULL,
    token    TEXT NOT NULL
) STRICT;
INSERT INTO waybill_head VALUES(1,15,3924043053363346841,'QMLENC7HGOK75MNPEQ5X5BJ7HN');
CREATE TABLE waybill_leases (
    job        TEXT PRIMARY KEY,
    holder     TEXT NOT NULL,
    owner      TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO waybill_leases VALUES('operations','','fixture',0);
INSERT INTO waybill_leases VALUES('retention','','fixture',0);
INSERT INTO waybill_leases VALUES('route:audit','','fixture',0);
INSERT INTO waybill_leases VALUES('route:events','','fixture',0);
INSERT INTO waybill_leases VALUES('route:inbox','','fixture',0);
INSERT INTO waybill_leases VALUES('route:mail','','fixture',0);
INSERT INTO waybill_leases VALUES('route:verdicts','','fixture',0);
INSERT INTO waybill_leases VALUES('sequencer','','fixture',0);
INSERT INTO waybill_leases VALUES('source:broker','','fixture',0);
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
INSERT INTO waybill_routes VALUES('audit',9002620500952750944,'','["audit.*"]',2,0,'VKMASESGBCBJHMMXJZI4VKSNHV',0,14,15,1,0,3,1,'');
INSERT INTO waybill_routes VALUES('events',4843620694556900174,'','["order.*"]',1,0,'LQWHUNXYTHP2BGQLG6DCDMKJMM',0,0,15,2,0,5,5,'');
INSERT INTO waybill_routes VALUES('inbox',3256420303751589266,'broker','["*"]',1,0,'AGDYS3WOLDRNYC4QYRYC6XJPBW',0,0,15,1,0,3,1,'');
INSERT INTO waybill_routes VALUES('mail',7433697797038431561,'','["mail.*"]',1,1,'FU736X5CPIG3AIOSOKWDK75BFT',0,0,1,1,0,1,0,'');
INSERT INTO waybill_routes VALUES('verdicts',2613845660449581486,'vendor','["*"]',1,1,'VB5LKXR6CMIT3VEFA22KJ5KFTB',0,0,1,1,0,1,0,'');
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
INSERT INTO waybill_holds VALUES('events',5,'c',44,'retrying',0,1000000000000000,1,1,4,'not now',1798275988205000);
INSERT INTO waybill_holds VALUES('events',6,'c',51,'waiting',0,NULL,0,0,0,'',NULL);
INSERT INTO waybill_holds VALUES('events',7,'clé',40,'dead',0,NULL,1,0,4,'never',1798275988205000);
INSERT INTO waybill_holds VALUES('events',8,'clé',47,'waiting',0,NULL,0,0,0,'',NULL);
INSERT INTO waybill_holds VALUES('events',9,NULL,45,'discarded',1,NULL,1,0,4,'never',1798275988205000);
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
INSERT INTO waybill_receipts VALUES('','broker','received',1798275987282000,0);
INSERT INTO waybill_receipts VALUES('credit','broker','received',1798275987492000,0);
INSERT INTO waybill_receipts VALUES('','vendor','verified',1798275987838000,0);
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
INSERT INTO waybill_quarantine VALUES(1,1798275987278000,'broker',NULL,'invalid message: the topic is empty','content_type=&id=flawed&key=&topic=',X'6e6f20746f706963');
INSERT INTO waybill_quarantine VALUES(2,1798275987849021,'vendor','01a2b199-f989-7074-bf3a-8ccb32cc8dc7','the credential matches none of the secrets','content_type=&header.Callback-Query=team%3Deu&header.Callback-Received-At=2026-12-26T09%3A06%3A27.849021Z&header.Host=example.com&header.X-Id=refused&id=refused&key=&proof=DATTIZGOQP3MWFNOVOHSP3D2FD%3Afd460c9b5f2feeb22eb99a27abe579833e043811ef21ed60f17e894cad504837&topic=verdict',X'6163636570746564');
CREATE TABLE waybill_quarantine_locks (
    source TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;
INSERT INTO waybill_quarantine_locks VALUES('vendor');
CREATE TABLE waybill_retention (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    messages INTEGER NOT NULL,
    receipts INTEGER NOT NULL
) STRICT;
INSERT INTO waybill_retention VALUES(1,3153600000000000,3153600000000000);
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
INSERT INTO waybill_operations VALUES(1,'pause','fixture','to be kept','{"route":"mail"}','{"total":0,"done":0}',1798275987673000,1798275987673000);
INSERT INTO waybill_operations VALUES(2,'pause','fixture','to be kept','{"route":"verdicts"}','{"total":0,"done":0}',1798275987687000,1798275987687000);
INSERT INTO waybill_operations VALUES(3,'discard','fixture','to be kept','{"route":"events","id":"discarded"}','{"total":1,"done":1,"route_id":4843620694556900174,"left":{"after":14,"through":14}}',1798275988444000,1798275988467000);
INSERT INTO waybill_operations VALUES(4,'erase','fixture','to be kept','{"id":"erased"}','{"total":1,"done":1}',1798275988509000,1798275988560000);
INSERT INTO waybill_operations VALUES(5,'replay','fixture','to be kept','{"route":"events","id":"replayed"}','{"total":1,"done":1,"route_id":4843620694556900174,"left":{"after":14,"through":14},"batch_at":1798275988669000,"stride":16}',1798275988642000,1798275988895000);
INSERT INTO waybill_operations VALUES(6,'replay','fixture','to be kept','{"route":"events","id":"replaying"}','{"total":1,"done":0,"route_id":4843620694556900174,"left":{"after":0,"through":15},"stride":16}',1798275988968000,NULL);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('waybill_quarantine',2);
INSERT INTO sqlite_sequence VALUES('waybill_outbox',18);
INSERT INTO sqlite_sequence VALUES('waybill_scheduled',2);
CREATE INDEX waybill_log_by_id ON waybill_log (id);
CREATE INDEX waybill_log_by_key ON waybill_log (message_key) WHERE message_key IS NOT NULL;
CREATE INDEX waybill_log_by_replay ON waybill_log (replay) WHERE replay IS NOT NULL;
CREATE INDEX waybill_scheduled_by_time ON waybill_scheduled (deliver_at);
CREATE INDEX waybill_scheduled_by_id ON waybill_scheduled (id);
CREATE INDEX waybill_scheduled_by_key ON waybill_scheduled (message_key) WHERE message_key IS NOT NULL;
CREATE INDEX waybill_scheduled_by_replay ON waybill_scheduled (replay) WHERE replay IS NOT NULL;
CREATE INDEX waybill_holds_by_key ON waybill_holds (route, message_key, position) WHERE message_key IS NOT NULL;
CREATE INDEX waybill_holds_by_time ON waybill_holds (route, due_at, position) WHERE due_at IS NOT NULL;
CREATE INDEX waybill_receipts_by_time ON waybill_receipts (created_at);
CREATE UNIQUE INDEX waybill_quarantine_by_source ON waybill_quarantine (source, call_token);
CREATE INDEX waybill_operations_under_way ON waybill_operations (number) WHERE finished_at IS NULL;
COMMIT;
