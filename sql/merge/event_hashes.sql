-- One row an event whose hash is in the given partition.
from (select hash from staged_events union all select hash from nearby_events)
where $partition_count = 1 or hash % $partition_count = $partition;
