-- A file of changes leaves the columns that it lacks as they are stored.
update typed_rows
set {filled_values}
from (
    select {key} as stored_key, {table} as stored
    from {table}
    qualify row_number() over (partition by {key} order by load_id desc, {version_time} desc) = 1
)
where load_id = $load_id and {key} = stored_key;
