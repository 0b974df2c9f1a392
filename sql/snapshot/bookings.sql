-- One row a trip, each tourist's in the order of booking. Trips of one day are shuffled by a
-- hash: in the order of their ids they would show price transitions that never happened.
select
    tourist,
    package,
    travel_date::timestamp as travel_date,
    coalesce(booked_at::date, travel_date)::timestamp as booked_on,
    (travel_date - booked_at::date)::double as lead_days,
    coalesce(trips.price, catalogue_price) as price
from bookings_as_of as trips
join snapshot_tourists using (tourist_id)
join snapshot_packages using (package_id)
order by
    tourist, coalesce(booked_at, travel_date::timestamptz), travel_date,
    hash(tourist_id, package_id), package, trips.price;
