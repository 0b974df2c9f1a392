-- One row a package that is booked, on sale, or was within the two years that the blend replays.
-- Others are left out, so that a package launched later cannot shift the codes of an earlier week.
create or replace temp table snapshot_packages as
with booked as (
    select package_id, median(price) as median_price from bookings_as_of group by package_id
)

select
    (row_number() over (order by package_id) - 1)::integer as package,
    package_id,
    name,
    coalesce(price, median_price) as price,
    price as catalogue_price,
    product_id,
    (dense_rank() over (order by coalesce(product_id, package_id), product_id is null) - 1)::integer
        as product,
    coalesce(on_sale, false) as on_sale,
    on_sale is not null as in_catalogue,
    available_from::timestamp as available_from,
    case when not on_sale then available_to::timestamp end as available_to
from packages_as_of
full join booked using (package_id)
where on_sale
    or booked.package_id is not null
    or available_to between $as_of::date - 728 and $as_of::date - 1;

select
    package_id, name, price, product_id, product, on_sale, in_catalogue,
    catalogue_price, available_from, available_to
from snapshot_packages
order by package;
