-- One row a landscape in a package.
select package, landscape
from itineraries_as_of
join snapshot_packages using (package_id)
join snapshot_landscapes using (landscape_id)
order by package, landscape;
