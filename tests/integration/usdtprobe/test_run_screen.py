"""The live screen of `run`."""
import pytest

from usdt_lab import BEGIN, HIT
from usdt_screen import open_screen

pytestmark = pytest.mark.host

QUESTIONS = f"""
fruit: count '{HIT}' --by text
sizes: hist '{HIT}' --of n
latest: trace '{HIT}'
slow: latency '{BEGIN}' end --slowest 2
"""


@pytest.fixture
def puppet(lab):
    return lab.puppet()


def watch(lab, puppet, questions=QUESTIONS, *options, lines=24):
    (lab.folder / "q").write_text(questions)
    return open_screen(lab, "run", lab.folder / "q", "-i", "100ms", "-p", puppet.pid, *options, lines=lines)


@pytest.fixture
def screen(lab, puppet):
    with watch(lab, puppet) as screen:
        screen.wait_for("^> fruit: 0 hits")
        yield screen


def test_each_question_has_a_live_panel(screen, puppet):
    for n, text in (10, "fig"), (20, "fig"), (60, "pear"):
        puppet.do("hit", n, text)
    screen.wait_for(r'^> fruit: 3 hits: 3 delivered, 0 filtered, 0 lost; 2 keys\n.*COUNT.*\n +2 .*"fig"\n +1 .*"pear"')
    screen.wait_for(r"^  sizes: .*\n.*TOTAL +MEAN +P50 +P90 +P99 +MAX\n +3 +\d+ +90 +30 +20 +60 +60 +60$")
    screen.wait_for(r'^  latest: .*\nTIME.*\n.*n=10 .*\n.*n=20 .*\n.*n=60 text="pear"')


def test_a_stream_shows_its_latest_hits_and_leaves_room_for_the_rest(screen, puppet):
    for n in range(100):
        puppet.do("hit", n, "fig")
    screen.wait_for(r"n=98 .*\n.*n=99 .*\n\n  slow: ")
    assert "n=50" not in screen.text


def test_the_slowest_spans_stay(screen, puppet):
    puppet.do("begin", 1, "outer")
    puppet.do("begin", 2, "inner")
    puppet.do("end", 2)
    screen.wait_for('DURATION.*\n.*"inner"')
    puppet.do("end", 1)
    screen.wait_for('DURATION.*\n.*"outer"\n.*"inner"')


def test_keys_select_zoom_and_sort(screen, puppet):
    for text in "fig", "fig", "pear":
        puppet.do("hit", 0, text)
    screen.wait_for(r"\b2 .*fig.*\n.*pear")
    screen.control("send-keys", "r")
    screen.wait_for(r"\b1 .*pear.*\n.*\b2 .*fig")
    screen.control("send-keys", "Tab", "z")
    screen.wait_for(r"2-2 of 4.*\n\n> sizes")
    assert "fruit" not in screen.text


def test_panels_that_do_not_fit_are_on_further_pages(lab, puppet):
    with watch(lab, puppet, "".join(f"q{n}: count hit\n" for n in range(12))) as screen:
        screen.wait_for("1-11 of 12")
        puppet.do("hit")
        screen.wait_for("1-5 of 12")
        screen.control("send-keys", "Up")
        screen.wait_for(r"11-12 of 12(.*\n)+> q11")
        for width, height in (8, 2), (1, 1), (120, 60):
            screen.control("resize-window", "-x", str(width), "-y", str(height))
        screen.wait_for(r"^  q0(.*\n)+> q11")


def test_the_answers_stay_on_the_terminal_at_the_end(lab, puppet):
    with watch(lab, puppet, lines=50) as screen:
        screen.wait_for("^> fruit")
        puppet.do("hit", 7, "fig")
        screen.control("send-keys", "q")
        screen.wait_for(r"^status=0\nrestored")
        screen.wait_for(r'^latest:\nTIME.*\n.*n=7 text="fig"(.*\n)+fruit:\n.*\n +1 +"fig"')


def test_a_message_is_shown_and_kept(lab, puppet):
    with watch(lab, puppet, "calls: count plugin:call\n", "--wait") as screen:
        screen.wait_for("^> calls")
        puppet.do("load", 0, str(lab.plugin))
        screen.wait_for(r"(?s)^> calls.*libplugin")
        screen.control("send-keys", "q")
        screen.wait_for(r"(?s)^usdtprobe: [^\n]*libplugin.*^restored")


def test_format_text_gives_plain_lines(lab, puppet):
    with watch(lab, puppet, QUESTIONS, "--format", "text") as screen:
        screen.wait_for(r"^\[\d\d:\d\d:\d\d\]\n\nfruit: no hits")


def test_each_panel_has_its_own_search(screen, puppet):
    for n, text in enumerate(["fig", "pear", "fig", "plum"]):
        puppet.do("hit", n, text)
    screen.wait_for('n=3 text="plum"')
    screen.control("send-keys", "/", "p", "e", "Enter", "Tab", "Tab", "/", "f", "i", "g", "Enter")
    screen.wait_for(r'^  fruit: .*; 1 with /pe\n.*\n.*"pear"\n\n')
    screen.wait_for(r'^> latest: .*; 2 with /fig\nTIME.*\n.*n=0 .*\n.*n=2 .*\n\n')
