select count(distinct row_id) from selected_quarantine where is_certain;
