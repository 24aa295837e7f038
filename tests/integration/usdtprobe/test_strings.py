"""Strings: cuts, lengths, wide text, and bytes that must never act on a terminal. tests/cases has more."""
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
    assert (hit["args"]["text"], hit.get("truncated")) == ("no end", ["text"])


def test_counted_strings_with_odd_lengths(lab):
    tracer = lab.play(["hit(long n, char text[n])"], ("hit", 3, b"a\0b"), ("hit", 5000, "x" * 5000), ("hit", -1, "abc"))
    with_nul, long, negative = tracer.hits
    assert with_nul["args"]["text"] == "a\0b"
    assert long["args"]["text"] == "x" * 4096 and long["truncated"] == ["text"]
    assert negative["args"]["text"] is None


@pytest.mark.host
def test_an_unreadable_string_is_a_question_mark_in_text(lab):
    assert lab.play([HIT], ("pointer", 8), form="text").out.endswith("n=8 text=?\n")


COUNTED = "hit(long n, char text[n])"


def test_counted_text_never_runs_past_its_length(lab):
    (values,) = lab.play(["--print", "str(text),str(text, 100),str(text, n + 2),str(text, 2),buf(text, 100)", COUNTED],
                         ("hit", 3, "keyvalue")).values
    assert values == ["key", "key", "key", "ke", b"key".hex()]


@pytest.mark.host
def test_nor_does_it_in_a_key_or_a_filter(lab):
    long = "k" * 5000
    tracer = lab.play(["count", "--by", "str(text, 9000)", "--if", 'str(text, 9) == "key" || text ~ "kk*"', COUNTED],
                      ("hit", 3, "key1"), ("hit", 3, "key2"), ("hit", 4, "key3"), ("hit", 5000, long + "1"), ("hit", 5000, long + "2"))
    assert sorted((row["key"]["str(text, 9000)"], row["count"]) for row in tracer.rows) == [("key", 2), (long[:4096], 2)]


def test_str_takes_the_start_of_any_text_whatever_the_length_is_made_of(lab):
    wanted = {"str(comm, 3)": "pup", "str(comm, 99)": "puppet", "str(probe, 4)": "demo", 'str("abc", n - 6)': "ab",
              "str(str(text), 2)": "sh", "str(str(text, 2), 4)": "sh", "str(text, 8)": "short", "str(text, 4+4)": "short",
              "str(text, n)": "short", "str(text, 0)": "", "str(text, -n)": None}
    (hit,) = lab.play(["--print", ",".join(wanted), HIT], ("hit", 8, b"short\0more")).hits
    assert hit["args"] == wanted and "truncated" not in hit


def wide(text, encoding):
    return (text + "\0").encode(encoding, "surrogatepass")


@pytest.mark.parametrize("unit, encoding", [("char16_t", "utf-16-le"), ("wchar_t", "utf-32-le")])
def test_wide_text_in_keys_comparisons_globs_and_casts(lab, unit, encoding):
    long = "\u65e5" * 2000
    texts = ["caf\u00e9", "caf\u00e9", "System.IO", "other", long + "a", long + "b", long + "b"]
    tracer = lab.play(["count", "--by", f"text,start=str(({unit} *)arg1, 2)", "--if",
                       'text == "caf\u00e9" || text ~ "Sys*.IO" || text ~ "\u65e5*"', f"hit(long n, {unit} *text)"],
                      *(("hit", 0, wide(text, encoding)) for text in texts))
    assert sorted((*row["key"].values(), row["count"]) for row in tracer.rows) == [
        ("System.IO", "Sy", 1), ("caf\u00e9", "ca", 2), (long[:1365], long[:2], 1), (long[:1365], long[:2], 2)]


@pytest.mark.host
def test_half_a_surrogate_pair_is_shown_as_bytes(lab):
    assert lab.play(["hit(long n, char16_t *text)"], ("hit", 0, wide("a\ud83db", "utf-16-le"))).values == [[0, r"a\xed\xa0\xbdb"]]


@pytest.mark.host
def test_a_byte_and_its_escape_are_two_keys(lab):
    rows = lab.play(["count", "--by", "text", HIT], ("hit", 0, b"\xff"), ("hit", 0, b"\xff"), ("hit", 0, r"\xff")).rows
    assert [(row["key"], row.get("hex"), row["count"]) for row in rows] == [
        ({"text": r"\xff"}, {"text": "ff"}, 2), ({"text": r"\xff"}, None, 1)]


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
