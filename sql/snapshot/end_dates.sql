-- One row an available_to before the as-of date that any version of a package had, with the first
-- load that stated it.
select package_id, available_to::timestamp as available_to, min(load_id) as load_id
from packages
where available_to < $as_of::date
group by all;
