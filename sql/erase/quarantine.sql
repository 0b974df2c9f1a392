delete from quarantine where rowid in (select row_id from selected_quarantine where is_certain);
