"""The language of --if and --print, as the kernel evaluates it."""
import os
import re

import pytest

from usdt_lab import HIT

TYPED = "typed(int8_t s8v, uint8_t u8v, int32_t s32v, uint32_t u32v, int64_t s64v, uint64_t u64v)"


def printed(lab, probe, expressions, *command):
    labelled = ",".join(f"e{index}={expression}" for index, expression in enumerate(expressions))
    (values,) = lab.play(["--print", labelled, probe], command).values
    return dict(zip(expressions, values, strict=True))


@pytest.mark.parametrize("wanted", [
    {"s8v": -7, "u8v": 249, "s8v + u8v": 242, "-u8v": -249, "u32v + 7": 0, "s32v + u32v": 2**32 - 14,
     "s64v + u32v": 2**32 - 14, "u64v + 8": 1},
    {"s32v < 0": 1, "u32v < 0": 0, "s32v < u32v": 0, "s32v == u32v": 1, "s64v == u32v": 0, "s8v < u8v": 1,
     "s64v < 1u": 1, "s32v < 1u": 0},
    {"s32v / 2": -3, "s32v % 4": -3, "s64v / -2": 3, "u32v / 2": 2**31 - 4, "u64v % 10": 9, "s32v >> 1": -4,
     "u32v >> 28": 15, "u8v << 4": 3984},
    {"1 + 2 * 3": 7, "(1 + 2) * 3": 9, "10 - 3 - 2": 5, "0x10 | 010": 24, "6 & 3 ^ 1": 3, "~u8v": -250,
     "!s8v || 2 && 3": 1, "(u8)s64v": 249},
], ids=["promotion", "comparison", "division", "precedence"])
def test_arithmetic_follows_c(lab, wanted):
    assert printed(lab, TYPED, list(wanted), "typed", -7) == wanted


def test_undeclared_arguments_have_the_notes_types(lab):
    wanted = {"arg0 < 0": 1, "arg1": 249, "arg3 > 0": 1, "arg2 / 2": -3, "arg5 > 0": 1}
    assert printed(lab, "typed", list(wanted), "typed", -7) == wanted


def test_reads(lab):
    wanted = {"*(u8 *)arg0": 200, "*(s8 *)arg0": -56, "*(s16 *)(arg0 + 2)": -3, "*(u32 *)(arg0 + 4)": 4000000003,
              "*(s64 *)(arg0 + 8)": -3 << 40, "str(*(u64 *)(arg0 + 16))": "name", "str(*(u64 *)(arg0 + 16) + 1, 2)": "am"}
    assert printed(lab, "demo:record", list(wanted), "record", 3, "name") == wanted


def test_what_cannot_be_computed_is_null(lab):
    wanted = {"*(u32 *)n": None, "*(u32 *)n + 1": None, "str(n)": None, "1 / (n - 8)": None, "n": 8,
              "n == 8 || *(u8 *)n": 1}
    assert printed(lab, HIT, list(wanted), "hit", 8) == wanted


def test_buf_shows_every_byte(lab):
    (shown,) = printed(lab, "hit", ["buf(arg1, 3)"], "hit", 0, b"\xfe\x00\x81").values()
    assert shown == "fe0081"


def test_context(lab):
    puppet = lab.puppet()
    cpu = max(os.sched_getaffinity(0))
    os.sched_setaffinity(puppet.pid, {cpu})
    tracer = lab.trace("-p", puppet.pid, "--print", "pid,tid,uid,comm,cpu,probe,twice=arg0 * 2,arg0 + 1", "hit")
    tid = puppet.do("thread")
    puppet.do("hit", 4)
    assert [hit["args"] for hit in tracer.stop().hits] == [
        {"pid": puppet.pid, "tid": tid, "uid": 0, "comm": "puppet", "cpu": cpu, "probe": "demo:hit", "twice": 8,
         "arg0 + 1": 5}]


LONG = "x" * 3000
TEXTS = ["select 1", "select", "", "SELECT 1", "insert, \"a\"", "a select b", LONG + "a", LONG + "b", "aab", "caf\u00e9"]


