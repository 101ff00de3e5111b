-- New responses, entries and closed tables are compressed, and new fingerprints are 32 bytes. Existing values keep
-- their bytes.
--
-- SQLite needs no such change, since any of its columns can hold a binary value.
ALTER TABLE receipts
    ALTER fingerprint TYPE BYTEA USING convert_to(fingerprint, 'UTF8'),
    ALTER answer TYPE BYTEA USING convert_to(answer, 'UTF8');
ALTER TABLE entries ALTER entry TYPE BYTEA USING convert_to(entry, 'UTF8');
ALTER TABLE tables ALTER state TYPE BYTEA USING convert_to(state, 'UTF8');
