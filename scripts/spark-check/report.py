"""Reads a topic with Spark through two gateways, and writes a table. Run by scripts/spark."""

import os
import secrets
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psycopg
from py4j.protocol import Py4JJavaError
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

PARTITIONS = 8
COLUMNS = ["id", "customer", "total", "at", "note"]
DEFINITION = (
    "id bigint, customer bigint, total numeric(12,2), at timestamptz, note text"
)
LOGIN = {"user": "spark", "password": os.environ["GATEWAY_PASSWORD"]}
DRIVER = {"driver": "org.postgresql.Driver", "fetchsize": "10000"}


def connect(gateway: str) -> psycopg.Connection[Any]:
    url = f"postgres://{gateway}/kafka"
    return psycopg.connect(
        url, user=LOGIN["user"], password=LOGIN["password"], autocommit=True
    )


def ask(gateway: str, sql: str) -> list[tuple[Any, ...]]:
    with connect(gateway) as db:
        cursor = db.execute(sql)
        return cursor.fetchall() if cursor.description else []


@dataclass
class Setup:
    """A topic, and a table of PostgreSQL with its name and its rows."""

    spark: SparkSession
    gateways: list[str]
    postgres: str
    topic: str
    rows: int

    def url(self, gateways: list[str]) -> str:
        return f"jdbc:postgresql://{','.join(gateways)}/kafka?loadBalanceHosts=true"

    def read(self, gateways: list[str], table: str = "", **how: Any) -> DataFrame:
        return self.spark.read.jdbc(
            self.url(gateways), table or self.topic, properties=LOGIN | DRIVER, **how
        )

    def by_column(self) -> DataFrame:
        return self.read(
            self.gateways,
            column="_partition",
            lowerBound=0,
            upperBound=PARTITIONS,
            numPartitions=PARTITIONS,
        )

    def up_to_now(self) -> DataFrame:
        """Gives the same rows whenever its tasks run."""
        predicates = []
        for partition in range(PARTITIONS):
            tail = f"SELECT _offset FROM {self.topic} WHERE _partition = {partition}"
            for (last,) in ask(self.gateways[0], tail + " ORDER BY 1 DESC LIMIT 1"):
                predicates.append(f"_partition = {partition} AND _offset <= {last}")
        return self.read(self.gateways, predicates=predicates)

    def from_postgres(self) -> DataFrame:
        server = urlsplit(self.postgres)
        url = f"jdbc:postgresql://{server.hostname}:{server.port}{server.path}"
        login = {"user": server.username or "", "password": server.password or ""}
        return self.spark.read.jdbc(url, self.topic, properties=login | DRIVER)


def load(s: Setup) -> None:
    """Gives the times in Kafka three more digits than PostgreSQL can hold."""
    ask(
        s.gateways[0],
        f"CREATE TABLE {s.topic} ({DEFINITION}) WITH (Partitions = {PARTITIONS})",
    )
    with psycopg.connect(s.postgres) as theirs, connect(s.gateways[0]) as ours:
        theirs.execute(f"CREATE TABLE {s.topic} ({DEFINITION})")
        theirs.execute(
            f"INSERT INTO {s.topic} SELECT n, n % 1000, n % 99991 / 100.0,"
            " timestamptz '2026-03-01Z' + n * interval '1.000003 s', nullif('café ' || n % 7, 'café 0')"
            f" FROM generate_series(1, {s.rows}) n"
        )
        nanos = """to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US') || 100 + id % 900 || 'Z'"""
        source = f"COPY (SELECT id, customer, total, {nanos}, note, id % {PARTITIONS} FROM {s.topic}) TO STDOUT"
        target = f"COPY {s.topic} ({', '.join(COLUMNS)}, _partition) FROM STDIN"
        with theirs.cursor().copy(source) as out, ours.cursor().copy(target) as into:
            into.write(b"".join(bytes(line) for line in out))
    first = f"SELECT _json ->> 'at' FROM {s.topic} WHERE id = 1"
    assert ask(s.gateways[1], first) == [("2026-03-01T00:00:01.000003101Z",)]


def assert_same(got: DataFrame, want: DataFrame) -> None:
    got = got.select(want.columns)
    assert got.dtypes == want.dtypes, (got.dtypes, want.dtypes)
    signed = got.withColumn("side", f.lit(1)).union(want.withColumn("side", f.lit(-1)))
    sums = signed.groupBy(want.columns).agg(f.sum("side").alias("excess"))
    differing = sums.where("excess <> 0").take(5)
    assert not differing, differing


def fetched(s: Setup, since: float) -> list[list[int]]:
    """Gives, for each gateway, the messages that each of its reads has fetched."""
    sql = f"SELECT Messages FROM sys_queries WHERE Started >= to_timestamp({since}) AND Messages > 0"
    return [[n for (n,) in ask(gateway, sql)] for gateway in s.gateways]