@pytest.mark.parametrize("condition, kept", [
    ("n >= 2 && n < 4 || n == 9", [2, 3, 9]),
    ("!n", [0]),
    ("0", []),
    ('text == "select"', [1]),
    ('text != "select" && n < 3', [0, 2]),
    ('text == ""', [2]),
    ('"select" == text', [1]),
    ('str(arg1) == "insert, \\"a\\""', [4]),
    ('str(arg1, 6) == "select"', [0, 1]),
    ('text == "caf\u00e9"', [9]),
    ('text ~ "select*"', [0, 1]),
    ('text ~ "*select*"', [0, 1, 5]),
    ('text ~ "*xb"', [7]),
    ('text ~ "*ab"', [8]),
    ('text ~ "s?l*t*1"', [0]),
    ('text ~ "select"', [1]),
    ('!(text ~ "*")', []),
    ('comm == "puppet" && n == 1', [1]),
    ('comm ~ "pup*" && probe == "demo:hit" && n == 1', [1]),
    ('comm == "pup"', []),
])
def test_filters(lab, condition, kept):
    tracer = lab.play(["--if", condition, HIT], *(("hit", n, text) for n, text in enumerate(TEXTS)))
    assert tracer.numbers == kept and tracer.totals == (len(kept), len(TEXTS) - len(kept), 0)


def test_a_filter_over_probes_with_different_arguments(lab):
    tracer = lab.play(["--if", 'probe ~ "*end" || arg0 > 1', "hit", "end"], ("hit", 1), ("hit", 2), ("end", 0))
    assert tracer.numbers == [2, 0]


@pytest.mark.host
@pytest.mark.parametrize("mistake, at", [
    ("n +", 3), ("(n", 2), ("n 1", 2), ("nn > 1", 0), ("n > arg7", 4), ('n == "open', 5), ("n @ 1", 2),
    ("comm * 2", None), ("comm ~ 1", None), ('"a" + "b"', None), ("str()", None), ("*(blob *)n", None),
    ("n = 1", 2), ("99999999999999999999999", 0), ("", None),
])
def test_a_mistake_gets_a_caret(lab, mistake, at):
    tracer = lab.start("-p", lab.puppet().pid, "--if", mistake, HIT)
    lines = tracer.wait(2).err.splitlines()
    (caret,) = [index for index, line in enumerate(lines) if re.match(r"\s*\^", line)]
    assert mistake in lines[caret - 1]
    assert at is None or lines[caret].index("^") - lines[caret - 1].rindex(mistake) == at


@pytest.mark.parametrize("condition", [
    " || ".join(f"n == {value}" for value in range(1, 25)),
    " || ".join(f'text ~ "*{value}*"' for value in range(1, 5)),
    "(" * 12 + "n" + " + 0)" * 12,
], ids=["numbers", "globs", "nested"])
def test_a_large_filter_works(lab, condition):
    assert lab.play(["--if", condition, HIT], ("hit", 0, "a"), ("hit", 3, "a3b")).numbers == [3]


@pytest.mark.host
@pytest.mark.parametrize("condition", ["(" * 30000 + "n" + ")" * 30000, "n+" * 30000 + "n", "!" * 60000 + "n"],
                         ids=["nested", "long", "negated"])
def test_an_enormous_filter_is_refused(lab, condition):
    assert lab.refusal("-p", lab.puppet().pid, "--if", condition, HIT, status=2)


def test_a_cut_string_is_not_equal_to_its_beginning(lab):
    start = "sixteen letters."
    tracer = lab.play(["--string-max", 16, "--if", f'text == "{start}" || text ~ "*."', HIT], ("hit", 1, start),
                      ("hit", 2, start + " and more"))
    assert tracer.numbers == [1]


def test_an_argument_hides_a_built_in_name(lab):
    assert lab.play(["--if", "pid == 5", "hit(long pid, char *comm)"], ("hit", 5, "own"), ("hit", 6)).values == [[5, "own"]]
