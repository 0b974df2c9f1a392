-- The day of the first booking, give or take its time zone.
select min(coalesce(booked_at::date, least(travel_date, from_load(loaded_at)::date)))
from bookings
join loads using (load_id)
where travel_date is not null;
