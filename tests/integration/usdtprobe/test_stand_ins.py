"""Under --in-process, another instruction stands for a site only if no answer changes. See programs/cramped.c."""
import pytest

from recording_lab import replay, start_recorder
from usdt_lab import PROGRAMS

pytestmark = [pytest.mark.x86, pytest.mark.host]

NUMBERS = list(range(10))
NOP, BREAKPOINT = "90", "cc"


def run(lab, *words, arguments=(), **settings):
    return lab.run(*words, "--", lab.copy(PROGRAMS / "cramped"), *arguments, **settings)


@pytest.mark.parametrize("words, patched", [(["count"], 1), (["count", "--by", "arg0"], 0), (["--print", "tid"], 0)])
def test_past_another_site(lab, words, patched):
    tracer = run(lab, *words, "--in-process", "first")
    assert tracer.totals == (10, 0, 0) and tracer.summary["patched_sites"] == patched


@pytest.mark.parametrize("probe, numbers, patched", [
    ("after_storing", NUMBERS, 1), ("after_adding", NUMBERS, 0), ("after_skipping", [], 0), ("after_probing", NUMBERS, 0),
    ("store_above", NUMBERS, 1), ("store_within", NUMBERS, 0), ("store_below", NUMBERS, 0), ("job__start", NUMBERS, 1)])
def test_past_calls_stores_and_branches(lab, probe, numbers, patched):
    tracer = run(lab, "--in-process", "--raw", probe)
    assert (tracer.numbers, tracer.summary["patched_sites"]) == (numbers, patched)


@pytest.mark.parametrize("probe", ["after_storing", "store_above"])
def test_not_past_a_store_if_any_memory_may_be_read(lab, probe):
    assert run(lab, "--in-process", "--print", "arg0,str(arg0)", probe).summary["patched_sites"] == 0


@pytest.mark.parametrize("arguments", [[], pytest.param(["unpatch"], marks=pytest.mark.alone)])
def test_the_ways_behind_a_branch_are_one_site(lab, arguments):
    """A START abandons an earlier one of the same site and frame."""
    question = ["latency", "job", "--raw", "--over", "0"]
    live = run(lab, *question, "--in-process", arguments=arguments)
    recorder = start_recorder(lab, "--raw", "--in-process", "job__*", "--", lab.copy(PROGRAMS / "cramped"), *arguments).wait()
    assert all(": 2 patched" in tracer.err and ("uses uprobes" in tracer.err) == bool(arguments) for tracer in (live, recorder))
    for tracer in run(lab, *question), live, replay(lab, *question):
        assert [(span["args"], span["end"]) for span in tracer.records("span")] == [({"arg0": 9}, {"arg0": 9})]
        assert tracer.summary["unmatched_starts"] == 9


@pytest.mark.parametrize("words, first_byte", [
    (["latency", "job"], NOP), (["latency", "job", "--breakdown", "cpu"], BREAKPOINT),
    (["latency", "job__start..after_adding", "--by", "end.arg0"], BREAKPOINT)])
def test_a_site_that_will_keep_its_uprobe_stays_on_its_nop(lab, words, first_byte):
    """A uprobe elsewhere may cost a single step."""
    assert run(lab, *words, "--in-process", form=None).out.split()[:1] == [first_byte]
