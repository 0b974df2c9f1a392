select 'quarantine', to_json(quarantine)
from quarantine
where rowid in (select row_id from selected_quarantine where is_certain)
order by load_id, line;
