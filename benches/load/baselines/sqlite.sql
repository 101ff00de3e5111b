-- The writes of 32 actions in one transaction, with no guard. The values have the lengths of a blackjack action's.
BEGIN IMMEDIATE;
UPDATE tables SET version = version + 1, state = zeroblob(1000) WHERE batch = $1;
INSERT INTO entries SELECT id, version, zeroblob(100) FROM tables WHERE batch = $1;
INSERT INTO receipts SELECT owner, hex(randomblob(18)), zeroblob(200) FROM tables WHERE batch = $1;
COMMIT;
