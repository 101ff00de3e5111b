-- The owner that opened the table. Listings limit how many tables one creator has in them.
ALTER TABLE tables ADD COLUMN creator ascii_text;
-- A text match, since a JSON function would fail the whole migration on one damaged row.
UPDATE tables SET creator = (
    SELECT owner FROM seats WHERE table_id = tables.id AND tables.state LIKE '%"creator":"' || owner || '"%'
) WHERE listing <> 'closed';
CREATE INDEX tables_joinable_by_creator ON tables (creator, opened_at, id) WHERE listing = 'joinable';
CREATE INDEX tables_live_by_creator ON tables (creator, opened_at, id) WHERE listing <> 'closed';

-- Set for ranked tables only. Schema 2 stored no closing time, so its rows take their opening time.
ALTER TABLE tables ADD COLUMN closed_at BIGINT;
UPDATE tables SET closed_at = opened_at WHERE listing = 'closed';
DROP INDEX tables_closed;
CREATE INDEX tables_closed ON tables (closed_at, id) WHERE listing = 'closed';

ALTER TABLE seats ADD COLUMN released_at BIGINT;
UPDATE seats SET released_at = opened_at WHERE NOT is_open;
CREATE INDEX seats_released ON seats (owner, released_at, table_id) WHERE NOT is_open;
