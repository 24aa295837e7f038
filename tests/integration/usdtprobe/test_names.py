"""Enums and flag sets, which show by name."""
import json

import pytest

pytestmark = pytest.mark.host

ENUMS = """\
typedef enum { OP_NONE = -1, OP_GET, OP_PUT } op_t;
enum access { READ = 1 << 0, WRITE = 1 << 1, SYNC = 1 << 4 };
"""
PROVIDER = """\
provider demo {
    probe hit(op_t op, char *text);
    probe begin(enum access op, char *text);
};
"""
SIG = ["--sig", "demo.d"]
HITS = [("hit", 1), ("hit", 1), ("hit", -1), ("hit", 7)]


@pytest.fixture(autouse=True)
def provider_file(lab):
    (lab.folder / "demo.d").write_text(ENUMS + PROVIDER)


def named(records, member):
    return [(record[member]["op"], record.get("names")) for record in records]


def test_text_shows_names_and_else_numbers(lab):
    tracer = lab.play([*SIG, "--print", "op", "hit", "begin"], *HITS, ("begin", 0x13), ("begin", 0x42), ("begin", 0), form="text")
    assert [line.split()[-1] for line in tracer.out.splitlines()[1:]] == [
        "op=OP_PUT", "op=OP_PUT", "op=OP_NONE", "op=7", "op=READ|WRITE|SYNC", "op=WRITE|0x40", "op=0"]


def test_json_keeps_the_numbers_of_hits_and_adds_names(lab):
    tracer = lab.play([*SIG, "hit", "begin"], *HITS[1:], ("begin", 3))
    assert named(tracer.hits, "args") == [(1, {"op": "OP_PUT"}), (-1, {"op": "OP_NONE"}), (7, None), (3, {"op": "READ|WRITE"})]


def test_a_span_has_names(lab):
    tracer = lab.play(["latency", *SIG, "--over", "0ns", "begin", "end"], ("begin", 2), ("end", 2))
    assert named(tracer.records("span"), "args") == [(2, {"op": "WRITE"})]


def test_a_number_of_two_enums_makes_two_rows(lab):
    tracer = lab.play(["count", *SIG, "--by", "op", "hit", "begin"], *HITS, ("begin", 1))
    assert {(row["key"]["op"], row.get("names", {}).get("op")): row["count"] for row in tracer.rows} == {
        (1, "OP_PUT"): 2, (-1, "OP_NONE"): 1, (7, None): 1, (1, "READ"): 1}


@pytest.mark.parametrize("form, wanted", [("text", "OP_PUT"), ("folded", "OP_PUT 2\n"), ("prometheus", 'op="OP_PUT"} 2\n')])
def test_summaries_show_names(lab, form, wanted):
    assert wanted in lab.play(["count", *SIG, "--by", "op", "hit"], *HITS, form=form).out


def test_perfetto_has_the_number_and_the_name(lab):
    events = json.loads(lab.play([*SIG, "--print", "op", "hit"], ("hit", 1), form="trace").out)["traceEvents"]
    assert events[-1]["args"] == {"op": 1, "names": {"op": "OP_PUT"}}


@pytest.mark.parametrize("condition, probe, numbers", [
    ("op == OP_PUT", "hit", [1, 1]), ("op < OP_GET", "hit", [-1]), ("op & SYNC", "begin", [0x11]), ("op == (READ | WRITE)", "begin", [3]),
    ("n == OP_PUT", "hit(long n)", [1, 1]), ("kind == LUCKY", "hit(enum { LUCKY = 7 } kind)", [7])])
def test_enumerators_in_expressions(lab, condition, probe, numbers):
    assert lab.play([*SIG, "--if", condition, probe], *HITS, ("begin", 0x11), ("begin", 3)).numbers == numbers


def test_a_misspelled_enumerator_is_refused(lab):
    assert "no such name" in lab.refusal(*SIG, "--if", "op == OP_PUTT", "-b", lab.program, "hit", status=2)


@pytest.mark.parametrize("probe, listed, name", [("hit", "op_t op", "OP_PUT"), ("begin", "enum access op", "READ")])
def test_what_list_prints_can_be_typed_back(lab, probe, listed, name):
    (line,) = [line for line in lab.run("list", *SIG, "-b", lab.program, probe, form=None).out.splitlines() if "demo:" in line]
    assert f"demo:{probe}({listed}, char *text)" in line
    (lab.folder / "demo.d").write_text(ENUMS)
    assert lab.play([*SIG, line], (probe, 1)).hits[0]["names"] == {"op": name}


def test_an_enum_has_the_size_of_its_operand(lab):
    (lab.folder / "demo.d").write_text(ENUMS + "provider demo { probe typed(op_t a, op_t b, op_t c, op_t d, op_t e, op_t f); };")
    assert lab.play([*SIG, "typed"], ("typed", -1)).hits[0]["names"] == dict.fromkeys("abcdef", "OP_NONE")
