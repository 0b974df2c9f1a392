-- One row a landscape in a package, as known when the as-of date began.
create or replace temp table itineraries_as_of as
with known as (
    select package_id, landscape_id, load_id
    from itineraries
    join loads using (load_id)
    qualify load_id = min(load_id) over (partition by package_id)
        or from_load(loaded_at) < $as_of::date
)

select package_id, landscape_id
from known
where package_id not in (select key from unlisted_keys('itineraries', $as_of::date))
qualify load_id = max(load_id) over (partition by package_id);
