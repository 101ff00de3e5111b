ALTER TABLE owners ADD COLUMN suspended BOOLEAN NOT NULL DEFAULT FALSE;

-- The total that refills have added to the ranked account.
ALTER TABLE agents ADD COLUMN refilled_points BIGINT NOT NULL DEFAULT 0;
