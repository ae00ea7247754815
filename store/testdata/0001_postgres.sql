--
-- PostgreSQL database dump
--

\restrict nY5gdvwBzZII37dleKMVcUFUm1OetEociU9C9vdboOEggFm6nu9OfB15hVCbLr6

-- Dumped from database version 15.20 (Debian 15.20-0+deb12u1)
-- Dumped by pg_dump version 15.20 (Debian 15.20-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: waybill_ring(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.waybill_ring() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock_shared(hashtextextended('waybill doorbell ' || TG_TABLE_SCHEMA::text, 0)) THEN
        PERFORM pg_notify('waybill_' || md5(TG_TABLE_SCHEMA::text), '');
    END IF;
    RETURN NULL;
END $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: waybill_head; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_head (
    only_row boolean DEFAULT true NOT NULL,
    "position" bigint NOT NULL,
    stamp bigint NOT NULL,
    token text NOT NULL,
    CONSTRAINT waybill_head_only_row_check CHECK (only_row)
);


--
-- Name: waybill_holds; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_holds (
    route text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    message_key text COLLATE pg_catalog."C",
    size integer NOT NULL,
    state text NOT NULL,
    discarded boolean DEFAULT false NOT NULL,
    due_at bigint,
    failures bigint NOT NULL,
    attempts bigint NOT NULL,
    delivered_before bigint NOT NULL,
    error text NOT NULL,
    failed_at bigint
);


--
-- Name: waybill_leases; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_leases (
    job text NOT NULL COLLATE pg_catalog."C",
    holder text NOT NULL,
    owner text NOT NULL,
    expires_at bigint NOT NULL
);


--
-- Name: waybill_log; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_log (
    "position" bigint NOT NULL,
    stamp bigint NOT NULL,
    logged_at bigint NOT NULL,
    created_at bigint NOT NULL,
    deliver_at bigint,
    replay bigint,
    replay_route bigint,
    reapply boolean,
    erased boolean DEFAULT false NOT NULL,
    size integer NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    topic text NOT NULL COLLATE pg_catalog."C",
    message_key text COLLATE pg_catalog."C",
    content_type text,
    headers text,
    payload bytea
);


--
-- Name: waybill_migrations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_migrations (
    version integer NOT NULL,
    oldest_reader integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: waybill_operations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_operations (
    number bigint NOT NULL,
    kind text NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL,
    request text NOT NULL,
    progress text NOT NULL,
    started_at bigint NOT NULL,
    finished_at bigint
);


--
-- Name: waybill_outbox; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_outbox (
    n bigint NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    deliver_at timestamp with time zone,
    source text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    id text DEFAULT ((((lpad(to_hex(((date_part('epoch'::text, clock_timestamp()) * (1000)::double precision))::bigint), 12, '0'::text) || '7'::text) || "right"((gen_random_uuid())::text, 21)))::uuid)::text NOT NULL COLLATE pg_catalog."C",
    topic text NOT NULL COLLATE pg_catalog."C",
    message_key text COLLATE pg_catalog."C",
    content_type text,
    headers text,
    payload text,
    payload_bytes bytea,
    CONSTRAINT headers_are_a_json_object_of_at_most_64_kib CHECK (((octet_length(headers) <= 65536) AND (jsonb_typeof((headers)::jsonb) = 'object'::text))),
    CONSTRAINT id_is_1_to_255_bytes CHECK (((octet_length(id) >= 1) AND (octet_length(id) <= 255))),
    CONSTRAINT key_and_content_type_are_at_most_255_bytes CHECK ((GREATEST(octet_length(message_key), octet_length(content_type)) <= 255)),
    CONSTRAINT payload_or_payload_bytes_is_at_most_32_mib_and_not_both CHECK (((GREATEST(octet_length(payload), octet_length(payload_bytes)) <= 33554432) AND ((payload IS NULL) OR (payload_bytes IS NULL)))),
    CONSTRAINT topic_is_1_to_255_bytes CHECK (((octet_length(topic) >= 1) AND (octet_length(topic) <= 255)))
);


--
-- Name: waybill_outbox_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.waybill_outbox ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.waybill_outbox_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: waybill_quarantine; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_quarantine (
    n bigint NOT NULL,
    received_at bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    call_token text COLLATE pg_catalog."C",
    reason text NOT NULL,
    metadata text NOT NULL,
    payload bytea
);


--
-- Name: waybill_quarantine_locks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_quarantine_locks (
    source text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: waybill_quarantine_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.waybill_quarantine ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.waybill_quarantine_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: waybill_receipts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_receipts (
    scope text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    replay bigint DEFAULT 0 NOT NULL
);


--
-- Name: waybill_retention; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_retention (
    only_row boolean DEFAULT true NOT NULL,
    messages bigint NOT NULL,
    receipts bigint NOT NULL,
    CONSTRAINT waybill_retention_only_row_check CHECK (only_row)
);


--
-- Name: waybill_routes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_routes (
    name text NOT NULL COLLATE pg_catalog."C",
    id bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    topics text NOT NULL,
    revision bigint NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    token text DEFAULT ''::text NOT NULL,
    began_after bigint NOT NULL,
    revised_after bigint NOT NULL,
    cursor_position bigint NOT NULL,
    edits bigint DEFAULT 0 NOT NULL,
    probing boolean DEFAULT false NOT NULL,
    step bigint DEFAULT 0 NOT NULL,
    delivered bigint DEFAULT 0 NOT NULL,
    last_error text DEFAULT ''::text NOT NULL
);


--
-- Name: waybill_scheduled; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.waybill_scheduled (
    n bigint NOT NULL,
    created_at bigint NOT NULL,
    deliver_at bigint NOT NULL,
    replay bigint,
    replay_route bigint,
    reapply boolean,
    size integer NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    topic text NOT NULL COLLATE pg_catalog."C",
    message_key text COLLATE pg_catalog."C",
    content_type text,
    headers text,
    payload bytea
);


--
-- Name: waybill_scheduled_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.waybill_scheduled ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.waybill_scheduled_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Data for Name: waybill_head; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_head VALUES (true, 15, 8948348176135972411, 'DBGWLAIB7RX7R6TENSPIJMK4MS');


--
-- Data for Name: waybill_holds; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_holds VALUES ('events', 6, 'c', 51, 'waiting', false, NULL, 0, 0, 0, '', NULL);
INSERT INTO public.waybill_holds VALUES ('events', 7, 'clé', 40, 'dead', false, NULL, 1, 0, 4, 'never', 1798275992760121);
INSERT INTO public.waybill_holds VALUES ('events', 8, 'clé', 47, 'waiting', false, NULL, 0, 0, 0, '', NULL);
INSERT INTO public.waybill_holds VALUES ('events', 9, NULL, 45, 'discarded', true, NULL, 1, 0, 4, 'never', 1798275992760121);
INSERT INTO public.waybill_holds VALUES ('events', 5, 'c', 44, 'retrying', false, 1000000000000000, 1, 1, 4, 'not now', 1798275992760121);


--
-- Data for Name: waybill_leases; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_leases VALUES ('source:broker', '', 'fixture', 0);
INSERT INTO public.waybill_leases VALUES ('route:verdicts', '', 'fixture', 0);
INSERT INTO public.waybill_leases VALUES ('route:audit', '', 'fixture', 0);
INSERT INTO public.waybill_leases VALUES ('route:events', '', 'fixture', 0);
INSERT INTO public.waybill_leases VALUES ('route:inbox', '', 'fixture', 0);
INSERT INTO public.waybill_leases VALUES ('operations', '', 'fixture', 0);
INSERT INTO public.waybill_leases VALUES ('route:mail', '', 'fixture', 0);
INSERT INTO public.waybill_leases VALUES ('retention', '', 'fixture', 0);
INSERT INTO public.waybill_leases VALUES ('sequencer', '', 'fixture', 0);


--
-- Data for Name: waybill_log; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_log VALUES (1, 6668940781551434243, 1798275991508931, 1798275991459093, NULL, NULL, NULL, NULL, false, 44, 'broker', 'received', 'account.created', 'a', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a7265636569766564');
INSERT INTO public.waybill_log VALUES (2, 1285841294387068140, 1798275992634914, 1798275991884405, NULL, NULL, NULL, NULL, false, 40, '', 'sent', 'order.paid', 'a', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a73656e74');
INSERT INTO public.waybill_log VALUES (3, 1285841294387068140, 1798275992634914, 1798275991898579, NULL, NULL, NULL, NULL, false, 44, '', 'replayed', 'order.paid', 'b', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a7265706c61796564');
INSERT INTO public.waybill_log VALUES (4, 1285841294387068140, 1798275992634914, 1798275991906605, NULL, NULL, NULL, NULL, false, 45, '', 'replaying', 'order.paid', NULL, 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a7265706c6179696e67');
INSERT INTO public.waybill_log VALUES (5, 1285841294387068140, 1798275992634914, 1798275991919499, NULL, NULL, NULL, NULL, false, 44, '', 'retrying', 'order.paid', 'c', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a7265747279696e67');
INSERT INTO public.waybill_log VALUES (6, 1285841294387068140, 1798275992634914, 1798275991936221, NULL, NULL, NULL, NULL, false, 51, '', 'behind-retrying', 'order.paid', 'c', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a626568696e642d7265747279696e67');
INSERT INTO public.waybill_log VALUES (7, 1285841294387068140, 1798275992634914, 1798275991940048, NULL, NULL, NULL, NULL, false, 40, '', 'dead', 'order.paid', 'clé', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a64656164');
INSERT INTO public.waybill_log VALUES (8, 1285841294387068140, 1798275992634914, 1798275991958884, NULL, NULL, NULL, NULL, false, 47, '', 'behind-dead', 'order.paid', 'clé', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a626568696e642d64656164');
INSERT INTO public.waybill_log VALUES (9, 1285841294387068140, 1798275992634914, 1798275991959626, NULL, NULL, NULL, NULL, false, 45, '', 'discarded', 'order.paid', 'd', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a646973636172646564');
INSERT INTO public.waybill_log VALUES (11, 1285841294387068140, 1798275992634914, 1798275991979466, NULL, NULL, NULL, NULL, false, 42, '', 'paused', 'mail.due', 'a', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a706175736564');
INSERT INTO public.waybill_log VALUES (12, 1285841294387068140, 1798275992634914, 1798275991979842, NULL, NULL, NULL, NULL, false, 51, '', 'before-revision', 'audit.note', 'a', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a6265666f72652d7265766973696f6e');
INSERT INTO public.waybill_log VALUES (13, 1285841294387068140, 1798275992634914, 1798275991982490, NULL, NULL, NULL, NULL, false, 44, '', 'unrouted', 'nobody.cares', 'a', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a756e726f75746564');
INSERT INTO public.waybill_log VALUES (14, 1285841294387068140, 1798275992634914, 1798275991993283, NULL, NULL, NULL, NULL, false, 128, 'vendor', 'verified', 'verdict', NULL, NULL, '{"Callback-Query":"team=eu","Callback-Received-At":"2026-12-26T09:06:31.993283Z","Host":"example.com","X-Id":"verified"}', '\x6163636570746564');
INSERT INTO public.waybill_log VALUES (10, 1285841294387068140, 1798275992634914, 1798275991978963, NULL, NULL, NULL, NULL, true, 0, '', 'erased', 'order.paid', 'e', 'application/octet-stream', NULL, NULL);
INSERT INTO public.waybill_log VALUES (15, 8948348176135972411, 1798275993446148, 1798275991898579, 1798275993412252, 5, 8706149447946404369, false, false, 44, '', 'replayed', 'order.paid', 'b', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a7265706c61796564');


--
-- Data for Name: waybill_migrations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_migrations VALUES (1, 1, '2026-12-26 09:06:30.466335+00');


--
-- Data for Name: waybill_operations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_operations VALUES (1, 'pause', 'fixture', 'to be kept', '{"route":"mail"}', '{"total":0,"done":0}', 1798275991857868, 1798275991857868);
INSERT INTO public.waybill_operations VALUES (2, 'pause', 'fixture', 'to be kept', '{"route":"verdicts"}', '{"total":0,"done":0}', 1798275991876610, 1798275991876610);
INSERT INTO public.waybill_operations VALUES (3, 'discard', 'fixture', 'to be kept', '{"route":"events","id":"discarded"}', '{"total":1,"done":1,"route_id":8706149447946404369,"left":{"after":14,"through":14}}', 1798275992916036, 1798275992970587);
INSERT INTO public.waybill_operations VALUES (4, 'erase', 'fixture', 'to be kept', '{"id":"erased"}', '{"total":1,"done":1}', 1798275993146906, 1798275993262654);
INSERT INTO public.waybill_operations VALUES (5, 'replay', 'fixture', 'to be kept', '{"route":"events","id":"replayed"}', '{"total":1,"done":1,"route_id":8706149447946404369,"left":{"after":14,"through":14},"batch_at":1798275993412252,"stride":16}', 1798275993405123, 1798275993496901);
INSERT INTO public.waybill_operations VALUES (6, 'replay', 'fixture', 'to be kept', '{"route":"events","id":"replaying"}', '{"total":1,"done":0,"route_id":8706149447946404369,"left":{"after":0,"through":15},"stride":16}', 1798275993604474, NULL);


--
-- Data for Name: waybill_outbox; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_outbox OVERRIDING SYSTEM VALUE VALUES (16, '2026-12-26 09:06:33.610982+00', NULL, '', 'pending', 'order.paid', 'clé', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', NULL, '\x00ff275c0d0a70656e64696e67');
INSERT INTO public.waybill_outbox OVERRIDING SYSTEM VALUE VALUES (17, '2026-12-26 09:06:33.625666+00', '2999-01-02 03:04:05.678+00', '', 'pending-delayed', 'order.due', 'clé', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', NULL, '\x00ff275c0d0a70656e64696e672d64656c61796564');
INSERT INTO public.waybill_outbox OVERRIDING SYSTEM VALUE VALUES (18, '2026-12-26 09:06:33.626412+00', NULL, '', 'inserted', 'order.paid', NULL, NULL, NULL, '{"é": 1}', NULL);


--
-- Data for Name: waybill_quarantine; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_quarantine OVERRIDING SYSTEM VALUE VALUES (1, 1798275991433447, 'broker', NULL, 'invalid message: the topic is empty', 'content_type=&id=flawed&key=&topic=', '\x6e6f20746f706963');
INSERT INTO public.waybill_quarantine OVERRIDING SYSTEM VALUE VALUES (2, 1798275992068200, 'vendor', '01a2b19a-0a04-733f-bfe6-aec0c1270b85', 'the credential matches none of the secrets', 'content_type=&header.Callback-Query=team%3Deu&header.Callback-Received-At=2026-12-26T09%3A06%3A32.0682Z&header.Host=example.com&header.X-Id=refused&id=refused&key=&proof=Y2XVBZUXJJIFBTVDR4YV3FGVTH%3A5806b56a5469331f894892f3cdba16a1480f2ebbba543370dca827441da04bd5&topic=verdict', '\x6163636570746564');


--
-- Data for Name: waybill_quarantine_locks; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_quarantine_locks VALUES ('vendor');


--
-- Data for Name: waybill_receipts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_receipts VALUES ('', 'broker', 'received', 1798275991439485, 0);
INSERT INTO public.waybill_receipts VALUES ('credit', 'broker', 'received', 1798275991660767, 0);
INSERT INTO public.waybill_receipts VALUES ('', 'vendor', 'verified', 1798275992032505, 0);


--
-- Data for Name: waybill_retention; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_retention VALUES (true, 3153600000000000, 3153600000000000);


--
-- Data for Name: waybill_routes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_routes VALUES ('verdicts', 49015070174275192, 'vendor', '["*"]', 1, true, '4UTLGQ6XCF7KTWFBYIHLGNUEK7', 0, 0, 1, 1, false, 1, 0, '');
INSERT INTO public.waybill_routes VALUES ('mail', 7034050868525567736, '', '["mail.*"]', 1, true, 'CNKCH6VD6DNXWTW66DFTGMUWSO', 0, 0, 1, 1, false, 1, 0, '');
INSERT INTO public.waybill_routes VALUES ('events', 8706149447946404369, '', '["order.*"]', 1, false, 'LP7V26GYR4H7LA4IHBNVCDTGAH', 0, 0, 15, 2, false, 4, 5, '');
INSERT INTO public.waybill_routes VALUES ('inbox', 3424910017003838271, 'broker', '["*"]', 1, false, 'OXZU3O3XDKW44T3VO4P7PTQ33L', 0, 0, 15, 1, false, 3, 1, '');
INSERT INTO public.waybill_routes VALUES ('audit', 8853463138993508884, '', '["audit.*"]', 2, false, '5PYGWAE6ZZIMRUIDUVZYAEG6GE', 0, 14, 15, 1, false, 3, 1, '');


--
-- Data for Name: waybill_scheduled; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.waybill_scheduled OVERRIDING SYSTEM VALUE VALUES (1, 1798275991986828, 32472241445678000, NULL, NULL, NULL, 45, '', 'scheduled', 'order.due', 'clé', 'application/octet-stream', '{"tenant":"café \"😀\" \\"}', '\x00ff275c0d0a7363686564756c6564');


--
-- Name: waybill_outbox_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.waybill_outbox_n_seq', 18, true);


--
-- Name: waybill_quarantine_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.waybill_quarantine_n_seq', 2, true);


--
-- Name: waybill_scheduled_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.waybill_scheduled_n_seq', 2, true);


--
-- Name: waybill_head waybill_head_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_head
    ADD CONSTRAINT waybill_head_pkey PRIMARY KEY (only_row);


--
-- Name: waybill_holds waybill_holds_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_holds
    ADD CONSTRAINT waybill_holds_pkey PRIMARY KEY (route, "position");


--
-- Name: waybill_leases waybill_leases_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_leases
    ADD CONSTRAINT waybill_leases_pkey PRIMARY KEY (job);


--
-- Name: waybill_log waybill_log_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_log
    ADD CONSTRAINT waybill_log_pkey PRIMARY KEY ("position");


--
-- Name: waybill_migrations waybill_migrations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_migrations
    ADD CONSTRAINT waybill_migrations_pkey PRIMARY KEY (version);


--
-- Name: waybill_operations waybill_operations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_operations
    ADD CONSTRAINT waybill_operations_pkey PRIMARY KEY (number);


--
-- Name: waybill_outbox waybill_outbox_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_outbox
    ADD CONSTRAINT waybill_outbox_pkey PRIMARY KEY (n);


--
-- Name: waybill_quarantine_locks waybill_quarantine_locks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_quarantine_locks
    ADD CONSTRAINT waybill_quarantine_locks_pkey PRIMARY KEY (source);


--
-- Name: waybill_quarantine waybill_quarantine_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_quarantine
    ADD CONSTRAINT waybill_quarantine_pkey PRIMARY KEY (n);


--
-- Name: waybill_receipts waybill_receipts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_receipts
    ADD CONSTRAINT waybill_receipts_pkey PRIMARY KEY (source, id, scope);


--
-- Name: waybill_retention waybill_retention_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_retention
    ADD CONSTRAINT waybill_retention_pkey PRIMARY KEY (only_row);


--
-- Name: waybill_routes waybill_routes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_routes
    ADD CONSTRAINT waybill_routes_pkey PRIMARY KEY (name);


--
-- Name: waybill_scheduled waybill_scheduled_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.waybill_scheduled
    ADD CONSTRAINT waybill_scheduled_pkey PRIMARY KEY (n);


--
-- Name: waybill_holds_by_key; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX waybill_holds_by_key ON public.waybill_holds USING btree (route, message_key, "position") WHERE (message_key IS NOT NULL);


--
-- Name: waybill_holds_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX waybill_holds_by_time ON public.waybill_holds USING btree (route, due_at, "position") WHERE (due_at IS NOT NULL);


--
-- Name: waybill_log_by_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX waybill_log_by_id ON public.waybill_log USING btree (id);


--
-- Name: waybill_log_by_key; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX waybill_log_by_key ON public.waybill_log USING btree (message_key, "position") WHERE (message_key IS NOT NULL);


--
-- Name: waybill_log_by_replay; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX waybill_log_by_replay ON public.waybill_log USING btree (replay, "position") WHERE (replay IS NOT NULL);


--
-- Name: waybill_operations_under_way; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX waybill_operations_under_way ON public.waybill_operations USING btree (number) WHERE (finished_at IS NULL);


--
-- Name: waybill_quarantine_by_source; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX waybill_quarantine_by_source ON public.waybill_quarantine USING btree (source, call_token);


--
-- Name: waybill_receipts_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX waybill_receipts_by_time ON public.waybill_receipts USING btree (created_at);


--
-- Name: waybill_scheduled_by_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX waybill_scheduled_by_id ON public.waybill_scheduled USING btree (id);


--
-- Name: waybill_scheduled_by_key; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX waybill_scheduled_by_key ON public.waybill_scheduled USING btree (message_key, n) WHERE (message_key IS NOT NULL);


--
-- Name: waybill_scheduled_by_replay; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX waybill_scheduled_by_replay ON public.waybill_scheduled USING btree (replay) WHERE (replay IS NOT NULL);


--
-- Name: waybill_scheduled_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX waybill_scheduled_by_time ON public.waybill_scheduled USING btree (deliver_at, n);


--
-- Name: waybill_outbox waybill_ring; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER waybill_ring AFTER INSERT ON public.waybill_outbox FOR EACH STATEMENT EXECUTE FUNCTION public.waybill_ring();


--
-- Name: waybill_scheduled waybill_ring; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER waybill_ring AFTER INSERT ON public.waybill_scheduled FOR EACH ROW WHEN ((new.replay IS NOT NULL)) EXECUTE FUNCTION public.waybill_ring();


--
-- Name: TABLE waybill_migrations; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.waybill_migrations TO PUBLIC;


--
-- PostgreSQL database dump complete
--

\unrestrict nY5gdvwBzZII37dleKMVcUFUm1OetEociU9C9vdboOEggFm6nu9OfB15hVCbLr6

