-- Hashes the staged events and the stored ones of their period, and returns how many there are.
-- Only the few events that share a hash with another can be duplicates. Time zones differ by
-- quarters of an hour, so the hash needs no conversion.
set variable span = (
    select [min({event_time}) - interval 2 days, max({event_time}) + interval 2 days] from staged
);

create or replace temp view nearby_events as
select *, hash({folded_key}, epoch_us({event_time}) % 900_000_000) as hash
from {table}
where {event_time} between getvariable('span')[1] and getvariable('span')[2];

create or replace temp view staged_events as
select *, hash({folded_key}, epoch_us({event_time}) % 900_000_000) as hash from staged;

select (select count(*) from staged) + (select count(*) from nearby_events);
