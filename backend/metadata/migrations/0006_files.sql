-- What a file is, by its content.
ALTER TABLE raw_files ADD COLUMN media_type TEXT;
-- Which of its tables went into this stream, if it has several.
ALTER TABLE raw_files ADD COLUMN part TEXT;
