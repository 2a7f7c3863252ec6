"""How a campaign stands. Health checks call this often, so it imports next to nothing."""

import json
import sqlite3
import time
from pathlib import Path
from typing import Any

from erisk_bot.journal.files import read_only, unpacking
from erisk_bot.journal.lock import in_use

RECENT_ROUNDS = 50
SKIPPED = """SELECT count(*) FROM (
    SELECT DISTINCT round, json_extract(detail, '$.nick') FROM events WHERE kind = 'skip'
)"""
MISFILED = "SELECT round, json_extract(detail, '$.run') FROM events WHERE kind = 'misfiled'"


def read_status(path: Path) -> dict[str, Any]:
    with read_only(path, busy_seconds=30) as db, unpacking(path):
        db.execute("BEGIN")
        return _status(db, in_use(path))


def rounds_played(first: int, last: int) -> int:
    """From a journal's first and last numbers. Servers count from 0 or from 1."""
    return last + (first != 1)


def _status(db: sqlite3.Connection, running: bool) -> dict[str, Any]:
    facts = {name: json.loads(value) for name, value in db.execute("SELECT * FROM facts")}
    events = dict(db.execute("SELECT kind, count(*) FROM events GROUP BY kind"))
    recent = db.execute(
        "SELECT number, received_at, committed_at FROM rounds ORDER BY number DESC LIMIT ?",
        [RECENT_ROUNDS],
    ).fetchall()
    started = facts.get("started_at", 0)
    last, _, committed = recent[0] if recent else (None, 0, started)
    names = facts.get("entry", {}).get("runs", [])
    decisions = db.execute("SELECT decisions FROM answers WHERE round = ? ORDER BY run", [last])
    alerts = [int.from_bytes(bits).bit_count() for (bits,) in decisions]
    done = {
        run for (run,) in db.execute("SELECT run FROM deliveries WHERE round = ? AND done", [last])
    }
    finished, alarms = bool(facts.get("finished")), list(facts.get("alarms", {}).values())
    idle = time.time() - max(committed, started)
    stalled = idle > facts.get("stall_seconds", float("inf"))
    state = "alarm" if alarms or stalled else "running"
    state = "finished" if finished else state if running else "stopped"
    # Time that the bot spent stopped says nothing of its pace.
    paced = [row for row in recent if row[1] >= started] or recent
    pace = (paced[0][2] - paced[-1][1]) / len(paced) if paced else None
    (first,) = db.execute("SELECT min(number) FROM rounds").fetchone()
    played = 0 if last is None else rounds_played(first, last)
    left = max(facts.get("expected_rounds", 0) - played, 0)
    misfiled = db.execute(MISFILED).fetchall()
    return {
        "state": state,
        "healthy": state in {"finished", "running"},
        "round": last,
        "rounds_played": played,
        "expected_rounds": facts.get("expected_rounds"),
        "rounds_per_minute": 60 / pace if pace else None,
        "seconds_left": 0 if finished else pace and left * pace,
        "seconds_since_progress": time.time() - committed if committed else None,
        "users": db.execute("SELECT count(*) FROM users").fetchone()[0],
        "alerts": dict(zip(names, alerts, strict=False)),
        "held_answers": [] if finished else [n for r, n in enumerate(names) if r not in done],
        "retries": events.get("retry", 0),
        "resends": events.get("resend", 0),
        "maybe_misfiled": [f"{names[run]} in round {number}" for number, run in misfiled],
        "odd_items": events.get("odd", 0),
        "skipped_writings": db.execute(SKIPPED).fetchone()[0],
        "alarms": [] if finished else alarms,
    }
