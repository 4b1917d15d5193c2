"""The tables, as the steps that make them. A released step never changes: add another.

Whatever comes from a repository is bytea, as text can hold neither NUL nor a path that is not UTF-8. Each table that
grows with a repository is keyed by it, so that it can be partitioned. There are no foreign keys, which would cost a
lookup for each row of a COPY; whoever changes a repository's rows first locks its row in `repositories`.
"""

PATH_PREFIX_BYTES = 2000  # how much of a path is indexed; a B-tree entry holds about 2,700
KEYED_TABLES = ("files", "contents", "chunks", "generations")

MIGRATIONS = (
    """
    CREATE EXTENSION IF NOT EXISTS vector SCHEMA public;
    CREATE SCHEMA IF NOT EXISTS freshdex;
    CREATE TABLE format (version int NOT NULL);
    INSERT INTO format VALUES (0);

    CREATE TABLE repositories (
        id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        key text NOT NULL UNIQUE,
        format int NOT NULL,
        generation bigint NOT NULL DEFAULT 0,
        last_chunk bigint NOT NULL DEFAULT 0,
        last_file bigint NOT NULL DEFAULT 0,
        files int NOT NULL DEFAULT 0,
        skipped int NOT NULL DEFAULT 0,
        chunks int NOT NULL DEFAULT 0,
        progress float8 NOT NULL DEFAULT 0,
        indexed_at float8,
        folder bytea,  -- a folder on one machine, or else a registered git URL, with all that follows
        name text NOT NULL DEFAULT '',
        url text NOT NULL DEFAULT '',
        branch text NOT NULL DEFAULT '',
        commit text NOT NULL DEFAULT '',
        applying text NOT NULL DEFAULT '',
        clone text NOT NULL DEFAULT '',
        recipe text NOT NULL DEFAULT '',
        allow_remote bool NOT NULL DEFAULT true,
        asked bigint NOT NULL DEFAULT 0,
        forced bigint NOT NULL DEFAULT 0,
        served bigint NOT NULL DEFAULT 0,
        fetched_at timestamptz NOT NULL DEFAULT 'epoch',
        notes text[] NOT NULL DEFAULT '{}',
        error text NOT NULL DEFAULT '',
        model_error text NOT NULL DEFAULT ''
    );

    CREATE TABLE files (
        repo int, id bigint, first_chunk bigint NOT NULL, size bigint NOT NULL, lines int NOT NULL, chunks int NOT NULL,
        path bytea NOT NULL, stamp text NOT NULL, digest bytea NOT NULL, language text NOT NULL, kind text NOT NULL,
        skipped bytea NOT NULL, summary bytea NOT NULL, guess text NOT NULL,
        PRIMARY KEY (repo, id)
    );
    CREATE INDEX files_by_path ON files (repo, substr(path, 1, 2000));
    CREATE TABLE contents (
        repo int, file bigint, text bytea NOT NULL, symbols bytea NOT NULL, imports bytea NOT NULL,
        marks bytea NOT NULL,
        PRIMARY KEY (repo, file)
    );
    CREATE TABLE chunks (
        repo int, urgency int NOT NULL, id bigint, file bigint NOT NULL,
        start_line int NOT NULL, end_line int NOT NULL, start_byte int NOT NULL, end_byte int NOT NULL,
        card_key bytea NOT NULL, text_key bytea NOT NULL,
        symbol bytea NOT NULL, types bytea NOT NULL, names bytea NOT NULL, terms bytea NOT NULL, card bytea NOT NULL,
        PRIMARY KEY (repo, id)
    );
    CREATE INDEX chunks_by_card ON chunks (card_key);
    CREATE INDEX chunks_by_text ON chunks (text_key);
    CREATE TABLE generations (repo int, generation bigint, removed bigint[] NOT NULL, PRIMARY KEY (repo, generation));

    CREATE TABLE models (
        id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name bytea NOT NULL UNIQUE,
        dimensions int NOT NULL DEFAULT 0, saved bigint NOT NULL DEFAULT 0
    );
    CREATE TABLE vectors (
        model int, unused_since date, key bytea,
        vector halfvec,  -- NULL for an input that the model refused
        PRIMARY KEY (key, model)
    );
    ALTER TABLE vectors ALTER vector SET STORAGE MAIN;
    CREATE UNLOGGED TABLE claims (key bytea, model bytea, holder int NOT NULL, PRIMARY KEY (key, model));
    CREATE TABLE summaries (
        key bytea, model bytea, unused_since date, summary bytea NOT NULL, PRIMARY KEY (key, model)
    );

    DO $$ BEGIN
        ALTER TABLE contents ALTER text SET COMPRESSION lz4, ALTER symbols SET COMPRESSION lz4;
    EXCEPTION WHEN feature_not_supported THEN NULL;
    END $$
    """,
    # Index format 2. The records of format 1 are converted in place, so that they answer queries all along. Their
    # extractor version is 0, and the recipe is cleared, so the next reconcile parses every file again.
    # Every transaction reads `format` first. So locking it waits for those of running nodes, and cannot deadlock.
    r"""
    LOCK format;
    ALTER TABLE files ADD parse_status text NOT NULL DEFAULT '', ADD extractor_version bigint NOT NULL DEFAULT 0,
        ADD role text NOT NULL DEFAULT '';
    UPDATE files SET role = kind;
    ALTER TABLE chunks ADD functions bytea NOT NULL DEFAULT '';

    ALTER TABLE contents RENAME symbols TO facts;
    UPDATE contents SET facts = (
        SELECT convert_to(
            format(E'{"imports": %s, "symbols": %s, "marks": %s}\n', length(imports), length(symbols), length(marks)),
            'UTF8'
        ) || imports || symbols || marks
        FROM (
            SELECT
                CASE WHEN imports = '[]' THEN '' ELSE '[["module","line"],' || substr(imports, 2) END AS imports,
                CASE WHEN facts = '[]' THEN '' ELSE
                    '[["name","scope","kind","start_line","end_line","signature","docstring"],' || substr(facts, 2)
                END AS symbols
        ) AS tables
    );
    ALTER TABLE contents DROP imports, DROP marks;

    UPDATE repositories SET format = 2, recipe = '' WHERE format = 1
    """,
)
