-- A journal as format 1 wrote it. Never change this file.
BEGIN;
CREATE TABLE files (
    name TEXT, digest BLOB, size INTEGER, modified INTEGER, key TEXT, seconds REAL, PRIMARY KEY (name, digest)
) WITHOUT ROWID;
CREATE TABLE unfinished (name TEXT);
CREATE TABLE parts (key TEXT PRIMARY KEY, samples INTEGER, words TEXT, sizes BLOB, packets BLOB);
PRAGMA application_id = 1635148154;
PRAGMA user_version = 1;
INSERT INTO files VALUES ('a.wav', x'6ed8919ce20490a5e3ad8630a4fab694', 5, 0, 'key', 1.5);
COMMIT;
