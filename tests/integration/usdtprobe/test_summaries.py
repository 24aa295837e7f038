"""`count` and `hist`."""
import math
import random
import re
import signal

import pytest

from usdt_lab import BUILD, HIT, IN_GUEST, PROGRAMS, wait_until

MANY = 2000 if IN_GUEST else 100_000


def hits(*texts):
    return [("hit", n, text) for n, text in enumerate(texts)]


def test_count_is_by_probe_and_exact_under_concurrent_threads(lab):
    tracer = lab.play(["count", "tick", "hit"], ("ticks", MANY, "8"), ("hit",))
    assert tracer.rows == [{"type": "row", "key": {"probe": "demo:tick"}, "count": 8 * MANY},
                           {"type": "row", "key": {"probe": "demo:hit"}, "count": 1}]
    assert tracer.totals == (8 * MANY + 1, 0, 0)


def test_threads_that_race_to_add_a_key_lose_nothing(lab):
    keys = MANY // 10
    tracer = lab.play(["count", "--by", "arg0", "--sum", "arg0", "tick"], ("ticks", keys, "4"))
    assert sorted((row["key"]["arg0"], row["count"], row["sum"]) for row in tracer.rows) == [
        (key, 4, 4 * key) for key in range(keys)]


def test_keys_of_several_parts(lab):
    tracer = lab.play(["count", "--by", "odd=n % 2,text,comm", "--sum", "-n", "--if", "n < 5", HIT],
                      *hits("a", "a", "a", "b", "a", "filtered"))
    assert {"type": "row", "key": {"odd": 0, "text": "a", "comm": "puppet"}, "count": 3, "sum": -6} in tracer.rows
    assert tracer.counts == {(0, "a", "puppet"): 3, (1, "a", "puppet"): 1, (1, "b", "puppet"): 1}
    assert sorted(row["sum"] for row in tracer.rows) == [-6, -3, -1] and tracer.totals == (5, 1, 0)


def test_two_string_keys_do_not_run_together(lab):
    tracer = lab.play(["count", "--by", "str(text, n),str(arg1 + n)", "hit(long n, void *text)"], ("hit", 1, "abc"),
                      ("hit", 2, "abc"))
    assert tracer.counts == {("a", "bc"): 1, ("ab", "c"): 1}


def test_long_keys_are_not_merged_by_a_common_prefix(lab):
    texts = ["x" * length + end for length in (7, 15, 63, 255, 1000, 4095) for end in "ab"]
    assert lab.play(["count", "--by", "text", HIT], *hits(*texts, *texts)).counts == dict.fromkeys(texts, 2)


def test_keys_that_differ_only_past_the_limit_are_not_passed_off_as_one_whole_key(lab):
    rows = lab.play(["count", "--by", "text", HIT], *hits("x" * 4096, "x" * 5000 + "a", "x" * 5000 + "b")).rows
    assert [row["count"] for row in rows if "truncated" not in row] == [1]
    assert [row["count"] for row in rows if "truncated" in row] == [1, 1]


def test_a_short_key_keeps_nothing_of_a_longer_one(lab):
    texts = ["a long key that leaves bytes behind", "ab", "another long key, with other bytes", "ab", ""]
    assert lab.play(["count", "--by", "text", HIT], *hits(*texts)).counts == {text: texts.count(text) for text in texts}


def test_an_unreadable_key_is_neither_empty_nor_zero(lab):
    tracer = lab.play(["count", "--by", "text,*(u8 *)arg1", HIT], ("pointer", 8), ("hit", 0, ""))
    assert tracer.counts == {(None, None): 1, ("", 0): 1}


@pytest.mark.host
def test_an_undeclared_key_that_points_at_text_shows_as_text(lab):
    assert lab.play(["count", "--by", "arg1", "hit"], *hits("apple", "apple", "cherry")).counts == {"apple": 2, "cherry": 1}


@pytest.mark.host
@pytest.mark.parametrize("words", [["count", "--by", "arg0"], ["count", "--by", "str(arg1)"],
                                   ["hist", "--of", "arg0", "--by", "str(arg1)"]], ids=["numbers", "strings", "hist"])
def test_a_hundred_thousand_keys(lab, words):
    tracer = lab.run(*words, "hot:key", "--", lab.copy(BUILD / "target-hot"), "-n", 200_000, "-k", 100_000, "key")
    counts = tracer.counts
    assert len(counts) == 100_000 and set(counts.values()) == {2} and tracer.totals == (200_000, 0, 0)