def seconds(frame: DataFrame) -> float:
    began = time.perf_counter()
    frame.select(COLUMNS).write.format("noop").mode("overwrite").save()
    return time.perf_counter() - began


def check_values(s: Setup) -> None:
    assert_same(s.by_column(), s.from_postgres())
    [(last,)] = s.by_column().agg(f.max("at")).collect()
    assert s.by_column().where(f.col("at") == last).count() == 1
    assert s.by_column().where(f.col("at") > last).count() == 0
    print(f"{s.rows} rows equal PostgreSQL's, and the last time finds its own row")


def measure(s: Setup) -> None:
    rounds = 3
    one = min(seconds(s.read(s.gateways[:1])) for _ in range(rounds))
    sizes = [
        len(range(p or PARTITIONS, s.rows + 1, PARTITIONS)) for p in range(PARTITIONS)
    ]
    times, tasks = [], [0, 0]
    for _ in range(rounds):
        since = time.time()
        times.append(seconds(s.by_column()))
        first, second = fetched(s, since)
        assert sorted(first + second) == sorted(sizes), (first, second)
        tasks = [tasks[0] + len(first), tasks[1] + len(second)]
    assert min(tasks) > 0, tasks
    print(f"each partition was fetched once a read; the gateways ran {tasks} tasks")
    cores = s.spark.sparkContext.defaultParallelism
    print(f"best of {rounds}, with {cores} cores for Spark, the gateways and Kafka:")
    for how, took in (
        ("one task, one gateway", one),
        (f"{PARTITIONS} tasks, two gateways", min(times)),
    ):
        print(f"  {how}: {took:.2f} s, {s.rows / took:,.0f} rows/s")


def by_day(frame: DataFrame) -> DataFrame:
    return frame.groupBy(f.to_date("at").alias("day"), "customer").agg(
        f.count("*").alias("orders"),
        f.sum("total").alias("total"),
        f.max("at").alias("last"),
    )


def check_growth(s: Setup) -> DataFrame:
    """Has a task add rows to every partition and fail, so that Spark runs it again."""
    gateway, retried = s.gateways[0], Path("retried").absolute()
    grow = f"INSERT INTO {s.topic} (id, _partition) SELECT -1, p FROM generate_series(0, {PARTITIONS - 1}) p"

    def fail_once(rows: Iterator[Any]) -> Iterator[Any]:
        task = TaskContext.get()
        if task and task.partitionId() == 0:
            if task.attemptNumber() == 0:
                ask(gateway, grow)
                raise RuntimeError("this task fails once, on purpose")
            retried.touch()
        return rows

    def count_with_retry(frame: DataFrame) -> int:
        retried.unlink(missing_ok=True)
        ids = frame.select("id").where(f"id <= {PARTITIONS}")
        count: int = ids.rdd.mapPartitions(fail_once).count()
        assert retried.exists()
        return count

    fixed = s.up_to_now()
    loose = count_with_retry(s.by_column()) - PARTITIONS
    assert loose > 0 and count_with_retry(fixed) == PARTITIONS
    print(
        f"as the topic grew and a task was retried, partitionColumn saw {loose} late rows, and fixed ends none"
    )
    return fixed


def check_write(s: Setup, source: DataFrame) -> None:
    report = s.topic + "_by_day"
    by_day(source).write.jdbc(s.url(s.gateways), report, properties=LOGIN | DRIVER)
    assert_same(s.read(s.gateways, report), by_day(s.from_postgres()))
    [(count,)] = ask(s.gateways[1], f"SELECT count(*) FROM {report}")
    try:
        source.limit(1).write.jdbc(
            s.url(s.gateways), report, "overwrite", LOGIN | DRIVER
        )
    except Py4JJavaError as error:
        assert "DeleteTopic" in str(error), error
    assert ask(s.gateways[0], f"SELECT count(*) FROM {report}") == [(count,)]
    print(f"a new table of {count} rows equals the same report from PostgreSQL")


def clean_up(s: Setup) -> None:
    for (topic,) in ask(s.gateways[0], "SHOW TABLES"):
        if topic.startswith(s.topic):
            ask(s.gateways[0], f"CALL DeleteTopic('{topic}')")
    with psycopg.connect(s.postgres) as theirs:
        theirs.execute(f"DROP TABLE IF EXISTS {s.topic}")


def main() -> None:
    rows, jar, postgres, *gateways = sys.argv[1:]
    spark = (
        SparkSession.builder.master("local[*,2]")  # a task gets a second attempt
        .config("spark.jars", jar)
        .config("spark.driver.memory", "2g")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.shuffle.partitions", str(PARTITIONS))
        .getOrCreate()
    )
    s = Setup(spark, gateways, postgres, "spark_" + secrets.token_hex(4), int(rows))
    try:
        load(s)
        check_values(s)
        measure(s)
        check_write(s, check_growth(s))
    finally:
        spark.stop()
        clean_up(s)
    print("all passed")


if __name__ == "__main__":
    main()
