"""Uses the gateway through psycopg 3. Run by TestPsycopg."""

import os
from datetime import UTC, date, datetime
from decimal import Decimal

import psycopg
from psycopg.rows import TupleRow

ORDERS, CUSTOMERS = os.environ["ORDERS"], os.environ["CUSTOMERS"]
Connection = psycopg.Connection[TupleRow]


def values(db: Connection) -> None:
    placed = datetime(2026, 3, 2, 10, tzinfo=UTC)
    total = Decimal("1234567890123456.72")
    want = (2, total, 2.5, True, placed, date(2026, 4, 2), "café 2", [2])
    sql = (
        f"SELECT id, total, weight, paid, placed, due, note, items FROM {ORDERS}"
        " WHERE id = %s AND placed = %s AND total = %s AND note = %s"
    )
    for binary in (False, True):
        for prepare in (False, True):
            args = (2, placed, total, "café 2")
            got = db.execute(sql, args, binary=binary, prepare=prepare).fetchall()
            assert got == [want], got

    got = db.execute(
        f"SELECT id FROM {ORDERS} WHERE id = ANY(%s) ORDER BY id", ([2, 4],)
    ).fetchall()
    assert got == [(2,), (4,)], got


def errors(db: Connection) -> None:
    with db.transaction():
        try:
            with db.transaction():
                db.execute(f"SELECT totl FROM {ORDERS}")
        except psycopg.errors.UndefinedColumn as error:
            assert "total" in str(error.diag.message_hint), error
        else:
            raise AssertionError("an unknown column was accepted")
        assert db.execute("SELECT 1").fetchone() == (1,)


def inserts(db: Connection) -> None:
    insert = f"INSERT INTO {CUSTOMERS} (id, name) VALUES (%s, %s)"
    db.cursor().executemany(insert, [(3, "kept"), (4, "kept")])
    with db.transaction(force_rollback=True):
        db.execute(insert, (5, "rolled back"))
    try:
        db.cursor().executemany(insert, [(6, "undone"), ("seven", "no number")])
    except psycopg.errors.DataError:
        pass
    else:
        raise AssertionError("text was accepted for a number")
    got = db.execute(f"SELECT id FROM {CUSTOMERS} WHERE id > 2").fetchall()
    assert got == [(3,), (4,)], got


def server_cursor(db: Connection) -> None:
    db.execute(f"SET ConsumerGroupId = '{os.environ['GROUP']}'")
    with db.transaction(), db.cursor("orders") as cursor:
        cursor.execute(f"SELECT id FROM {ORDERS} WHERE weight > %s", (0,))
        assert cursor.fetchmany(2) == [(1,), (2,)]
        assert db.execute("CALL CommitOffset()").fetchall() == [(ORDERS, 0, 2)]
        assert cursor.fetchall() == [(3,), (4,), (5,)]


if __name__ == "__main__":
    with psycopg.connect(autocommit=True) as connection:
        for check in (values, errors, inserts, server_cursor):
            check(connection)
    print("all passed")
