"""--time, and the anchor that ties JSON to the wall clock."""
import os
import re
import time
from datetime import datetime

import pytest

from usdt_lab import MS

pytestmark = pytest.mark.host


def unix_ns(text):
    second, fraction, zone = re.fullmatch(r"(.{19})\.(\d{9})([-+]\d\d:\d\d)", text).groups()
    return int(datetime.fromisoformat(second + zone).timestamp()) * 1000 * MS + int(fraction)


def one_hit(lab, *words, **settings):
    """The tracer, and bounds on the wall-clock time of its hit."""
    puppet = lab.puppet()
    tracer = lab.trace(*words, "-p", puppet.pid, "hit", **settings)
    before = time.time_ns()
    puppet.do("hit", 1)
    after = time.time_ns()
    return tracer.stop(), range(before - MS, after + MS)


@pytest.mark.parametrize("zone, offset", [("UTC0", "+00:00"), ("NPT-5:45", "+05:45"), ("NST3:30", "-03:30")])
def test_wall_time_is_local_and_names_its_offset(lab, zone, offset):
    tracer, bounds = one_hit(lab, "--time", "wall", form="text", env={**os.environ, "TZ": zone})
    heading, line = tracer.out.splitlines()
    assert line.split()[0].endswith(offset) and unix_ns(line.split()[0]) in bounds
    assert heading.index("COMM") == line.index("puppet")


@pytest.mark.parametrize("under", [[], ["unshare", "--time", "--monotonic", "5000"]])
def test_json_has_wall_time_and_an_anchor_that_agrees(lab, under):
    tracer, bounds = one_hit(lab, "--time", "wall", under=under)
    hit, summary = tracer.records()
    assert unix_ns(hit["time"]) in bounds
    assert unix_ns(hit["time"]) == hit["time_ns"] - summary["anchor"]["time_ns"] + summary["anchor"]["unix_ns"]


def test_the_anchor_is_there_by_default(lab):
    tracer, bounds = one_hit(lab)
    hit, summary = tracer.records()
    assert hit["time_ns"] - summary["anchor"]["time_ns"] + summary["anchor"]["unix_ns"] in bounds


def test_a_span_has_the_elapsed_time_of_its_start(lab):
    span, summary = lab.play(["latency", "--over", 0, "--time", "elapsed", "begin", "end"], ("begin", 1), ("end", 1)).records()
    assert span["elapsed_ns"] == span["time_ns"] - summary["anchor"]["time_ns"] > 0


def test_intervals_have_the_time_too(lab):
    tracer, bounds = one_hit(lab, "count", "-i", "1h", "--time", "wall")
    assert bounds.start <= unix_ns(tracer.rows[0]["time"]) <= time.time_ns()
    tracer, _ = one_hit(lab, "count", "-i", "1h", "--time", "elapsed", form="text")
    assert re.match(r"\n\[\d+\.\d{9}\]\n", tracer.out)
