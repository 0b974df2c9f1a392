-- One row a market, in the order of the codes in spellings.sql.
select any_value(name) as market from market_codes group by code order by code;
