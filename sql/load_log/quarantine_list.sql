-- One row a bad row, with how many there are before the limit, and how many that are not current.
with chosen as (
    from quarantined_rows where $name is null or feed = $name or contains(file, $name)
)

select
    (select count(*) from chosen where is_current or $with_earlier),
    (select count(*) from chosen where not is_current),
    (
        select list(shown order by file, load_id, place, line)
        from (
            from chosen where is_current or $with_earlier
            order by file, load_id, place, line
            limit $max_rows
        ) as shown
    );
