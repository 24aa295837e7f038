"""Makes recordings, reads them as an ordinary user, and compares the answers with live ones."""
import json
import os

from usdt_lab import AS_NOBODY, NOBODY, USDTPROBE

# What differs between two tracers of one hit, as each reads the clock itself.
TIMES = {"time_ns", "duration_ns", "self_ns", "anchor", "clock_steps", "recording"}
TIMES_IN_ROWS = {"sum", "self", "min", "max", "mean", "p50", "p90", "p99", "p999", "buckets"}


def start_recorder(lab, *words, name="hits.rec", **settings):
    """As if by sudo, so that the file belongs to the user who reads it."""
    environment = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    return lab.start("record", "-o", name, *words, form=None, env=environment, **settings)


def record_puppet(lab, words, *commands, name="hits.rec"):
    puppet = lab.puppet()
    recorder = start_recorder(lab, *words, "-p", puppet.pid, name=name).wait_armed()
    for command in commands:
        puppet.do(*command)
    puppet.finish()
    return recorder.wait()


def replay(lab, *words, name="hits.rec", **settings):
    reader = lab.run(*words, "-r", name, under=AS_NOBODY, tool=lab.copy(USDTPROBE), **settings)
    if reader.process.returncode == 0 and words[0] != "list":
        reader.check_summary(reader.totals)
    return reader


def without_times(record):
    is_timed = "self" in record or "duration_ns" in record
    left_out = TIMES | (TIMES_IN_ROWS if is_timed else set())
    kept = {name: value for name, value in record.items() if name not in left_out}
    if "parts" in kept:
        kept["parts"] = {name: part.get("count") for name, part in kept["parts"].items()}
    return json.dumps(kept, sort_keys=True)


def answers(tracer, kinds=("hit", "span", "row", "summary")):
    """Each question's records. Their order may depend on times, and so is left out."""
    found = {}
    for record in tracer.records():
        if record["type"] in kinds:
            found.setdefault(record.get("question"), []).append(without_times(record))
    return {question: sorted(records) for question, records in found.items()}
