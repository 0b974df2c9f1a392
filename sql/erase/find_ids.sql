-- One row a selected id that the feed or the quarantine has.
from selected_ids where id in (select {person} from {table})
union
from selected_ids where id in (select {person} from received_{table})
union
select person from selected_quarantine where is_certain;
