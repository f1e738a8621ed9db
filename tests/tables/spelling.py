"""Tables and histories in one line each, for tests. Rows are parted by ``|``."""

import io
import json

from ttt_pp.tables.reader import read_results


def read(text, **options):
    if not isinstance(text, str):
        return read_results(
            io.StringIO(json.dumps(text, indent=1)), options | {"format": "json"}, {}
        )
    return read_results(io.StringIO(text.replace("|", "\n")), options, {})


def spelt(history):
    """Spell each event as ``a*>b=c+d``: best first, with a star on the side at home."""
    events = []
    for event in history.events():
        sign, levels = -1 if event.outcome.kind == "scores" else 1, {}
        for team, value in zip(event.teams, event.outcome.values, strict=True):
            names = "+".join(str(member.key) for member in team).replace("+home advantage", "*")
            levels.setdefault(sign * value, []).append(names)
        events.append(">".join("=".join(sorted(levels[level])) for level in sorted(levels)))
    return " ".join(events)


def said(results):
    return " ".join(results.log.notes + results.log.warnings)
