-- One row each time that `prune` deleted the searches before a later day.
create table search_expiries (cutoff date not null);
