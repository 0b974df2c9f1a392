-- One row a landscape of the snapshot's packages. Those with no known area share one.
create or replace temp table snapshot_landscapes as
select (row_number() over (order by landscape_id) - 1)::integer as landscape, landscape_id, name, area
from (
    select distinct landscape_id
    from itineraries_as_of
    semi join snapshot_packages using (package_id)
)
left join landscapes_as_of using (landscape_id);

select landscape_id, name, area from snapshot_landscapes order by landscape;
