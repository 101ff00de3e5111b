-- One read and one write; each client has its own game table. The strings have the lengths of a blackjack action's.
\set key random(1, 1000000000000000000)

SELECT version, state, balance, (SELECT response FROM baseline_receipts WHERE owner = :client_id AND key = :key) IS NULL AS new
FROM baseline_tables JOIN baseline_accounts USING (id) WHERE id = :client_id \gset

WITH updated_table AS (
    UPDATE baseline_tables SET version = version + 1, state = repeat('s', 1000)
    WHERE id = :client_id AND version = :version RETURNING id, version
), updated_account AS (
    UPDATE baseline_accounts SET balance = balance + 1 WHERE id = :client_id
), inserted_entry AS (
    INSERT INTO baseline_entries SELECT id, version, repeat('e', 450) FROM updated_table
)
INSERT INTO baseline_receipts VALUES (:client_id, :key, repeat('a', 1000));
