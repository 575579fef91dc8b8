-- Writes relations.txt. Run it on PostgreSQL 15 with: psql -At -f relations.sql
-- A line is a relation's name, OID and kind, then its columns, with ! for NOT NULL.
-- A type that we lack becomes the nearest that we have.
SELECT format('%s.%s %s %s %s', nspname, relname, c.oid, relkind, string_agg(
    attname || ':' || CASE
        WHEN base.typname IN ('xid', 'regtype', 'regclass') THEN 'oid'
        WHEN base.typname = 'int2vector' THEN '_int2'
        WHEN base.typname = 'oidvector' THEN '_oid'
        WHEN ltrim(base.typname, '_') IN ('bool', 'bytea', 'char', 'name', 'int2', 'int4', 'int8', 'oid', 'regproc',
            'float4', 'float8', 'numeric', 'varchar', 'timestamptz', 'interval') THEN base.typname
        WHEN base.typcategory = 'A' OR base.typname = 'anyarray' THEN '_text'
        ELSE 'text'
    END || CASE WHEN attnotnull THEN '!' ELSE '' END, ' ' ORDER BY attnum))
FROM pg_class c
JOIN pg_namespace n ON n.oid = relnamespace
JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
JOIN pg_type t ON t.oid = atttypid
JOIN pg_type base ON base.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
WHERE nspname IN ('pg_catalog', 'information_schema') AND relkind IN ('r', 'v')
    AND relname !~ '^(_pg_|sql_|pg_stat(io|_xact|_progress|_sys|_wal|_slru)|pg_(authid|shadow|.*file.*|config|.*memory.*|shmem.*)$)'
GROUP BY nspname, relname, c.oid
ORDER BY nspname, relname;
