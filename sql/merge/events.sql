-- Appends the staged events that are not yet stored, and returns how many. It follows
-- events_hashed.sql. `hash_collisions` has the hashes that several events share.
create or replace temp table colliding_events as
from staged_events semi join hash_collisions using (hash) where exists (from hash_collisions);

insert into {table} (load_id, {columns})
with incoming as (
    select distinct on (identity, clock, basis)
        *, row({folded_values}) as identity, {local_time} as local_time,
        {event_time} as clock, {event_time}_basis as basis
    from colliding_events
    order by {values}
),

stored as (
    select
        row({folded_values}) as identity, {local_time} as local_time,
        {event_time} as clock, {event_time}_basis as basis
    from nearby_events
    semi join hash_collisions using (hash)
)

select $load_id, {columns} from staged_events anti join hash_collisions using (hash)
union all
select $load_id, {columns}
from incoming
anti join stored
    on stored.identity is not distinct from incoming.identity
    and stored.local_time = incoming.local_time
    -- In the hour that daylight saving repeats, two instants share one wall clock.
    and (stored.basis != incoming.basis or stored.clock = incoming.clock);
