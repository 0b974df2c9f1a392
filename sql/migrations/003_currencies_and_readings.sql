-- Null where the file named none.
alter table bookings add column currency text;
alter table packages add column currency text;
alter table received_bookings add column currency text;
alter table received_packages add column currency text;

-- The file's encoding, header and currencies.
alter table loads add column reading json default '{}';
-- For rows that came in a column of another feed's file: the load of that file.
alter table loads add column carried_by integer;

-- The part or sheet, where a file has several.
alter table quarantine add column place text default '';
-- The last load of the file that had this row. Null where that was not recorded.
alter table quarantine add column last_load_id integer;
