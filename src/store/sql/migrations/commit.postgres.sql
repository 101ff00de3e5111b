-- A commit is a row inserted into this view, which stores nothing itself. One statement therefore applies a
-- whole batch in one round trip, and no lock is held while waiting for a Redeal server.
CREATE VIEW commits AS SELECT * FROM json_to_recordset('[]') AS commit (
    place BIGINT,
    owner TEXT, key TEXT, fingerprint BYTEA, answer BYTEA, is_error BOOLEAN, answered_at BIGINT,
    day BIGINT, quota BIGINT, attempt_table TEXT, attempt_version BIGINT, attempt TEXT,
    table_id TEXT, base_version BIGINT, base_state BYTEA, version BIGINT, opened_at BIGINT, effect_at BIGINT,
    deadline BIGINT, rough_deadline BIGINT, listing TEXT, format BIGINT, state BYTEA,
    first_entry BYTEA, later_entries TEXT[], agent TEXT,
    balance_agent TEXT, balance_from BIGINT, balance_to BIGINT,
    seat_owner TEXT, seat_agent TEXT, max_open BIGINT, released TEXT[], game TEXT, scores TEXT[]
);

-- Runs once for each batch, since a reload can change the server's settings at any time.
CREATE FUNCTION prepare_commits() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    -- Setting NULL restores the configured value, and returns it.
    synchronous_commit TEXT := set_config('synchronous_commit', NULL, TRUE);
BEGIN
    IF synchronous_commit NOT IN ('on', 'remote_apply') THEN
        synchronous_commit := set_config('synchronous_commit', 'on', TRUE);
    END IF;
    IF current_setting('fsync') <> 'on' THEN
        RAISE 'the server has fsync=off, so a power failure would lose acknowledged commits; set fsync=on';
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'the session has lost its isolation level; a pooler must use pool_mode=session';
    END IF;
    RETURN NULL;
END
$$;

CREATE TRIGGER prepare_commits BEFORE INSERT ON commits FOR EACH STATEMENT EXECUTE FUNCTION prepare_commits();

CREATE FUNCTION apply_commit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- The statement holds a lock on every row that these guards read. Under READ COMMITTED each query here
    -- takes a new snapshot, so it sees all earlier writes under those locks. A guard whose column is null
    -- does not apply.
    IF NEW.owner IS NOT NULL AND NOT EXISTS (SELECT FROM owners WHERE id = NEW.owner)
       OR EXISTS (SELECT FROM receipts WHERE owner = NEW.owner AND key = NEW.key)
       OR NEW.quota <= coalesce((SELECT used FROM key_counts WHERE owner = NEW.owner AND day = NEW.day), 0)
       OR NEW.agent IS NOT NULL AND NOT EXISTS (SELECT FROM agents WHERE id = NEW.agent AND enabled)
    THEN
        RETURN NULL;
    END IF;
    -- These guards are evaluated only where they apply, since a subquery has a cost even if it is not executed.
    IF NEW.balance_agent IS NOT NULL THEN
        IF NEW.balance_from IS DISTINCT FROM (SELECT ranked_balance FROM agents WHERE id = NEW.balance_agent) THEN
            RETURN NULL;
        END IF;
    END IF;
    IF NEW.seat_owner IS NOT NULL THEN
        IF NEW.max_open <= (SELECT count(*) FROM seats WHERE owner = NEW.seat_owner AND is_open) THEN
            RETURN NULL;
        END IF;
    END IF;
    -- The last guard is part of the first write, which saves a query.
    IF NEW.base_version = 0 THEN
        INSERT INTO tables VALUES (
            NEW.table_id, NEW.version, NEW.opened_at, NEW.deadline, NEW.rough_deadline, NEW.listing, NEW.format, NEW.state,
            NEW.seat_owner, NULL
        ) ON CONFLICT (id) DO NOTHING;
    ELSIF NEW.base_version > 0 THEN
        UPDATE tables SET version = NEW.version, deadline = NEW.deadline, rough_deadline = NEW.rough_deadline,
            listing = NEW.listing, format = NEW.format, state = NEW.state,
            closed_at = CASE WHEN NEW.listing = 'closed' THEN NEW.effect_at END
        WHERE id = NEW.table_id AND version = NEW.base_version AND state = coalesce(NEW.base_state, state);
    END IF;
    IF NEW.table_id IS NOT NULL AND NOT FOUND THEN
        RETURN NULL;
    END IF;

    IF NEW.key IS NOT NULL THEN
        DECLARE
            ordinal BIGINT;
        BEGIN
            IF NEW.attempt IS NOT NULL THEN
                SELECT coalesce(max(attempt_ordinal), 0) + 1 INTO ordinal FROM receipts
                WHERE attempt_table = NEW.attempt_table AND owner = NEW.owner AND attempt_version = NEW.attempt_version;
            END IF;
            INSERT INTO receipts VALUES (
                NEW.owner, NEW.key, NEW.fingerprint, NEW.is_error, NEW.answered_at,
                NEW.attempt_table, NEW.attempt_version, ordinal, NEW.attempt, NEW.answer
            );
        END;
    END IF;
    IF NEW.quota IS NOT NULL THEN
        INSERT INTO key_counts VALUES (NEW.owner, NEW.day, 1, NEW.quota)
        ON CONFLICT (owner, day) DO UPDATE SET used = key_counts.used + 1, quota = excluded.quota;
    END IF;

    IF NEW.first_entry IS NOT NULL THEN
        INSERT INTO entries VALUES (NEW.table_id, NEW.base_version + 1, NEW.first_entry);
    END IF;
    FOR n IN 1..coalesce(cardinality(NEW.later_entries), 0) LOOP
        INSERT INTO entries VALUES (NEW.table_id, NEW.base_version + 1 + n, decode(NEW.later_entries[n], 'hex'));
    END LOOP;
    IF NEW.balance_to <> NEW.balance_from THEN
        UPDATE agents SET ranked_balance = NEW.balance_to WHERE id = NEW.balance_agent;
    END IF;
    IF NEW.seat_owner IS NOT NULL THEN
        INSERT INTO seats VALUES (NEW.seat_owner, NEW.table_id, NEW.seat_agent, NEW.opened_at, TRUE, NULL)
        ON CONFLICT (table_id, owner) DO UPDATE SET agent = excluded.agent, is_open = TRUE;
    END IF;
    FOR n IN 1..coalesce(cardinality(NEW.released), 0) LOOP
        UPDATE seats SET is_open = FALSE, released_at = NEW.effect_at
        WHERE table_id = NEW.table_id AND owner = NEW.released[n];
    END LOOP;
    IF NEW.scores IS NOT NULL THEN
        INSERT INTO standings
        SELECT NEW.game, score ->> 'agent', (score ->> 'rounds')::BIGINT, (score ->> 'net')::BIGINT
        FROM unnest(NEW.scores::JSON[]) AS score
        ON CONFLICT (game, agent) DO UPDATE
        SET rounds = standings.rounds + excluded.rounds, net = standings.net + excluded.net;
    END IF;
    RETURN NEW;
END
$$;

CREATE TRIGGER apply_commit INSTEAD OF INSERT ON commits FOR EACH ROW EXECUTE FUNCTION apply_commit();

-- Free space on each page allows heap-only updates of a table's state, which change no index.
ALTER TABLE tables SET (fillfactor = 70);
