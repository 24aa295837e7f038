"""A hit may use a kept copy of a string literal, which must never be out of date."""
import string
from collections import Counter

import pytest

from usdt_lab import IN_GUEST, PROGRAMS

pytestmark = pytest.mark.x86

SAY = "say(char *text, long is_new)"
BURST, EITHER = 300, -1
LETTERS = string.ascii_letters[:40]
WAYS = ["mprotect", "mprotect-again", "poke", "poke-again", "mmap", "fork", "thread", "file", "memfd"]


def counts_of(lab, way, command, *options):
    words = ["count", "--by", "text, is_new"] if command == "count" else []
    tracer = lab.run(*words, *options, SAY, "--", lab.copy(PROGRAMS / "literals"), way)
    counts = tracer.counts if words else Counter(map(tuple, tracer.values))
    return {key: count for key, count in counts.items() if key[1] != EITHER}


@pytest.mark.parametrize("options", [[], pytest.param(["--in-process"], marks=pytest.mark.host)], ids=["uprobe", "in-process"])
@pytest.mark.parametrize("command", ["count", pytest.param("trace", marks=pytest.mark.host)])
@pytest.mark.parametrize("way", WAYS)
def test_a_literal_that_changes_is_read_anew(lab, way, command, options):
    assert counts_of(lab, way, command, *options) == {("old", 0): BURST, ("new", 1): BURST}


@pytest.mark.parametrize("most", [4096] if IN_GUEST else [16, 29, 30, 4096])
def test_literals_of_each_length_are_whole_or_cut_alike_at_each_hit(lab, most):
    tracer = lab.run("--string-max", most, SAY, "--", lab.copy(PROGRAMS / "literals"), "lengths")
    seen = Counter((*hit["args"].values(), "truncated" in hit) for hit in tracer.hits)
    assert seen == {(LETTERS[40 - length:][:most], length, length > most): BURST for length in range(41)}
