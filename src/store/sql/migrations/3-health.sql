-- The one row that health checks rewrite, to learn whether a write can succeed.
CREATE TABLE redeal_health (id BIGINT NOT NULL PRIMARY KEY, padding TEXT NOT NULL);
