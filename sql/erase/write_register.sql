delete from forgotten;
insert into forgotten select entry[1], entry[2] from unnest($entries::json::text[][]) as entries(entry);
