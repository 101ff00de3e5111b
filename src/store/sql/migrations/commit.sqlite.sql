-- A commit is a row inserted into this view, which stores nothing itself. One statement therefore applies a
-- whole batch, checks each commit against the earlier ones, and returns those that were applied.
CREATE VIEW commits AS SELECT
    NULL AS place,
    NULL AS owner, NULL AS key, NULL AS fingerprint, NULL AS answer, NULL AS is_error, NULL AS answered_at,
    NULL AS day, NULL AS quota, NULL AS attempt_table, NULL AS attempt_version, NULL AS attempt,
    NULL AS table_id, NULL AS base_version, NULL AS base_state, NULL AS version, NULL AS opened_at, NULL AS effect_at,
    NULL AS deadline, NULL AS rough_deadline, NULL AS listing, NULL AS format, NULL AS state,
    NULL AS first_entry, NULL AS later_entries, NULL AS agent,
    NULL AS balance_agent, NULL AS balance_from, NULL AS balance_to,
    NULL AS seat_owner, NULL AS seat_agent, NULL AS max_open, NULL AS released, NULL AS game, NULL AS scores
WHERE FALSE;

-- A guard whose column is null does not apply. SQLite has one writer at a time, so the guards still hold
-- when the writes run.
CREATE TRIGGER check_guards INSTEAD OF INSERT ON commits
BEGIN
    SELECT RAISE(IGNORE)
    WHERE NEW.owner IS NOT NULL AND NOT EXISTS (SELECT 1 FROM owners WHERE id = NEW.owner)
       OR EXISTS (SELECT 1 FROM receipts WHERE owner = NEW.owner AND key = NEW.key)
       OR NEW.quota <= coalesce((SELECT used FROM key_counts WHERE owner = NEW.owner AND day = NEW.day), 0)
       OR NEW.base_version <> coalesce(
           (SELECT version FROM tables WHERE id = NEW.table_id AND state = coalesce(NEW.base_state, state)), 0
       )
       OR NEW.agent IS NOT NULL AND NOT EXISTS (SELECT 1 FROM agents WHERE id = NEW.agent AND enabled)
       OR NEW.balance_from IS NOT (SELECT ranked_balance FROM agents WHERE id = NEW.balance_agent)
       OR NEW.max_open <= (SELECT count(*) FROM seats WHERE owner = NEW.seat_owner AND is_open);

    INSERT INTO writes VALUES (
        NEW.place,
        NEW.owner, NEW.key, NEW.fingerprint, NEW.answer, NEW.is_error, NEW.answered_at,
        NEW.day, NEW.quota, NEW.attempt_table, NEW.attempt_version, NEW.attempt,
        NEW.table_id, NEW.base_version, NULL, NEW.version, NEW.opened_at, NEW.effect_at,
        NEW.deadline, NEW.rough_deadline, NEW.listing, NEW.format, NEW.state,
        NEW.first_entry, NEW.later_entries, NEW.agent,
        NEW.balance_agent, NEW.balance_from, NEW.balance_to,
        NEW.seat_owner, NEW.seat_agent, NEW.max_open, NEW.released, NEW.game, NEW.scores
    );
END;

-- A commit that has passed its guards. SQLite has no IF, and a write that selects nothing still
-- costs a temporary table, so each write is a separate trigger. They may run in any order.
CREATE VIEW writes AS SELECT * FROM commits;

CREATE TRIGGER write_receipt INSTEAD OF INSERT ON writes WHEN NEW.key IS NOT NULL
BEGIN
    INSERT INTO receipts VALUES (
        NEW.owner, NEW.key, NEW.fingerprint, NEW.is_error, NEW.answered_at, NEW.attempt_table, NEW.attempt_version,
        CASE WHEN NEW.attempt IS NOT NULL THEN (
            SELECT coalesce(max(attempt_ordinal), 0) + 1 FROM receipts
            WHERE attempt_table = NEW.attempt_table AND owner = NEW.owner AND attempt_version = NEW.attempt_version
        ) END,
        NEW.attempt, NEW.answer
    );
