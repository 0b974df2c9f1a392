-- One row a bad row. It is current unless its file was since loaded without it.
create or replace temp view quarantined_rows as
with last_loads as (
    select
        file, feed as file_feed, max(load_id) as load_id,
        arg_max(rows_quarantined, load_id) as rows_quarantined
    from loads
    where refusal is null and unloaded_at is null and carried_by is null
    group by file, feed
),

first_loads as (
    select loads.load_id, loads.feed, parent.feed as file_feed
    from loads
    join loads as parent on parent.load_id = coalesce(loads.carried_by, loads.load_id)
)

select
    quarantine.load_id, feed, file, place, line, reason, written,
    coalesce(last_load_id >= last_loads.load_id, last_loads.rows_quarantined > 0) as is_current
from quarantine
join first_loads using (load_id)
join last_loads using (file, file_feed);
