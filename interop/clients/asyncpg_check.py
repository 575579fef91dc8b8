"""Asks the gateway and PostgreSQL the same through asyncpg. Run by TestAsyncpg."""

import asyncio
import os
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import asyncpg

ORDERS, CUSTOMERS = os.environ["ORDERS"], os.environ["CUSTOMERS"]
EVENTS, GROUP = os.environ["EVENTS"], os.environ["GROUP"]


class Pair:
    """The gateway, and PostgreSQL with the same rows."""

    def __init__(self, ours: asyncpg.Connection, theirs: asyncpg.Connection) -> None:
        self.ours, self.theirs = ours, theirs

    async def same(self, sql: str, *args: object) -> list[tuple[Any, ...]]:
        got = [tuple(row) for row in await self.ours.fetch(sql, *args)]
        want = [tuple(row) for row in await self.theirs.fetch(sql, *args)]
        assert repr(got) == repr(want), (sql, got, want)
        return got


async def values(db: Pair) -> None:
    await db.same(
        f"SELECT id, total, weight, paid, placed, due, note, items FROM {ORDERS}"
    )
    await db.same(
        "SELECT count(*)::int, max(weight)::real, sum(total)::numeric(20,1),"
        " min(note)::varchar(3), max(placed)::timestamp, md5(max(note))::uuid,"
        f" array_agg(id::smallint ORDER BY id), array_agg(due ORDER BY id) FROM {ORDERS}"
    )


async def arrays(db: Pair) -> None:
    ids = f"SELECT id FROM {ORDERS} WHERE "
    assert await db.same(ids + "id = ANY($1)", [2, 4, None]) == [(2,), (4,)]
    assert await db.same(ids + "id = ANY($1::bigint[])", []) == []
    await db.same(ids + "id <> ALL($1::int[])", range(2, 5000))
    await db.same(ids + "note = ANY($1)", ["café 1", 'a "b", {c}'])
    await db.same(ids + "total = ANY($1)", [Decimal("1234567890123456.72")])
    await db.same(ids + "placed = ANY($1)", [datetime(2026, 3, 2, 10, tzinfo=UTC)])
    await db.same("SELECT unnest($1::text[])", ["a", None, "NULL", "", "\\"])
    await db.same(
        "SELECT * FROM unnest($1::uuid[], $2::date[], $3::bytea[], $4::jsonb[]) u(a, b, c, d)",
        [UUID(int=7)],
        [date(2026, 1, 1), None],
        [b"\x00\xff"],
        ['{"n": 9007199254740993}'],
    )


async def times(db: Pair) -> None:
    for id_, at in await db.same(f"SELECT id, at FROM {EVENTS}"):
        assert (id_,) in await db.same(f"SELECT id FROM {EVENTS} WHERE at = $1", at)
    [(last,)] = await db.same(f"SELECT max(at) FROM {EVENTS}")
    assert await db.same(f"SELECT id FROM {EVENTS} WHERE at > $1", last) == []
    await db.same(f"SELECT at, at::text, count(*) FROM {EVENTS} GROUP BY 1 ORDER BY 1")
    await db.same(f"SELECT count(*) FROM {EVENTS} a JOIN {EVENTS} b USING (at)")


async def settings(db: Pair) -> None:
    change, show = "SELECT set_config($1, $2, $3)", f"SELECT placed::text FROM {ORDERS}"
    await db.same(change, "TimeZone", "Asia/Tokyo", False)
    async with db.ours.transaction(), db.theirs.transaction():
        await db.same(change, "TimeZone", "Europe/Paris", True)
        assert (await db.same(show))[0] == ("2026-03-01 11:00:00+01",)
    assert (await db.same(show))[0] == ("2026-03-01 19:00:00+09",)


async def named_topics(db: Pair) -> None:
    select = "SELECT id::int, note::text FROM {} WHERE id > {}::int"
    got = await db.ours.fetch(select.format("topics($1)", "$2"), ORDERS, 3)
    assert got == await db.theirs.fetch(select.format(ORDERS, "$1"), 3), got
    count = "SELECT count(*) FROM topics($1::text[])"
    assert await db.ours.fetchval(count, [ORDERS, CUSTOMERS]) == 7
    try:
        await db.ours.fetch("SELECT * FROM topics($1)", ORDERS)
    except asyncpg.FeatureNotSupportedError as error:
        assert "cast" in error.hint, error
    else:
        raise AssertionError("rows came without a description")


async def copy_and_commit(db: Pair) -> None:
    await db.ours.execute("SELECT set_config('ConsumerGroupId', $1, false)", GROUP)
    async with db.ours.transaction():
        cursor = await db.ours.cursor(f"SELECT id + 10, note FROM {ORDERS}")
        rows = await cursor.fetch(2)
        insert = f"INSERT INTO {CUSTOMERS} (id, name) VALUES ($1, $2)"
        await db.ours.executemany(insert, rows)
        await db.ours.execute("CALL CommitOffset()")


async def main() -> None:
    ours = await asyncpg.connect()
    theirs = await asyncpg.connect(os.environ["POSTGRES"])
    for check in (values, arrays, times, settings, named_topics, copy_and_commit):
        await check(Pair(ours, theirs))
    await ours.close()
    await theirs.close()
    # A pool resets a connection with statements of its own.
    async with asyncpg.create_pool(min_size=1, max_size=1) as pool:
        for _ in range(2):
            assert await pool.fetchval(f"SELECT count(*) FROM {EVENTS}") == 3
    print("all passed")


if __name__ == "__main__":
    asyncio.run(main())
