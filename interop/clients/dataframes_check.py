"""Reads and writes through COPY with ADBC, polars and psycopg, on the gateway and on PostgreSQL.

Both have the table $TABLE with the same rows, and must give the same frames.
"""

import datetime
import decimal
import os

import adbc_driver_postgresql.dbapi as adbc
import polars as pl
import psycopg
import pyarrow as pa

GATEWAY, POSTGRES = os.environ["GATEWAY_URL"], os.environ["POSTGRES_URL"]
TABLE, COLUMNS = os.environ["TABLE"], os.environ["COLUMNS"]
ORDINARY = "id < 100"  # the other rows have values that Arrow or Python cannot hold


def same(ours: pa.Table, theirs: pa.Table) -> None:
    assert ours.schema.types == theirs.schema.types, (ours.schema, theirs.schema)
    # By repr, since NaN differs from itself and 0.0 does not from -0.0.
    assert repr(ours.to_pylist()) == repr(theirs.to_pylist()), (ours, theirs)


def read_by_adbc(url: str, query: str) -> pa.Table:
    with adbc.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetch_arrow_table()


def check_reading() -> None:
    query = f"SELECT {COLUMNS} FROM {TABLE} WHERE {ORDINARY} ORDER BY id"
    for q in (query, query.replace(ORDINARY, "id < 0"), f"SELECT count(*) AS n, max(at) AS at FROM {TABLE} WHERE {ORDINARY};"):
        same(read_by_adbc(GATEWAY, q), read_by_adbc(POSTGRES, q))
    ours, theirs = (pl.read_database_uri(query, url, engine="connectorx") for url in (GATEWAY, POSTGRES))
    assert ours.height > 0
    same(ours.to_arrow(), theirs.to_arrow())
    for protocol in ("binary", "csv"):
        ours, theirs = (
            pl.read_database_uri(f"SELECT id, note FROM {TABLE}", url, partition_on="id", partition_num=2, protocol=protocol).sort("id")
            for url in (GATEWAY, POSTGRES)
        )
        same(ours.to_arrow(), theirs.to_arrow())


def check_ingest() -> None:
    at = datetime.datetime(2026, 3, 1, 10, 0, 0, 123456)
    frame = pa.table(
        {
            "id": pa.array([1, 2, 3], pa.int64()),
            "small": pa.array([-7, None, 32767], pa.int16()),
            "medium": pa.array([-70000, None, 1], pa.int32()),
            "single": pa.array([0.5, None, -2.25], pa.float32()),
            "ratio": [0.1, None, 1e300],
            "total": pa.array([decimal.Decimal("12345678901234567.10"), None, decimal.Decimal("-0.01")], pa.decimal128(20, 2)),
            "paid": [True, None, False],
            "note": ['a\t"b",\\\n', None, ""],
            "data": [b"\x00\xff", None, b""],
            "day": [at.date(), None, datetime.date(1, 1, 1)],
            "wall": [at, None, datetime.datetime(1969, 12, 31, 23, 59, 59, 999999)],
            "at": pa.array([at, None, at], pa.timestamp("us", "UTC")),
        }
    )
    table = "ingested_" + TABLE
    for url in (GATEWAY, POSTGRES):
        with adbc.connect(url) as connection, connection.cursor() as cursor:
            assert cursor.adbc_ingest(table, frame, mode="create") == 3
            connection.commit()
            cursor.adbc_ingest(table, frame, mode="append")
            connection.rollback()
        pl.DataFrame({"id": [4], "note": ["from polars"]}).write_database(table, url, engine="adbc", if_table_exists="append")
    widened = {"small": "small::bigint", "medium": "medium::bigint", "single": "single::float8"}
    query = f"SELECT {', '.join(widened.get(name, name) for name in frame.column_names)} FROM {table} ORDER BY id"
    ours = read_by_adbc(GATEWAY, query)
    assert ours.num_rows == 4
    same(ours, read_by_adbc(POSTGRES, query))


def check_psycopg() -> None:
    rows = [(200, "a\tb\\"), (201, None)]
    for options in ("", "(FORMAT binary)"):
        with psycopg.connect(GATEWAY) as connection, connection.cursor() as cursor:
            with cursor.copy(f"COPY {TABLE} (id, note) FROM STDIN {options}") as copy:
                copy.set_types(["int8", "text"])
                for row in rows:
                    copy.write_row(row)
            connection.commit()
            with cursor.copy(f"COPY (SELECT id, note FROM {TABLE} WHERE id >= %s) TO STDOUT {options}", [200]) as copy:
                copy.set_types(["int8", "text"])
                assert list(copy.rows()) == rows * (2 if options else 1)


check_reading()
check_ingest()
check_psycopg()
print("all passed")
