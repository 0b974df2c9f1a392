-- One row a stored or received row of the selected people: its table, and the row as JSON.
select '{table}', to_json(stored)
from (select {table}.*, file from {table} join loads using (load_id)) as stored
where {person} in (from selected_ids)
union all
select 'received_{table}', to_json(received)
from (select received_{table}.*, file from received_{table} join loads using (load_id)) as received
where {person} in (from selected_ids)
order by all;
