-- One row: the catalogue's packages, and those with no available_to. It needs packages_as_of.
select count(*) filter (available_to is null) as missing_count, count(*) as package_count
from packages_as_of;
