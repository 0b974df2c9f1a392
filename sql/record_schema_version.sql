create table if not exists schema_versions (
    version integer primary key,
    applied_at timestamptz not null
);

insert into schema_versions values ($version, now());
