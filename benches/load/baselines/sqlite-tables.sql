-- The minimal schema for a durable action: a state, a log entry and a receipt. The settings are the server's.
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA wal_autocheckpoint = 30000;
PRAGMA cache_size = -8192;

CREATE TABLE tables (id TEXT PRIMARY KEY, owner TEXT, batch BIGINT, version BIGINT, state BLOB);
CREATE INDEX tables_by_batch ON tables (batch);
CREATE TABLE entries (id TEXT, version BIGINT, entry BLOB, PRIMARY KEY (id, version));
CREATE TABLE receipts (owner TEXT, key TEXT, response BLOB, PRIMARY KEY (owner, key));

-- 512 tables of 64 owners, in 16 batches.
WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 511)
INSERT INTO tables SELECT hex(randomblob(18)), printf('%036d', n / 8), n % 16, 1, zeroblob(1000) FROM numbers;
