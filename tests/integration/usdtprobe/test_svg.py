"""The flame graph of --format svg."""
import random
import re
from collections import Counter, namedtuple
from xml.etree import ElementTree

import pytest

from usdt_lab import BEGIN, HIT

pytestmark = pytest.mark.host
SVG = "{http://www.w3.org/2000/svg}"
WIDTH = 1180
Box = namedtuple("Box", "name weight x y width label")


def graphs(tracer):
    """Each graph's heading and boxes."""
    def box(title, rect, text):
        name, weight = re.fullmatch(r"(?s)(.*) \((\S+)(?: hits?)?, [\d.]+%\)", title.text).groups()
        return Box(name, weight, *(float(rect.get(name)) for name in ("x", "y", "width")), text.text or "")

    return [(graph[0].text, [box(*element) for element in graph[1:]])
            for graph in ElementTree.fromstring(tracer.out).findall(f"{SVG}g")]


def paths(boxes):
    """Weights by path, as one reads them off the picture: each box stands on the one below its middle."""
    found = {}
    for box in sorted(boxes, key=lambda box: -box.y):
        below = [other for other in found if other.y > box.y and other.x < box.x + box.width / 2 < other.x + other.width]
        found[box] = (*(other.name for other in below), box.name)
    return {path: box.weight for box, path in found.items()}


def test_the_picture_has_the_paths_and_weights_of_the_rows(lab):
    choose = random.Random(1).choice
    hits = [("hit", choose(range(1, 13)), choose(["fig", "pear", "plum"])) for _ in range(100)]
    ((heading, boxes),) = graphs(lab.play(["count", HIT, "--by", "text,n % 2,n % 3", "--sum", "n"], *hits, form="svg"))
    expected = Counter()
    for _, n, text in hits:
        for depth in range(1, 5):
            expected[("all", text, str(n % 2), str(n % 3))[:depth]] += n
    assert heading == "sum" and paths(boxes) == {path: str(weight) for path, weight in expected.items()}
    for box in boxes:
        assert box.width == pytest.approx(WIDTH * int(box.weight) / expected["all",], abs=0.01)


def test_a_stack_has_the_frames_of_its_folded_line(lab):
    words = ["count", HIT, "--by", "text", "--stack"]
    folded = lab.play(words, ("hit", 0, "fig"), form="folded").out
    ((_, boxes),) = graphs(lab.play(words, ("hit", 0, "fig"), form="svg"))
    assert "main" in folded and ";".join(box.name for box in boxes) + " 1\n" == "all;" + folded


@pytest.mark.parametrize("order, names", [("count", ["pear", "fig"]), ("key", ["fig", "pear"])])
def test_siblings_follow_sort(lab, order, names):
    hits = [("hit", 0, text) for text in ("fig", "pear", "pear")]
    ((_, boxes),) = graphs(lab.play(["count", HIT, "--by", "text", "--sort", order], *hits, form="svg"))
    assert [box.name for box in sorted(boxes[1:], key=lambda box: box.x)] == names


def test_traced_text_stays_text(lab):
    shown = {"<script>alert(1)</script>": None, "]]>&amp;<!--": None, "\" onload='x' (a;b)": None, "漢字" * 30: None,
             "a\x01\n\x1b": r"a\x01\n\x1b", b"\xff\xed\xa0\x80": r"\xff\xed\xa0\x80", "\ufffe\uffff": r"\xef\xbf\xbe\xef\xbf\xbf",
             "": '""', "x" + "é" * 600: "x" + "é" * 511 + "..."}
    tracer = lab.play(["count", HIT, "--by", "text"], *[("hit", 0, text) for text in shown], form="svg")
    ((_, boxes),) = graphs(tracer)
    assert sorted(box.name for box in boxes[1:]) == sorted(name or text for text, name in shown.items())
    assert all(box.label and box.name.startswith(box.label.removesuffix("..")) for box in boxes)
    assert "漢字漢字漢字漢.." in [box.label for box in boxes]
    assert tracer.out.count("<script") == 1 and re.findall(r"\w+://[^\"]*", tracer.out) == [SVG[1:-1]]


def test_each_question_has_its_own_graph(lab):
    (lab.folder / "q").write_text(f"hits: count '{HIT}' --by text --top 1\nspans: latency '{BEGIN}' end --by text\n"
                                  f"sums: count '{HIT}' --by text --sum n\nnone: count '{HIT}' --if 'n > 9'\n")
    tracer = lab.play(["run", "q"], ("hit", -1, "fig"), ("hit", 2, "pear"), ("begin", 0, "nap"), ("end",), form="svg")
    assert [(heading, [box.name for box in boxes]) for heading, boxes in graphs(tracer)] == [
        ("hits: hits; the first 1 of 2 rows", ["hits", "fig"]), ("spans: time", ["spans", "nap"]),
        ("sums: sum; without 1 negative row", ["sums", "pear"]), ("none: hits; there is nothing to draw", [])]
    assert "cannot show a negative total" in tracer.err


@pytest.mark.parametrize("key, rest", [("n", 50_000), ("n % 5000" + ",n % 5000 + 1" * 9, None)], ids=["wide", "deep"])
def test_many_rows_make_a_small_file_that_loses_no_weight(lab, key, rest):
    key = ",".join(f"k{i}={part}" for i, part in enumerate(key.split(",")))
    tracer = lab.play(["count", "tick(long n)", "--by", key], ("ticks", 50_000), form="svg")
    ((_, (root, *boxes)),) = graphs(tracer)
    lowest = [box for box in boxes if box.y == boxes[0].y]
    assert len(tracer.out) < 5 << 20 and int(root.weight) == sum(int(box.weight) for box in lowest) == 50_000
    assert any(box.name == f"({rest or 1} more)" for box in boxes)


@pytest.mark.parametrize("words, message", [(["trace"], "are for summaries"), (["count", "-i", "1s"], "leave out -i")])
def test_what_makes_no_picture_is_refused(lab, words, message):
    assert message in lab.refusal(*words, "hit", "-b", lab.program, "--format", "svg", status=2)