def test_hits_beyond_a_full_table_count_as_lost(lab):
    tracer = lab.play(["count", "--max-keys", 100, "--by", "arg0", "tick"], ("ticks", 1000), ("ticks", 1000))
    assert tracer.counts == dict.fromkeys(range(100), 2) and tracer.totals == (200, 0, 1800)
    assert "--max-keys" in tracer.err


@pytest.mark.host
def test_keys_that_find_the_ring_full_count_as_lost(lab):
    fired, puppet = 400_000, lab.puppet()
    tracer = lab.trace("count", "--max-keys", fired, "--top", 1, "--by", "arg0", "-p", puppet.pid, "tick")
    tracer.process.send_signal(signal.SIGSTOP)
    puppet.do("ticks", fired)
    tracer.process.send_signal(signal.SIGCONT)
    delivered, _, lost = tracer.stop().totals
    assert delivered + lost == fired and f"{lost} lost because new keys came faster" in tracer.err


@pytest.mark.parametrize("words, keys_for_each_thread", [
    (["count", "--stack", "tick"], 0), (["hist", "--of", "arg0", "--by", "tid", "tick"], 1),
    (["latency", "--by", "str(arg1)", "tick", "tock"], 0)], ids=["stack", "hist", "latency"])
def test_thousands_of_threads_lose_nothing(lab, words, keys_for_each_thread):
    threads, each = (100, 20) if IN_GUEST else (2000, 500)
    tracer = lab.run(*words, "--", lab.copy(PROGRAMS / "throng"), threads, each)
    assert list(tracer.counts.values()) == ([each] * threads if keys_for_each_thread else [each * threads])
    assert tracer.totals == (threads * each * (2 if "tock" in words else 1), 0, 0)


def test_stacks_stay_exact_while_the_reader_is_stopped(lab):
    many, puppet = 8000 if IN_GUEST else 30_000, lab.puppet()
    tracer = lab.trace("count", "--stack", "-p", puppet.pid, "tick", "bottom")
    tracer.process.send_signal(signal.SIGSTOP)
    for command in ("ticks", many), *(("descend", depth) for depth in (1, 2, 2, 3, 3, 3)):
        puppet.do(*command)
    tracer.process.send_signal(signal.SIGCONT)
    assert [(sum("do_descend" in frame for frame in stack), count) for stack, count in tracer.stop().counts.items()] == [
        (0, many), (4, 3), (3, 2), (2, 1)]
    assert tracer.totals == (many + 6, 0, 0)


def test_stale_rows_make_way_in_totals_since_the_start(lab):
    puppet, metrics = lab.puppet(), lab.folder / "keys.prom"
    tracer = lab.trace("count", "-i", "50ms", "--max-keys", 8, "--by", "n", "-o", metrics, "-p", puppet.pid, HIT,
                       form="prometheus")

    def counts():
        return {int(n): int(count) for n, count in re.findall(r'n="(\d+)"} (\d+)', metrics.read_text())}

    for first in range(1, 25, 3):
        for n in 0, first, first + 1, first + 2:
            puppet.do("hit", n)
        wait_until(lambda: metrics.exists() and first + 2 in counts(), "the interval's rows")
    assert tracer.stop().totals == (32, 0, 0)
    assert len(counts()) == 8 and counts().items() >= {0: 8, 22: 1, 23: 1, 24: 1}.items()


def test_top_keeps_the_largest_rows_in_order(lab):
    tracer = lab.play(["count", "--top", 2, "--by", "text", HIT], *hits(*"abbcccdd", "c", "d"))
    assert list(tracer.counts.items()) == [("c", 4), ("d", 3)] and tracer.totals == (10, 0, 0)


def test_n_ends_a_count_exactly(lab):
    puppet = lab.puppet()
    puppet.do("spin")
    puppet.do("spin")
    assert lab.run("count", "-n", 5000, "-p", puppet.pid, "tick").counts == {"demo:tick": 5000}


def test_intervals_show_each_hit_once(lab):
    puppet = lab.puppet()
    tracer = lab.trace("count", "-i", "100ms", "--by", "text", "-p", puppet.pid, HIT)
    for text in "first", "second":
        puppet.do("hit", 0, text)
        wait_until(lambda: text in tracer.counts, "the interval's row")
    assert tracer.stop().counts == {"first": 1, "second": 1}


