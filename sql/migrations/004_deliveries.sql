-- The files that arrived as one delivery share the load_id of the first.
alter table loads add column delivery_id integer;
-- The file's position in its delivery. All parts of one export have position 0.
alter table loads add column position integer default 0;
-- 'snapshot', 'merge', or null for bookings with no declared mode. Up to schema version 3 the rows
-- of a booking replaced all of its travellers, and those loads are replayed in mode 'groups'.
alter table loads add column mode text;
-- For a file that arrived late: its undated rows yield to the loads after this one.
alter table loads add column yields_after integer;
-- The effect on the stored rows. Null where it was not recorded.
alter table loads add column rows_added bigint;
alter table loads add column rows_changed bigint;
alter table loads add column rows_removed bigint;
-- How often the file was parsed again under changed settings.
alter table loads add column reread_count integer default 0;
-- By part name, the size and digest of each part that did not end with a line break.
alter table loads add column open_ends json default '{}';

-- Whether the row comes from an earlier version, and was absent from the file of this one.
alter table bookings add column is_carried_over boolean default false;
-- Whether the version follows all that was loaded before it, even if it is the first live one.
alter table bookings add column counts_from_load boolean default false;

alter table packages add column status text default 'on sale';
alter table received_packages add column status text default 'on sale';

-- One row each time that a snapshot of any versioned feed drops a key, or a delivery restores it.
alter table listings rename column package_id to key;
alter table listings add column feed text default 'packages';

-- One row a key that a file names in a bad row. A snapshot does not remove it.
alter table received_listings rename to received_keys;
alter table received_keys rename column package_id to key;