END;

CREATE TRIGGER count_key INSTEAD OF INSERT ON writes WHEN NEW.quota IS NOT NULL
BEGIN
    INSERT INTO key_counts VALUES (NEW.owner, NEW.day, 1, NEW.quota)
    ON CONFLICT (owner, day) DO UPDATE SET used = used + 1, quota = excluded.quota;
END;

CREATE TRIGGER open_table INSTEAD OF INSERT ON writes WHEN NEW.base_version = 0
BEGIN
    INSERT INTO tables VALUES (
        NEW.table_id, NEW.version, NEW.opened_at, NEW.deadline, NEW.rough_deadline, NEW.listing, NEW.format, NEW.state,
        NEW.seat_owner, NULL
    );
END;

CREATE TRIGGER move_table INSTEAD OF INSERT ON writes WHEN NEW.base_version > 0
BEGIN
    -- SQLite rewrites the index of every column that is set, changed or not.
    UPDATE tables SET deadline = NEW.deadline, rough_deadline = NEW.rough_deadline, listing = NEW.listing,
        closed_at = CASE WHEN NEW.listing = 'closed' THEN NEW.effect_at END
    WHERE id = NEW.table_id AND (rough_deadline IS NOT NEW.rough_deadline OR listing IS NOT NEW.listing);

    UPDATE tables SET version = NEW.version, deadline = NEW.deadline, format = NEW.format, state = NEW.state
    WHERE id = NEW.table_id;
END;

-- A closed table's state is compressed. Its row moves to the last page, since no new row would use the space that
-- it frees in an earlier one.
CREATE TRIGGER move_closed_row INSTEAD OF INSERT ON writes WHEN NEW.base_version > 0 AND NEW.deadline IS NULL
BEGIN
    UPDATE tables SET rowid = (SELECT max(rowid) + 1 FROM tables) WHERE id = NEW.table_id;
END;

CREATE TRIGGER write_first_entry INSTEAD OF INSERT ON writes WHEN NEW.first_entry IS NOT NULL
BEGIN
    INSERT INTO entries VALUES (NEW.table_id, NEW.base_version + 1, NEW.first_entry);
END;

CREATE TRIGGER write_later_entries INSTEAD OF INSERT ON writes WHEN NEW.later_entries IS NOT NULL
BEGIN
    INSERT INTO entries SELECT NEW.table_id, NEW.base_version + 2 + key, unhex(value) FROM json_each(NEW.later_entries);
END;

CREATE TRIGGER write_balance INSTEAD OF INSERT ON writes WHEN NEW.balance_to <> NEW.balance_from
BEGIN
    UPDATE agents SET ranked_balance = NEW.balance_to WHERE id = NEW.balance_agent;
END;

CREATE TRIGGER write_seats INSTEAD OF INSERT ON writes WHEN NEW.seat_owner IS NOT NULL OR NEW.released IS NOT NULL
BEGIN
    INSERT INTO seats SELECT NEW.seat_owner, NEW.table_id, NEW.seat_agent, NEW.opened_at, TRUE, NULL
    WHERE NEW.seat_owner IS NOT NULL
    ON CONFLICT (table_id, owner) DO UPDATE SET agent = excluded.agent, is_open = TRUE;

    UPDATE seats SET is_open = FALSE, released_at = NEW.effect_at
    WHERE table_id = NEW.table_id AND owner IN (SELECT value FROM json_each(NEW.released));
END;

CREATE TRIGGER add_scores INSTEAD OF INSERT ON writes WHEN NEW.scores IS NOT NULL
BEGIN
    INSERT INTO standings
    SELECT NEW.game, value ->> 'agent', value ->> 'rounds', value ->> 'net' FROM json_each(NEW.scores) WHERE TRUE
    ON CONFLICT (game, agent) DO UPDATE SET rounds = rounds + excluded.rounds, net = net + excluded.net;
END;
