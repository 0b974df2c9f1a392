-- Rows are only ever appended. The queries in as_of/ resolve them as of a date.
--
-- A time's *_basis column says how to read it: 'utc' if it was written with an offset, 'date' if
-- it was a bare date, else 'local': as written, in its feed's zone, whatever the settings then say.

-- One row a file that was loaded or refused.
create table loads (
    load_id integer primary key,
    ingest_id integer not null,
    feed text not null,
    file text not null,
    digest text not null,
    rules text not null,
    loaded_at timestamptz not null,
    refusal text,
    rows_read bigint not null,
    rows_loaded bigint not null,
    rows_duplicate bigint not null,
    rows_skipped bigint not null,
    rows_quarantined bigint not null,
    check (rows_read = rows_loaded + rows_duplicate + rows_skipped + rows_quarantined)
);

-- One row a bad row, with the feed's columns as they were written.
create table quarantine (
    load_id integer not null,
    file text not null,
    line bigint not null,
    reason text not null,
    written json not null
);

-- One row a traveller in a version of a booking. (booking_key, load_id, step) is a version.
create table bookings (
    booking_key text not null,
    load_id integer not null,
    step integer not null,
    step_at timestamp,  -- the updated_at that starts the version; null if it counts from its load
    step_at_basis text not null,
    booking_id text,
    tourist_id text,
    package_id text,
    travel_date date,
    price double,
    booked_at timestamp,
    booked_at_basis text not null,
    cancelled boolean not null,
    updated_at timestamp,
    updated_at_basis text not null
);

-- One row a landscape in a version of a package's itinerary.
create table itineraries (
    load_id integer not null,
    package_id text not null,
    landscape_id text not null
);

-- One row a version of a package.
create table packages (
    load_id integer not null,
    package_id text not null,
    name text,
    price double,
    available_from date,
    available_to date,
    product_id text,
    updated_at timestamp,
    updated_at_basis text not null
);

-- One row each time that a package leaves the catalogue or comes back.
create table listings (
    load_id integer not null,
    package_id text not null,
    listed boolean not null
);

-- One row a version of a landscape.
create table landscapes (
    load_id integer not null,
    landscape_id text not null,
    area text not null,
    name text
);

-- One row a search.
create table searches (
    load_id integer not null,
    user_id text not null,
    destination text not null,
    searched_at timestamp not null,
    searched_at_basis text not null,
    market text
);
