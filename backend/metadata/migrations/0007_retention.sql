-- When global.retention.raw let the original go. Its entry stays.
ALTER TABLE raw_files ADD COLUMN expired_at BIGINT;
CREATE INDEX raw_files_by_checksum ON raw_files (sha256);
