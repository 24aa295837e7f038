"""Undeclared arguments: each is text or a number for a whole run, and that changes no count."""
import pytest

from usdt_lab import PROGRAMS, wait_until


def fire(lab, words, *values, **settings):
    return lab.run(*words, "lookalikes:*", "--", lab.copy(PROGRAMS / "lookalikes"), *values, **settings)


def by_value(lab, *values):
    return fire(lab, ["count", "--by", "arg0"], *values).counts


def types(values):
    return {type(value) for value in values}


def test_a_guessed_string_keeps_its_number(lab):
    (hit,) = lab.play(["hit"], ("hit", 7, "words")).hits
    assert hit["args"] == {"arg0": 7, "arg1": "words"}
    assert list(hit["raw"]) == ["arg1"] and hit["raw"]["arg1"] > 4096


def test_raw_shows_numbers_only(lab):
    (hit,) = lab.play(["--raw", "hit"], ("hit", 7, "words")).hits
    assert hit["args"]["arg0"] == 7 and isinstance(hit["args"]["arg1"], int) and "raw" not in hit


def test_guessing_brings_in_no_page_of_the_targets_data(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "hit")
    assert [puppet.do("untouched", n) for n in range(3)] == [0, 0, 0]
    assert [type(text) for _, text in tracer.stop().values] == [int] * 3


def test_integers_that_pass_through_text_stay_numbers(lab):
    counts = by_value(lab, "offsets", "offsets")
    assert types(counts) == {int} and list(counts.values()) == [2] * 256


@pytest.mark.host
@pytest.mark.parametrize("value", ["signed", "utf16", "utf16-kana", "wchar"])
def test_what_only_looks_like_text_is_a_number(lab, value):
    assert types(fire(lab, [], value).numbers) == {int}


@pytest.mark.host
def test_an_object_that_starts_with_a_count_is_no_letter(lab):
    assert types(by_value(lab, "object")) == {int}


@pytest.mark.host
def test_one_string_is_one_row_among_other_values(lab):
    assert sorted(by_value(lab, *(["untouched"] * 70 + ["hello"] * 30) * 3).values()) == [1] * 210 + [90]


@pytest.mark.host
def test_objects_that_start_alike_keep_their_rows(lab):
    tracer = fire(lab, ["count", "--by", "arg0"], *["copy:CONN"] * 5)
    assert types(tracer.counts) == {int} and list(tracer.counts.values()) == [1] * 5 and "str()" in tracer.err


@pytest.mark.host
def test_text_in_a_buffer_is_counted_by_text(lab):
    long = "x" * 5000
    rows = fire(lab, ["count", "--by", "arg0"], "buffer:apple", "buffer:cherry", "copy:apple", "0", f"buffer:{long}a",
                f"copy:{long}a", f"copy:{long}a", f"buffer:{long}b").rows
    assert {(row["key"]["arg0"], row["count"]) for row in rows} == {
        ("apple", 2), ("cherry", 1), (None, 1), (long[:4096], 3), (long[:4096], 1)}


def test_counts_go_on_in_the_same_row_after_the_verdict(lab):
    puppet = lab.puppet()
    tracer = lab.trace("count", "-i", "50ms", "--by", "arg1", "-p", puppet.pid, "hit")
    puppet.do("hit", 0, "word")
    wait_until(lambda: tracer.rows, "the first interval")
    for command in ("hit", 1000, "word"), ("pointer", 8), ("pointer", 9):
        puppet.do(*command)
    assert tracer.stop().counts == {"word": 2, None: 2}
    assert sorted(row["raw"]["arg1"] for row in tracer.rows if "raw" in row) == [8, 9]


@pytest.mark.host
def test_an_argument_that_was_text_is_never_a_number_in_json(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "hit")
    puppet.do("hit", 0, "word")
    tracer.wait_hits(1)
    for command in ("pointer", 0), ("pointer", 12345), ("hit", 0, ""), ("hit", 0, "a"):
        puppet.do(*command)
    assert [text for _, text in tracer.stop().values] == ["word", None, None, "", "a"]
    assert [hit["raw"]["arg1"] for hit in tracer.hits[1:3]] == [0, 12345]


@pytest.mark.host
def test_an_argument_that_was_a_number_is_never_text(lab):
    assert types(fire(lab, [], "12345", "hello", "hello").numbers) == {int}


@pytest.mark.host
def test_a_first_null_does_not_hide_text_from_people(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "hit", form="text")
    puppet.do("pointer", 0)
    wait_until(lambda: "arg1=0" in tracer.out, "the first line")
    puppet.do("hit", 0, "hello")
    assert tracer.stop().out.endswith('arg1="hello"\n')
