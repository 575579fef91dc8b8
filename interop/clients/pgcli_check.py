"""Uses the gateway through pgcli, and compares with PostgreSQL. Run by TestPgcli."""

import json
import os
import sys
from typing import Any

from pgcli.completion_refresher import CompletionRefresher
from pgcli.pgcompleter import PGCompleter
from pgcli.pgexecute import PGExecute
from pgcli.pyev import Visualizer
from pgspecial.main import PGSpecial
from prompt_toolkit.document import Document

ORDERS = os.environ["ORDERS"]
special = PGSpecial()
gateway, postgres = PGExecute(dsn=sys.argv[1]), PGExecute(dsn=sys.argv[2])


def run(server: Any, text: str, explain: bool = False) -> list[Any]:
    rows: list[Any] = []
    for _, cursor, _, status, _, succeeded, _ in server.run(text, special, explain_mode=explain):
        assert succeeded, f"{text}: {status}"
        rows += [tuple(row) for row in cursor or []]
    return rows


def refreshed(server: Any) -> Any:
    completer = PGCompleter(smart_completion=True, pgspecial=special)
    for refresh in CompletionRefresher.refreshers.values():
        refresh(completer, server)
    return completer


def completions(completer: Any, before: str, after: str) -> list[str]:
    found = completer.get_completions(Document(before + after, len(before)), None)
    return sorted(f"{c.text} {c.display_meta_text}" for c in found)


ours, theirs = refreshed(gateway), refreshed(postgres)
for before, after in [("SELECT o.", f" FROM {ORDERS} o"), ("SELECT * FROM public.", ""), ("SELECT pg_catalog.date_rec", "")]:
    got = completions(ours, before, after)
    assert got and set(got) <= set(completions(theirs, before, after)), (before, got)
assert len(completions(ours, "SELECT o.", f" FROM {ORDERS} o")) == 13

functions = set(map(repr, gateway.functions()))
assert functions and functions <= set(map(repr, postgres.functions()))

for command in [f"\\d {ORDERS}", f"\\d+ {ORDERS}", "\\df date_recv", "\\di", "\\ds", "\\dm", "\\dD", "\\dE"]:
    got, want = run(gateway, command), run(postgres, command)
    assert got == want, (command, got, want)
# The last column is the owner.
assert [row[:-1] for row in run(gateway, "\\dt")] == [row[:-1] for row in run(postgres, "\\dt")]

# pgcli itself lacks \do, and fails on \dx+ with a pattern.
for command in special.commands:
    if command.startswith(("\\d", "\\l")) and command != "\\do":
        for form in [command, command + "+", f"{command} {ORDERS}"]:
            run(gateway, form)

[(plan,)] = run(gateway, f"SELECT id FROM {ORDERS} WHERE id > 2", explain=True)
visualizer = Visualizer(color=False)
visualizer.load(json.loads(plan)[0])
assert "Seq Scan" in visualizer.get_list() and "Rows: 3" in visualizer.get_list(), visualizer.get_list()
print("all passed")
