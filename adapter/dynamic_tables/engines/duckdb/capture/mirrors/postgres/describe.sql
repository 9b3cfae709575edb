-- One JSON object for each table that is asked for, or NULL. It takes no lock, and obeys the transaction's snapshot.
SELECT (
    WITH RECURSIVE tree(oid, attached) AS (
        SELECT root.oid, ''
        UNION ALL
        SELECT inhrelid, i.xmin::text FROM pg_inherits i JOIN tree ON inhparent = tree.oid
    ), used(oid) AS (
        SELECT atttypid FROM pg_attribute WHERE attrelid = root.oid AND attnum > 0
        UNION
        SELECT unnest(
            ARRAY[typbasetype, typelem]
            || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid)
            || ARRAY(SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid)
        )
        FROM used JOIN pg_type t USING (oid)
    )
    SELECT json_build_object(
        'oid', root.oid::bigint,
        'sql', format('%%I.%%I', nspname, root.relname),
        'schema', quote_ident(nspname),
        'user', quote_ident(current_user),
        'is_readable', has_table_privilege(root.oid, 'SELECT') AND has_schema_privilege(root.relnamespace, 'USAGE'),
        'owner', CASE WHEN NOT pg_has_role(root.relowner, 'USAGE') THEN root.relowner::regrole::text END,
        'has_row_security', row_security_active(root.oid),
        'version', current_setting('server_version_num')::integer,
        -- If any of this changes, rows may have changed with no word in the stream.
        'structure', json_build_object(
            'relations', (
                SELECT json_agg(json_build_object(
                    'oid', c.oid::bigint, 'name', c.oid::regclass::text, 'kind', relkind, 'file', relfilenode,
                    'is_logged', relpersistence = 'p', 'attached', attached, 'identity', relreplident,
                    'sent', ARRAY(
                        SELECT attname FROM pg_attribute
                        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
                        ORDER BY attnum
                    ),
                    'key', ARRAY(
                        SELECT attname FROM pg_attribute
                        WHERE attrelid = c.oid AND attnum = ANY ((indkey::smallint[])[0:indnkeyatts - 1])
                        ORDER BY attname
                    ),
                    -- A key that was made again may have had duplicates meanwhile. REINDEX keeps a constraint's id.
                    'key_id', coalesce(k.oid, indexrelid)
                ) ORDER BY c.oid <> root.oid, c.oid)
                FROM tree JOIN pg_class c USING (oid)
                LEFT JOIN pg_index ON indrelid = c.oid AND indisvalid AND indimmediate
                    AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END
                LEFT JOIN pg_constraint k ON conrelid = c.oid AND conindid = indexrelid AND contype IN ('p', 'u')
            ),
            'columns', (
                SELECT json_agg(json_build_object(
                    'name', attname, 'type', atttypid, 'modifier', atttypmod, 'dimensions', attndims,
                    'is_dropped', attisdropped, 'is_generated', attgenerated <> ''
                ) ORDER BY attnum)
                FROM pg_attribute WHERE attrelid = root.oid AND attnum > 0
            ),
            'types', (
                SELECT json_object_agg(t.oid, json_build_object(
                    'name', CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname END,
                    'base', CASE WHEN typtype = 'd' THEN typbasetype END,
                    'modifier', typtypmod,
                    'element', CASE WHEN typinput = 'array_in'::regproc AND typdelim = ',' THEN typelem END,
                    'labels', ARRAY(SELECT e.xmin::text FROM pg_enum e WHERE enumtypid = t.oid ORDER BY e.oid),
                    'fields', ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid ORDER BY attnum),
                    'locale', CASE WHEN typname = 'money' THEN current_setting('lc_monetary') END
                ) ORDER BY t.oid)
                FROM used JOIN pg_type t USING (oid)
            ),
            'published', (
                SELECT json_build_array(p.xmin::text, r.oid)
                FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
                WHERE pubname = %(publication)s AND prrelid = root.oid
            )
        )
    )
    WHERE root.oid IS NOT NULL
)
FROM unnest(%(schemas)s::text[], %(names)s::text[]) WITH ORDINALITY AS asked(schema, name, place)
LEFT JOIN LATERAL (
    SELECT c.oid, relname, relowner, relnamespace, nspname
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname IN (asked.schema::name, lower(asked.schema)::name)
        AND relname IN (asked.name::name, lower(asked.name)::name)
    ORDER BY nspname <> asked.schema, relname <> asked.name
    LIMIT 1
) AS root ON true
ORDER BY place
