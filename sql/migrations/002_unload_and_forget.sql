-- Null unless the load was taken back.
alter table loads add column unloaded_at timestamptz;
-- The size of a text file that ended in the middle of a line, and so may have been half written.
alter table loads add column open_end bigint;
-- Whether the received_ tables hold the load's rows.
alter table loads add column is_kept boolean default false;

-- One row a clean row of a file, duplicates included. When a load is taken back, the later ones
-- are made again from these, since what was a duplicate may then be news.
create table received_bookings (
    load_id integer not null,
    tourist_id text,
    package_id text,
    travel_date timestamp,
    price double,
    booked_at timestamp,
    booked_at_basis text,
    booking_id text,
    status text,
    updated_at timestamp,
    updated_at_basis text
);

create table received_itineraries (load_id integer not null, package_id text, landscape_id text);

create table received_landscapes (load_id integer not null, landscape_id text, area text, name text);

create table received_packages (
    load_id integer not null,
    package_id text,
    name text,
    price double,
    available_from timestamp,
    available_to timestamp,
    product_id text,
    updated_at timestamp,
    updated_at_basis text
);

-- One row a package that a packages file names, in a clean row or a bad one.
create table received_listings (load_id integer not null, package_id text);

-- Only of the files that had duplicates.
create table received_searches (
    load_id integer not null,
    user_id text,
    destination text,
    searched_at timestamp,
    searched_at_basis text,
    market text
);

-- One row a person who was erased: sha256(salt || id). All rows have the same salt.
create table forgotten (salt text not null, digest text not null);
