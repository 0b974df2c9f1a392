-- Deletes what count.sql has counted.
insert into search_expiries
select $cutoff where not exists (from search_expiries where cutoff >= $cutoff);

delete from quarantine where rowid in (from expired_quarantine);
delete from received_searches where search_clock(searched_at, searched_at_basis) < $cutoff::date;
delete from searches where search_clock(searched_at, searched_at_basis) < $cutoff::date;
