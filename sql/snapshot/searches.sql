-- One row a search of spellings.sql, in no order. Week 0 is the seven days before the as-of date.
-- A user is known by a 64-bit hash, which costs a fraction of sorting the ids. Of 20 million users,
-- two share one in about one warehouse in 100,000, and then count as one.
select
    market_codes.code as market,
    hash(user_id) as "user",
    (days_before // 7)::smallint as week,
    destination_codes.code as destination
from recent_searches
join market_codes on market_codes.spelling is not distinct from recent_searches.market
join destination_codes on destination_codes.spelling = recent_searches.destination;
