"""Self time, the parts of --breakdown and several sums, in each format."""
import re

import pytest

from metrics_lab import check_with_promtool
from usdt_lab import BEGIN, HIT, MS, parse_json
from usdt_screen import open_screen

pytestmark = pytest.mark.host

PART = "hit..two-words"
BREAKDOWN = ["latency", f"{BEGIN}..end", "--by", "text", "--breakdown", f"{PART},cpu"]
NAMES = [PART, "running", "runnable", "sleeping"]
WORK = [("begin", 1, "job"), *[("hit",), ("sleep", 10), ("words",)] * 2, ("end", 1)]
NESTED = [("begin", 1, "outer"), ("begin", 2, "inner"), ("sleep", 10), ("end", 2), ("end", 1)]
SUMS = ["count", HIT, "--by", "text", "--sum", "n,double=2*n,-n"]
HITS = [("hit", 1, "fig"), ("hit", 2, "fig")]
TIME = r"[\d.]+[num]?s"


def samples(out):
    check_with_promtool(out)
    return {name: float(value) for name, value in re.findall(r"^(usdtprobe\S+) (\S+)$", out, re.M)}


@pytest.mark.parametrize("order", ["total", "self"])
def test_self_time_is_without_the_nested_spans(lab, order):
    rows = lab.play(["latency", BEGIN, "end", "--by", "text", "--sort", order], *NESTED).rows
    inner, outer = sorted(rows, key=lambda row: row["key"]["text"])
    assert inner["self"] == inner["sum"] >= 10 * MS and outer["self"] == outer["sum"] - inner["sum"]
    assert rows == sorted(rows, key=lambda row: -row["sum" if order == "total" else "self"])


def test_parts_in_json(lab):
    (row,) = lab.play(BREAKDOWN, *WORK).rows
    part, *cpu = row["parts"].values()
    assert list(row["parts"]) == NAMES and part["count"] == 2 and 20 * MS <= part["sum"] <= row["sum"]
    assert [list(state) for state in cpu] == [["sum"]] * 3 and sum(state["sum"] for state in cpu) == row["sum"]


def test_parts_in_text(lab):
    heading, row, *lines = lab.play(BREAKDOWN, *WORK, form="text").out.splitlines()
    assert heading.split()[-2:] == ["MAX", "text"] and re.fullmatch(rf' +1( +{TIME}){{7}}  "job"', row)
    counts, shares, bars, names = zip(*(re.fullmatch(rf" +(\d*) +{TIME} +(\d+)% \|(#*) *\| (.*)", line).groups() for line in lines))
    assert counts == ("2", "", "", "") and list(names) == NAMES and 99 <= sum(map(int, shares[1:])) <= 101
    assert [len(bar) for bar in bars] == [round(int(share) / 5) for share in shares]
    assert re.search(rf"^\[{PART} {TIME} x2, .*sleeping {TIME}\]$", lab.play([*BREAKDOWN, "--bars"], *WORK, form="text").out, re.M)


def test_a_breakdown_needs_no_key_and_leaves_out_what_never_ran(lab):
    out = lab.play(["latency", "begin..end", "--breakdown", f"{PART},tick..typed"], *WORK, form="text").out
    assert [line.split()[-1] for line in out.splitlines()[::2]] == ["MAX", PART] and "tick" not in out


def test_parts_of_a_slice(lab):
    (event,) = [event for event in parse_json(lab.play(BREAKDOWN, *WORK, form="trace").out)["traceEvents"] if event["ph"] == "X"]
    assert list(event["args"]["parts"]) == NAMES and event["args"]["parts"][PART]["count"] == 2


def test_parts_and_self_time_as_metrics(lab):
    (lab.folder / "q").write_text(f"jobs: latency '{BEGIN}..end' --by part=text --breakdown {PART},cpu\n")
    found = samples(lab.play(["run", "q"], *WORK, form="prometheus").out)
    part, *cpu = (found[f'usdtprobe_jobs_part_seconds_total{{part__0="job",part="{name}"}}'] for name in NAMES)
    total = found['usdtprobe_jobs_seconds_sum{part__0="job"}']
    assert 0.02 <= part <= total == found['usdtprobe_jobs_self_seconds_total{part__0="job"}'] == pytest.approx(sum(cpu))
    assert found[f'usdtprobe_jobs_part_spans_total{{part__0="job",part="{PART}"}}'] == 2


def test_the_label_of_a_command_line_names_only_what_it_measures(lab):
    assert set(re.findall(r'probes="(.*?)"', lab.play(BREAKDOWN, *WORK, form="prometheus").out)) == {"demo:begin end"}


def test_parts_stay_on_a_narrow_live_screen(lab):
    puppet = lab.puppet()
    with open_screen(lab, "top", "--latency", *BREAKDOWN[1:], "-i", "100ms", "-p", puppet.pid) as screen:
        screen.wait_for("COUNT")
        for command in WORK:
            puppet.do(*command)
        screen.wait_for(rf'COUNT +\*TOTAL +{PART} +# +running +runnable +sleeping +text\n +1( +{TIME}){{2}} +2 .*"job"')


def test_several_sums(lab):
    (row,) = lab.play(SUMS, *HITS).rows
    assert (row["sum"], row["sums"]) == (3, {"n": 3, "double": 6, "-n": -3})
    assert lab.play(SUMS, *HITS, form="text").out.split() == ["COUNT", "n", "double", "-n", "text", "2", "3", "6", "-3", '"fig"']
    found = samples(lab.play(SUMS, *HITS, form="prometheus").out)
    assert [found[f'usdtprobe_summed{end}{{probes="demo:hit",text="fig"}}'] for end in ("", "_double", "_n")] == [3, 6, -3]
