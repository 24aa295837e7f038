"""The table of hist and latency, and the order of rows."""
import re

import pytest

from usdt_lab import BEGIN, HIT

pytestmark = pytest.mark.host

# Each order puts another key first.
VALUES = {"often": [1] * 300, "heavy": [30] * 100, "steady": [50, 50], "tail": [1] * 9 + [60],
          "spike": [0] * 199 + [63], "a10": [2], "a9": [3]}
ORDERS = {
    None: ["heavy", "often", "steady", "tail", "spike", "a9", "a10"],
    "total": ["heavy", "often", "steady", "tail", "spike", "a9", "a10"],
    "count": ["often", "spike", "heavy", "tail", "steady", "a9", "a10"],
    "mean": ["steady", "heavy", "tail", "a9", "a10", "often", "spike"],
    "p99": ["tail", "steady", "heavy", "a9", "a10", "often", "spike"],
    "max": ["spike", "tail", "steady", "heavy", "a9", "a10", "often"],
    "key": ["a9", "a10", "heavy", "often", "spike", "steady", "tail"],
}
HITS = [("hit", n, text) for text, values in VALUES.items() for n in values]
HIST = ["hist", HIT, "--of", "n", "--by", "text"]


def keys_in(text):
    return list(dict.fromkeys(re.findall(rf"\b({'|'.join(VALUES)})\b", text)))


def test_hist_has_a_line_for_each_key(lab):
    out = lab.play([*HIST, "--top", 4], *HITS, form="text").out
    assert out == """\
   COUNT     TOTAL      MEAN       P50       P90       P99       MAX  text
     100      3000        30        30        30        30        30  "heavy"
     300       300         1         1         1         1         1  "often"
       2       100        50        50        50        50        50  "steady"
      10        69      6.90         1         1        60        60  "tail"
(3 more)
"""


def test_latency_has_a_line_for_each_key(lab):
    out = lab.play(["latency", BEGIN, "end", "--by", "text"], ("begin", 1, "outer"), ("begin", 2, "inner"), ("end", 2),
                   ("end", 1), form="text").out
    heading, *rows = (line.split() for line in out.splitlines())
    assert heading == ["COUNT", "TOTAL", "SELF", "MEAN", "P50", "P90", "P99", "MAX", "text"]
    assert [(row[0], row[-1]) for row in rows] == [("1", '"outer"'), ("1", '"inner"')]
    assert all(re.fullmatch(r"[\d.]+[num]?s", cell) for row in rows for cell in row[1:-1])


def test_bars_are_drawn_on_request_or_without_keys(lab):
    hits = ("hit", 1, "fig"), ("hit", 2, "pear")
    out = lab.play([*HIST, "--bars"], *hits, form="text").out
    assert re.fullmatch(r'text="pear"\ncount 1 .*\n  2 +1 \|#+\|\n\ntext="fig"\ncount 1 .*\n  1 +1 \|#+\|\n', out)
    assert lab.play(["hist", HIT, "--of", "n"], *hits, form="text").out.count("|#") == 2


@pytest.mark.parametrize("form", ["text", "json", "folded", "prometheus"])
def test_sort_orders_rows_and_chooses_the_top(lab, form):
    puppet = lab.puppet()
    (lab.folder / "q").write_text("".join(
        f"q_{order}: hist '{HIT}' --of n --by text --top 5 {f'--sort {order}' if order else ''}\n" for order in ORDERS))
    tracer = lab.trace("run", "q", "-p", puppet.pid, form=form)
    for hit in HITS:
        puppet.do(*hit)
    parts = re.split(r"q_(None|[a-z0-9]+)", tracer.stop().out)
    for order, keys in ORDERS.items():
        own = "".join(text for name, text in zip(parts[1::2], parts[2::2]) if name == str(order))
        assert keys_in(own) == keys[:5], order


def test_a_count_is_sorted_by_the_mean_of_its_sum(lab):
    out = lab.play(["count", HIT, "--by", "text", "--sum", "n", "--sort", "mean"], *HITS, form="text").out
    assert out.split()[:4] == ["COUNT", "SUM", "MEAN", "text"] and keys_in(out) == ORDERS["mean"]


def test_the_sort_of_a_run_applies_where_it_fits(lab):
    (lab.folder / "q").write_text(f"h: hist '{HIT}' --of n --by text\nc: count '{HIT}' --by text\n"
                                  f"k: count '{HIT}' --by text --sort key\n")
    rows = lab.play(["run", "q", "--sort", "max"], *HITS).rows
    for question, order in ("h", "max"), ("c", "count"), ("k", "key"):
        assert [row["key"]["text"] for row in rows if row["question"] == question] == ORDERS[order]


@pytest.mark.parametrize("words, message", [
    (["count", "hit", "--sort", "size"], "--sort takes one of count, total"),
    (["count", "hit", "--sort", "total"], "add --sum"),
    (["count", "hit", "--sum", "arg0", "--sort", "p99"], "--sort p99 needs a histogram"),
    (["hist", "hit", "--of", "arg0", "--sort", "self"], "--sort self needs spans"),
    (["trace", "hit", "--sort", "count"], "--sort is for the rows of a summary"),
    (["latency", "begin", "end", "--slowest", "3", "--sort", "max"], "--sort is for the rows of a summary"),
    (["count", "hit", "--bars"], "--bars is for"),
    (["latency", "begin", "end", "--over", "1ms", "--bars"], "--bars is for"),
    (["hist", "hit", "--of", "arg0", "--bars", "--format", "json"], "--bars is for"),
])
def test_an_option_that_does_not_fit_is_refused(lab, words, message):
    assert message in lab.refusal(*words, "-b", lab.program, status=2)
