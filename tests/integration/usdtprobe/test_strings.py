"""Strings: cuts, guesses, and bytes that must never act on a terminal. tests/cases has more."""
import re

import pytest

from usdt_lab import HIT, PROGRAMS

NASTY = b'a\x1b[2J\n"\\\xff\xc2\x9b'
NASTY_IN_JSON = 'a\x1b[2J\n"\\\\xff\x9b'
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def test_a_cut_is_marked(lab):
    whole, cut, short = lab.play([HIT], ("hit", 1, "x" * 4096), ("hit", 2, "y" * 4097), ("hit", 3, "z")).hits
    assert whole["args"]["text"] == "x" * 4096 and "truncated" not in whole
    assert cut["args"]["text"] == "y" * 4096 and cut["truncated"] == ["text"]
    assert short["args"]["text"] == "z" and "truncated" not in short


@pytest.mark.host
def test_a_cut_is_marked_in_text(lab):
    _, whole, cut = lab.play([HIT], ("hit", 1, "x" * 4096), ("hit", 1, "x" * 4097), form="text").out.splitlines()
    assert whole.endswith('x"') and not cut.endswith('x"') and cut.count("xxxx") == 1024


def test_a_cut_does_not_split_a_character(lab):
    (hit,) = lab.play([HIT], ("hit", 1, "\u65e5" * 2000)).hits
    assert hit["args"]["text"] == "\u65e5" * (4096 // 3) and hit["truncated"] == ["text"]


def test_a_higher_limit(lab):
    text = "".join(f"{i:09} " for i in range(3000))
    tracer = lab.play(["--string-max", 32768, HIT], ("hit", 1, text), ("hit", 2, text * 2), ("hit", 3, "short"))
    assert tracer.values == [[1, text], [2, (text * 2)[:32768]], [3, "short"]]
    assert [hit.get("truncated") for hit in tracer.hits] == [None, ["text"], None]


def test_a_string_that_runs_into_unmapped_memory_is_not_passed_off_as_whole(lab):
    (hit,) = lab.play([HIT], ("edge", 1, "no end")).hits
    assert (hit["args"]["text"], hit.get("truncated")) in [("no end", ["text"]), (None, None)]


def test_counted_strings_with_odd_lengths(lab):
    tracer = lab.play(["hit(long n, char text[n])"], ("hit", 3, b"a\0b"), ("hit", 5000, "x" * 5000), ("hit", -1, "abc"))
    with_nul, long, negative = tracer.hits
    assert with_nul["args"]["text"] == "a\0b"
    assert long["args"]["text"] == "x" * 4096 and long["truncated"] == ["text"]
    assert negative["args"]["text"] in (None, "")


@pytest.mark.host
def test_an_unreadable_string_is_a_question_mark_in_text(lab):
    assert lab.play([HIT], ("pointer", 8), form="text").out.endswith("n=8 text=?\n")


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


@pytest.mark.host
def test_text_is_still_guessed_after_many_numbers(lab):
    numbers = [("pointer", 0x7000_0000_0000 + (n << 24)) for n in range(500)]
    assert lab.play(["hit"], *numbers, ("hit", 1, "at last")).values[-1] == [1, "at last"]


def test_json_holds_any_bytes(lab):
    (hit,) = lab.play([HIT], ("comm", 0, NASTY), ("hit", 1, NASTY)).hits
    assert hit["comm"] == hit["args"]["text"] == NASTY_IN_JSON


def test_comm_is_as_it_was_at_each_hit(lab):
    comms = ["fifteen letters", "b", "", "caf\u00e9 ) ("]
    commands = [command for comm in comms for command in (("comm", 0, comm), ("hit",))]
    assert [hit["comm"] for hit in lab.play(["hit"], *commands).hits] == comms


@pytest.mark.host
@pytest.mark.parametrize("words", [[HIT], ["count", "--by", "comm,text", HIT], ["hist", "--of", "n", "--by", "comm,text", HIT],
                                   ["latency", "--over", "0ns", HIT, "end"]], ids=["trace", "count", "hist", "latency"])
def test_text_output_escapes_traced_bytes(lab, words):
    out = lab.play(words, ("comm", 0, NASTY), ("hit", 1, NASTY), ("end",), form="text").out
    assert not CONTROLS.search(out)
    assert out.count(r"a\x1b[2J\n") == 2 and out.count(r"\xff") == 2


@pytest.mark.host
def test_names_from_the_file_are_escaped(lab):
    program = lab.folder / "odd\x1b[2J\nname"
    program.write_bytes((PROGRAMS / "puppet").read_bytes().replace(b"demo\0typed\0", b'd\x1b\n\xff\0t"\\\x07d\0'))
    program.chmod(0o755)
    puppet = lab.puppet(program)
    text, data = (lab.trace("-p", puppet.pid, "t*d", form=form) for form in ("text", "json"))
    puppet.do("typed")
    listing = lab.run("list", "-p", puppet.pid, form=None).out
    for shown in listing, text.stop().out, text.err, lab.refusal("-p", puppet.pid, "tyd"):
        assert not CONTROLS.search(shown)
    assert r"d\x1b\n\xff" in listing and r"d\x1b\n\xff" in text.out
    assert [(hit["provider"], hit["probe"]) for hit in data.stop().hits] == [("d\x1b\n\\xff", 't"\\\x07d')]
