-- The minimal schema for a durable action: a receipt, a state, a balance and a log entry.
CREATE TABLE baseline_receipts (owner BIGINT, key BIGINT, response TEXT, PRIMARY KEY (owner, key));
CREATE TABLE baseline_tables (id BIGINT PRIMARY KEY, version BIGINT, state TEXT);
CREATE TABLE baseline_accounts (id BIGINT PRIMARY KEY, balance BIGINT);
CREATE TABLE baseline_entries (id BIGINT, version BIGINT, entry TEXT, PRIMARY KEY (id, version));

INSERT INTO baseline_tables SELECT id, 1, '' FROM generate_series(0, 31) AS id;
INSERT INTO baseline_accounts SELECT id, 0 FROM generate_series(0, 31) AS id;