@pytest.mark.parametrize("words", [["count"], ["hist", "--of", "arg0"]], ids=["count", "hist"])
def test_intervals_lose_nothing_under_load(lab, words):
    tracer = lab.play([*words, "-i", "100ms", "--by", "arg0 % 4", "tick"], *[("ticks", MANY, "2"), ("sleep", 30)] * 5)
    assert tracer.counts == dict.fromkeys(range(4), 10 * MANY // 4) and len(tracer.rows) > 4


def test_intervals_make_room_in_the_table(lab):
    puppet = lab.puppet()
    tracer = lab.trace("count", "-i", "100ms", "--max-keys", 8, "--by", "n", "-p", puppet.pid, HIT)
    for n in range(48):
        puppet.do("hit", n)
        if n % 4 == 3:
            wait_until(lambda: n in tracer.counts or tracer.process.poll() is not None, "the interval's row", 5)
    assert tracer.stop().totals == (48, 0, 0)


@pytest.mark.host
def test_count_as_text(lab):
    lines = lab.play(["count", "--by", "text", HIT], *hits("pear", "fig", "fig"), form="text").out.strip().splitlines()
    assert "COUNT" in lines[0].upper()
    assert [sorted(re.findall(r"\w+", line)) for line in lines[1:]] == [["2", "fig"], ["1", "pear"]]


def samples():
    chance = random.Random(1)
    return {
        "wide": [int(math.exp(chance.uniform(0, 40))) for _ in range(300)],
        "signed": [chance.randrange(-10**6, 10**5) for _ in range(300)],
        "small": [chance.randrange(12) for _ in range(300)],
        "narrow": [chance.randrange(1 << 20, (1 << 20) + 99) for _ in range(300)],
        "one": [123456789],
        "extremes": [-2**63, -1, 0, 2**63 - 1],
        "large": [2**63 - 1 - n for n in range(10)],
    }


@pytest.mark.parametrize("name", samples())
def test_hist_statistics(lab, name):
    values = sorted(samples()[name])
    (row,) = lab.play(["hist", "--of", "n", HIT], *(("hit", value) for value in samples()[name])).rows
    assert (row["count"], row["min"], row["max"]) == (len(values), values[0], values[-1])
    assert row["mean"] == pytest.approx(sum(values) / len(values), rel=1e-9, abs=0.01)
    for percent in 50, 90, 99:
        exact = values[math.ceil(len(values) * percent / 100) - 1]
        assert row[f"p{percent}"] == pytest.approx(exact, rel=0.03)
        assert values[0] <= row[f"p{percent}"] <= values[-1]
    assert sum(bucket["count"] for bucket in row["buckets"]) == len(values)


def test_hist_of_unsigned_values_above_the_signed_range(lab):
    (row,) = lab.play(["hist", "--of", "arg5", "typed"], ("typed", -1), ("typed", 1)).rows
    assert (row["min"], row["max"]) == (1, 2**64 - 1)


def test_hist_is_exact_under_concurrent_threads(lab):
    rows = lab.play(["hist", "--of", "arg0 - 5", "--by", "comm", "tick"], ("ticks", MANY, "8")).rows
    assert [(row["key"], row["count"], row["min"], row["max"], row["mean"]) for row in rows] == [
        ({"comm": "puppet"}, 8 * MANY, -5, MANY - 6, (MANY - 1) / 2 - 5)]


def test_hist_makes_up_no_value_for_an_unreadable_one(lab):
    tracer = lab.play(["hist", "--of", "*(u8 *)arg1", "hit"], ("pointer", 8), ("hit", 0, "A"))
    assert [(row["count"], row["min"]) for row in tracer.rows] == [(1, 65)] and tracer.totals == (1, 0, 1)


@pytest.mark.host
def test_hist_is_drawn_as_bars(lab):
    out = lab.play(["hist", "--of", "n", HIT], *[("hit", 1000)] * 8, *[("hit", -3)] * 2, form="text").out
    short, long = sorted(map(len, re.findall("[@#*\u2588]{3,}", out)))
    assert long == pytest.approx(4 * short, abs=4) and re.search(r"min\W+-3", out) and re.search(r"max\W+1000", out)


@pytest.mark.host
@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("words", [["count", "hit"], ["hist", "--of", "arg0", "hit"], ["latency", "begin", "end"]],
                         ids=lambda words: words[0])
def test_no_hits(lab, words, form):
    tracer = lab.play(words, form=form)
    assert tracer.totals == (0, 0, 0) and "nan" not in tracer.out


def test_a_sum_does_not_wrap(lab):
    (row,) = lab.play(["count", "--sum", "n", HIT], *[("hit", 2**63 - 1)] * 3).rows
    assert row["sum"] == 3 * (2**63 - 1)
