select count(*) from (select row_id from selected_quarantine group by row_id having not bool_or(is_certain));
