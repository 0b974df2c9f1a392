select count(*) from {table} where {person} in (from selected_ids);
