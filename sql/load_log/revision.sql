-- The last load that stored anything, and how often earlier loads were reverted or parsed again.
-- Equal values mean equal rows, erased people aside.
select
    coalesce(max(load_id) filter (refusal is null), 0),
    count(unloaded_at) + coalesce(sum(reread_count), 0)::bigint
from loads;
