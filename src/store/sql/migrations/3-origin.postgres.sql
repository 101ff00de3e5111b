-- Distinguishes the live database from a restored dump, in which this table has another OID. It is created
-- after every index, and pg_restore creates it before them, so even an identical cluster assigns a new OID.
CREATE TABLE redeal_origin (table_oid BIGINT NOT NULL PRIMARY KEY);
INSERT INTO redeal_origin VALUES ('redeal_origin'::REGCLASS::OID::BIGINT);
