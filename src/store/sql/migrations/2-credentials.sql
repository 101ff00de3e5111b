-- What signing in and OAuth keep. `key` is a hash, and `body` is JSON, laid out as `kind` says.
CREATE TABLE credentials (
    key ascii_text NOT NULL PRIMARY KEY,
    kind TEXT NOT NULL,
    owner ascii_text REFERENCES owners,
    expires_at BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX credentials_by_owner ON credentials (owner, kind);
CREATE INDEX credentials_by_expiry ON credentials (expires_at);
