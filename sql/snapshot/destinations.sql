-- One row a destination, in the order of the codes in spellings.sql.
select any_value(name) as destination from destination_codes group by code order by code;
