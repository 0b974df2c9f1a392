select count(*) from selected_searches where day >= $first_day and day < $end_day;
