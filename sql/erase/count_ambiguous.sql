-- Other people's rows with a selected id in $column, as from a file whose columns were swapped.
-- Numbers are left out, since bookings and packages are numbered too.
set variable column_name = $column;

select count(*)
from (select {person} as person, columns(lambda name: name = getvariable('column_name')) as cell from {table})
where cell in (from selected_ids where not is_number(id)) and person not in (from selected_ids);
