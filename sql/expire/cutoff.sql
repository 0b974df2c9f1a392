-- The day before which searches were deleted. Null if there is none, or if some were loaded again.
select cutoff
from (select max(cutoff) as cutoff from search_expiries)
where not exists (from searches where search_clock(searched_at, searched_at_basis) < cutoff);
