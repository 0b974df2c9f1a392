select person from (select distinct unnest($ids::json::text[]) as person) where is_erased(person);
