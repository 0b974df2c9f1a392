-- One row a reason for which rows of a file are in quarantine, latest loads first.
select concat_ws(', ', file, nullif(place, '')), reason, count(*) as rows, min(line, 5) as lines
from quarantined_rows
where is_current
group by file, place, reason
order by max(load_id) desc, rows desc, reason, place;
