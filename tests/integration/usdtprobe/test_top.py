"""`top`, on a terminal of tmux's."""
import re

import pytest

from usdt_lab import HIT, TOTALS
from usdt_screen import open_screen

pytestmark = pytest.mark.host


@pytest.fixture
def puppet(lab):
    return lab.puppet()


@pytest.fixture
def screen(lab, puppet):
    with open_screen(lab, "top", "-i", "100ms", "--by", "text", "-p", puppet.pid, HIT) as screen:
        screen.wait_for(r"(?i)\btext\b")
        yield screen


def fire(puppet, **counts):
    for text, count in counts.items():
        for _ in range(count):
            puppet.do("hit", 0, text)


def row(text, count):
    return rf"^(?=.*\b{count}\b).*{text}"


def test_is_live(screen, puppet):
    fire(puppet, apple=13, cherry=27)
    screen.wait_for(row("apple", 13))
    screen.wait_for(row("cherry", 27))
    fire(puppet, apple=40)
    screen.wait_for(row("apple", 53))


def test_is_sortable(screen, puppet):
    fire(puppet, apple=13, cherry=27, banana=20)
    screen.wait_for(r"cherry.*\n.*banana.*\n.*apple")
    screen.control("send-keys", "r")
    screen.wait_for(r"apple.*\n.*banana.*\n.*cherry")


def test_is_resizable(screen, puppet):
    fire(puppet, **{f"key{n:02}": n for n in range(1, 41)})
    screen.wait_for("key40")
    for width, height in (8, 2), (1, 1), (120, 60):
        screen.control("resize-window", "-x", str(width), "-y", str(height))
    screen.wait_for("key01")


def test_traced_text_does_not_act_on_the_terminal(screen, puppet):
    puppet.do("hit", 0, "\x1b[2J\x1b]0;title\x07 caf\u00e9")
    screen.wait_for(re.escape(r"\x1b[2J") + ".*caf\u00e9")


@pytest.mark.parametrize("ending", ["q", "C-c", "exit"])
def test_ends_with_totals_and_the_terminal_restored(screen, puppet, ending):
    fire(puppet, apple=3)
    screen.wait_for("apple")
    if ending == "exit":
        puppet.finish()
    else:
        screen.control("send-keys", ending)
    screen.wait_for(r"^status=0\nrestored")
    assert TOTALS.search(screen.text).groups() == ("3", "3", "0", "0")


def test_without_a_terminal_it_points_to_count(lab, puppet):
    tracer = lab.start("top", "-p", puppet.pid, "hit", form=None)
    assert tracer.process.wait() in (1, 2) and "count" in tracer.err


def test_search_keeps_the_rows_that_hold_a_text(screen, puppet):
    fire(puppet, apple=3, Quince=2, quincé=1)
    screen.wait_for("3 keys")
    screen.control("send-keys", "-l", "/quincé")
    screen.wait_for(r'1 with /quincé\nsearch: quincé_.*\n.*\n.*"quincé"\n\n')
    screen.control("send-keys", "BSpace", "Enter", "r")
    screen.wait_for(r'2 with /quinc\nsort: .*\n.*\n.*"quincé"\n.*"Quince"\n\n')
    screen.control("send-keys", "Escape")
    screen.wait_for(r'3 keys\n(.*\n){4}.*"apple"')


def test_a_value_has_the_table_of_hist_as_far_as_it_fits(lab, puppet):
    with open_screen(lab, "top", "-i", "100ms", "--of", "n", "--by", "text", "--sort", "max", "-p", puppet.pid, HIT) as screen:
        screen.wait_for("COUNT")
        for n, text in (10, "fig"), (20, "fig"), (25, "pear"):
            puppet.do("hit", n, text)
        screen.control("resize-window", "-x", "120")
        screen.wait_for(r'COUNT +RATE/s +TOTAL +MEAN +P50 +P90 +P99 +\*MAX +text\n.*"pear"\n +2 +\d+ +30 +15 +10 +20 +20 +20 +"fig"')
        screen.control("resize-window", "-x", "60")
        screen.wait_for(r'COUNT +TOTAL +\*MAX +text\n +1 +25 +25 +"pear"')
