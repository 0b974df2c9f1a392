-- Keeps the selected people's searches. Returns the destinations that nobody else searched.
create or replace temp table selected_searches as
select lower(destination) as destination, search_clock(searched_at, searched_at_basis)::date as day
from searches
where user_id in (from selected_ids);

select destination from selected_searches
except
select lower(destination)
from searches
where lower(destination) in (select destination from selected_searches)
    and user_id not in (from selected_ids);
