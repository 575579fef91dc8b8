-- Writes static/, the rows that we take as they are from PostgreSQL.
-- Run it in this folder, on PostgreSQL 15, with: psql -q --csv -f static.sql

-- Gives the query for some rows of a table, with values as we hold them: a function
-- as its OID, and an array as JSON.
CREATE FUNCTION pg_temp.rows_of(source regclass, condition text, more text = '') RETURNS text LANGUAGE sql AS $$
    SELECT format('SELECT %s%s FROM %s WHERE %s ORDER BY 1', string_agg(format(CASE
        WHEN typname = 'regproc' THEN '%1$I::oid'
        WHEN typname = 'oidvector' THEN 'to_json(%1$I::oid[]::text[]) AS %1$I'
        WHEN typcategory = 'A' THEN 'to_json(%1$I::text[]) AS %1$I'
        ELSE '%1$I'
    END, attname), ', ' ORDER BY attnum), more, source, condition)
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = source AND attnum > 0
$$;

-- The built-in types, less the row types of tables and the arrays of those.
CREATE TEMP VIEW types AS SELECT * FROM pg_type t
WHERE typnamespace = 11 AND typrelid = 0 AND NOT EXISTS (SELECT FROM pg_type WHERE oid = t.typelem AND typrelid <> 0);

-- The functions that the other rows name.
CREATE TEMP VIEW functions AS
SELECT unnest(ARRAY[typinput, typoutput, typreceive, typsend, typmodin, typmodout, typanalyze, typsubscript]) FROM types
UNION SELECT unnest(ARRAY[rngcanonical, rngsubdiff]) FROM pg_range
UNION SELECT amhandler FROM pg_am WHERE amname = 'heap';

\o static/pg_type.csv
SELECT pg_temp.rows_of('pg_type', 'oid IN (SELECT oid FROM types)', ', format_type(oid, NULL)') \gexec
\o static/pg_proc.csv
SELECT pg_temp.rows_of('pg_proc', 'oid IN (TABLE functions)') \gexec
\o static/pg_range.csv
SELECT pg_temp.rows_of('pg_range', 'true') \gexec
\o static/pg_am.csv
SELECT pg_temp.rows_of('pg_am', 'amname = ''heap''') \gexec
\o static/pg_language.csv
SELECT pg_temp.rows_of('pg_language', 'lanname = ''internal''') \gexec
\o static/pg_collation.csv
SELECT pg_temp.rows_of('pg_collation', 'collname IN (''default'', ''C'', ''POSIX'')') \gexec
\o static/pg_tablespace.csv
SELECT pg_temp.rows_of('pg_tablespace', 'spcname = ''pg_default''') \gexec
