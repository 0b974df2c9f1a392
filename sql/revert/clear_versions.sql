-- Deletes what the feed's loads stored from $first_load_id on, so that they can be replayed.
delete from {table} where load_id >= $first_load_id;
delete from listings where feed = '{table}' and load_id >= $first_load_id;
