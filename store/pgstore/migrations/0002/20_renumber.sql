-- Logical replication copies rows but not sequences, so after a cutover a sequence can give out
-- numbers that are in use. These triggers give such a row another number.
CREATE FUNCTION {schema}waybill_renumber() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog AS $$
BEGIN
    PERFORM set_config('search_path', quote_ident(TG_TABLE_SCHEMA) || ', pg_temp', true);
    IF TG_TABLE_NAME = 'waybill_quarantine' THEN
        -- This table has many writers at once. A random number far above the sequence needs no lock.
        IF EXISTS (SELECT FROM waybill_quarantine WHERE n = NEW.n) THEN
            NEW.n := 1e14 + floor(random() * 9e14);
        END IF;
    ELSIF (SELECT n FROM waybill_scheduled WHERE n >= NEW.n ORDER BY n DESC LIMIT 1) IS NOT NULL THEN
        -- The number orders messages that are due at the same time, so it must be the highest.
        PERFORM pg_advisory_xact_lock(hashtextextended('waybill renumber ' || TG_RELID::text, 0));
        NEW.n := greatest(NEW.n, (SELECT n + 1 FROM waybill_scheduled ORDER BY n DESC LIMIT 1));
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER waybill_renumber BEFORE INSERT ON {schema}waybill_scheduled
    FOR EACH ROW EXECUTE FUNCTION {schema}waybill_renumber();
CREATE TRIGGER waybill_renumber BEFORE INSERT ON {schema}waybill_quarantine
    FOR EACH ROW EXECUTE FUNCTION {schema}waybill_renumber();
