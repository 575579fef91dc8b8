"""Runs ClickHouse for bench: a statement in and its rows out, as a line of JSON each."""

import json
import sys

from chdb import session


def main(path: str) -> None:
    with session.Session(path) as clickhouse:
        for line in sys.stdin:
            try:
                rows = clickhouse.query(json.loads(line), "JSONCompactStringsEachRow").bytes()
                reply = '{"rows":[' + ",".join(rows.decode().splitlines()) + "]}"
            except RuntimeError as error:
                reply = json.dumps({"error": str(error)})
            print(reply, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
