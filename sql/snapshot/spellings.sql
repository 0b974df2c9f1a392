-- One row a spelling of a market or destination in the weeks before the as-of date, with its code.
-- Letter case is folded, and the commonest spelling is the name. Returns the number of searches.
set variable as_of = $as_of::date;
set variable days = (7 * $weeks)::integer;
set variable ignore_users = $ignore_users::text[];
set variable no_market = $no_market;

create or replace temp view recent_searches as
select
    user_id, destination, market,
    getvariable('as_of') - search_clock(searched_at, searched_at_basis)::date - 1 as days_before
from searches
where searched_at >= getvariable('as_of') - getvariable('days') - 2
    and searched_at < getvariable('as_of') + 2
    and days_before between 0 and getvariable('days') - 1
    and (
        len(getvariable('ignore_users')) = 0
        or user_id not in (select unnest(getvariable('ignore_users')))
    );

create or replace temp table spelt as
select market, destination, count(*) as uses from recent_searches group by all;

create or replace temp macro coded(spellings) as table
select
    spelling,
    (dense_rank() over (order by lower(written)) - 1)::integer as code,
    first_value(written) over (partition by lower(written) order by uses desc, written) as name
from (select *, coalesce(spelling, getvariable('no_market')) as written from query_table(spellings));

create or replace temp view market_spellings as
select market as spelling, sum(uses) as uses from spelt group by all;

create or replace temp view destination_spellings as
select destination as spelling, sum(uses) as uses from spelt group by all;

create or replace temp table market_codes as from coded('market_spellings');
create or replace temp table destination_codes as from coded('destination_spellings');

select coalesce(sum(uses), 0) from spelt;
