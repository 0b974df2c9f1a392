-- Compares the delivery with the loads of the file that it succeeds. Returns how many of their live
-- travellers it repeats unchanged, how many it lacks, and whether those are the oldest by any measure.
with previous_rows as (
    select booking_key, tourist_id
    from received_rows
    where load_id in (select unnest($previous_load_ids::integer[]))
    union all
    select booking_key, tourist_id from current_rows where $is_previous_pruned
),

compared as (
    select
        *,
        (booking_key, fingerprint) in (select booking_key, fingerprint from delivered_rows) as is_repeated,
        (booking_key, fingerprint) in (
            select booking_key, fingerprint
            from absent_rows
            where booking_key not in (select unnest($restated_keys::text[]))
        ) as is_lacking,
        -- Where the dates tie, ids that count up tell the age.
        row(coalesce(booked_at, travel_date), len(booking_key), booking_key) as age
    from current_rows
    semi join previous_rows using (booking_key, tourist_id)
    where not cancelled
)

select
    count(*) filter (is_repeated),
    count(*) filter (is_lacking),
    list_bool_or([
        false,
        max(changed_at) filter (is_lacking) < min(changed_at) filter (is_repeated),
        max(booked_at) filter (is_lacking) < min(booked_at) filter (is_repeated),
        -- An export of upcoming trips drops departures. A single one may be the earliest by chance.
        max(travel_date) filter (is_lacking) < min(travel_date) filter (is_repeated)
            and (count(*) filter (is_lacking) > 1 or count(booked_at) + count(changed_at) = 0),
        max(first_load_id) filter (is_lacking) < min(first_load_id) filter (is_repeated),
        max(age) filter (is_lacking) < min(age) filter (is_repeated)
    ])
from compared;
