-- One row a landscape, as known when the as-of date began.
create or replace temp table landscapes_as_of as
with known as (
    select landscape_id, area, name, load_id
    from landscapes
    join loads using (load_id)
    qualify load_id = min(load_id) over (partition by landscape_id)
        or from_load(loaded_at) < $as_of::date
)

select landscape_id, area, name
from known
where landscape_id not in (select key from unlisted_keys('landscapes', $as_of::date))
qualify load_id = max(load_id) over (partition by landscape_id);
