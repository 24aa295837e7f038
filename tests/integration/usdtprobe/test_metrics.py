"""The series that --listen serves: their names, their values, and how long they stay."""
import pytest

from metrics_lab import ANY_PORT, check_with_promtool, family, parse_samples, question_file, serve
from usdt_lab import BEGIN, HIT, wait_until

pytestmark = pytest.mark.host
OTHER = "(other)"


def start(lab, *lines, options=()):
    puppet = lab.puppet()
    return puppet, serve(lab, "run", question_file(lab, *lines), *options, "-p", puppet.pid)


def by_key(samples, name="usdtprobe_hits_total"):
    """For a metric that has one label."""
    return {labels.split('"')[1]: value for labels, value in family(samples, name).items()}


def fire(puppet, texts):
    for text in texts:
        puppet.do("hit", 0, text)


def test_metrics_have_the_questions_names_and_the_keys_labels(lab):
    puppet, exporter = start(lab, f"cache-hits: count '{HIT}' --by kind=text,probes=n,stack=n+1 --sum n",
                             f"sizes: hist '{HIT}' --of n", f"calls: latency '{BEGIN}' end --by text",
                             f"large: trace '{HIT}' --if 'n > 4'")
    for command in ("hit", 3, "a"), ("hit", 3, "a"), ("hit", 100, 'b"\n'), ("begin", 0, "c"), ("end",):
        puppet.do(*command)
    check_with_promtool(page := exporter.page())
    samples = parse_samples(page)
    a, b = 'kind="a",probes="3",stack="4"', r'kind="b\"\n",probes="100",stack="101"'
    assert family(samples, "usdtprobe_cache_hits_total") == {a: 2, b: 1}
    assert family(samples, "usdtprobe_cache_hits_summed") == {a: 6, b: 100}
    assert samples.items() >= {"usdtprobe_sizes_count": 3, "usdtprobe_sizes_sum": 106, 'usdtprobe_sizes_bucket{le="1"}': 0,
                               'usdtprobe_sizes_bucket{le="3"}': 2, 'usdtprobe_sizes_bucket{le="127"}': 3,
                               'usdtprobe_calls_seconds_count{text="c"}': 1, "usdtprobe_large_total": 1}.items()
    for shared in "lost_total", "gaps_total", "gap_seconds_total", "expired_hits_total":
        assert by_key(samples, f"usdtprobe_{shared}") == {"cache-hits": 0, "sizes": 0, "calls": 0, "large": 0}


@pytest.mark.parametrize("words", [["count", "--by", "text", "--sum", "n", HIT], ["hist", "--of", "n", HIT]], ids=["count", "hist"])
def test_a_single_question_is_served_as_its_file_is_written(lab, words):
    puppet = lab.puppet()
    exporter = serve(lab, *words, "-p", puppet.pid, form="prometheus")
    for n in -5, 1, 1000:
        puppet.do("hit", n, "a")
        served = exporter.scrape()
    written = parse_samples(exporter.tracer.stop().out)
    assert served.items() > written.items() and all('probes="demo:hit"' in series for series in written)


@pytest.mark.parametrize("options, name", [([], "usdtprobe_latency_seconds_count"), (["--over", "1ms"], "usdtprobe_slow_spans_total")])
def test_the_latency_command_has_fixed_names(lab, options, name):
    puppet = lab.puppet()
    exporter = serve(lab, "latency", *options, "-p", puppet.pid, "begin", "end")
    for command in ("begin",), ("sleep", 2), ("end",):
        puppet.do(*command)
    assert by_key(exporter.scrape(), name) == {"begin end": 1}


def test_series_that_are_known_beforehand_start_at_zero(lab):
    samples = start(lab, f"calls: latency '{BEGIN}' end", f"hits: trace '{HIT}'", "probes: count hit tick")[1].scrape()
    assert by_key(samples, "usdtprobe_probes_total") == {"demo:hit": 0, "demo:tick": 0}
    assert samples["usdtprobe_calls_seconds_count"] == samples["usdtprobe_hits_total"] == 0


@pytest.mark.parametrize("output", [["--listen", ANY_PORT], ["--format", "prometheus"]], ids=["listen", "file"])
@pytest.mark.parametrize("first, second, name", [
    ("a: count hit", "lost: count hit", "usdtprobe_lost_total"),
    ("a: count hit", "gap-seconds: trace hit", "usdtprobe_gap_seconds_total"),
    ("a: hist hit --of arg0", "a_count: hist hit --of arg0", "usdtprobe_a_count"),
    ("a-count: count hit", "a: hist hit --of arg0", "usdtprobe_a_count"),
    ("a: latency begin end", "a_seconds: hist hit --of arg0", "usdtprobe_a_seconds"),
    ("a: count hit --sum arg0", "a_summed: hist hit --of arg0", "usdtprobe_a_summed")])
def test_names_that_collide_are_refused_with_their_line(lab, output, first, second, name):
    questions = question_file(lab, first, "", second)
    message = lab.refusal("run", questions, *output, "-b", lab.program, status=2)
    assert f"{questions}:3: " in message and f"{name}," in message


def test_such_names_are_fine_without_prometheus(lab):
    assert lab.play(["run", question_file(lab, "lost: count hit")], ("hit",)).counts == {"demo:hit": 1}


def test_keys_that_read_the_same_are_one_series(lab):
    puppet = lab.puppet()
    exporter = serve(lab, "run", question_file(lab, "hits: count --by key 'hit(long n, char *key)' 'begin(long key)'"),
                     "-p", puppet.pid, form="prometheus")
    for command in ("hit", 0, "5"), ("begin", 5), ("hit", 0, "?"), ("pointer", 8):
        puppet.do(*command)
    assert by_key(exporter.scrape()) == by_key(parse_samples(exporter.tracer.stop().out)) == {"5": 2, "?": 2}


def test_streaming_latency_counts_all_spans_or_those_over_its_time(lab):
    puppet, exporter = start(lab, f"calls: latency '{BEGIN}' end --slowest 1 --stack", f"slow: latency '{BEGIN}' end --over 20ms",
                             f"never: latency '{BEGIN}' end --over 1h --slowest 1")
    for command in ("begin", 0, "slow"), ("sleep", 30), ("end",):
        puppet.do(*command)
    assert exporter.scrape().items() >= {"usdtprobe_slow_total": 1, "usdtprobe_never_total": 0}.items()
    for command in [("begin",), ("end",)] * 20:
        puppet.do(*command)
    check_with_promtool(page := exporter.page())
    samples = parse_samples(page)
    assert samples["usdtprobe_calls_seconds_count"] == 21 and samples["usdtprobe_calls_seconds_sum"] >= 0.03
    assert exporter.tracer.stop().out.count("do_begin") == 1


def test_stacks_keep_their_series_between_scrapes(lab):
    puppet, exporter = start(lab, "hits: count bottom --stack")
    for count in 1, 2, 3:
        puppet.do("descend", 1), puppet.do("descend", 2)
        assert list(by_key(exporter.scrape()).values()) == [count, count]


def test_lost_hits_are_counted(lab):
    puppet, exporter = start(lab, f"unreadable: hist '{HIT}' --of '*(u8 *)8'", f"hits: count '{HIT}'")
    puppet.do("hit")
    assert by_key(exporter.scrape(), "usdtprobe_lost_total") == {"unreadable": 1, "hits": 0}


def test_a_gap_shows_while_it_lasts(lab):
    puppet = lab.puppet()
    puppet.do("move")
    exporter = serve(lab, "count", "-p", puppet.pid, HIT)
    wait_until(lambda: by_key(exporter.scrape(), "usdtprobe_gaps_total") == {"demo:hit": 1}, "the gap")


def test_an_idle_series_expires_after_a_scrape_has_seen_it(lab):
    puppet, exporter = start(lab, f"hits: count '{HIT}' --by text", f"probes: count '{HIT}'", f"all: hist '{HIT}' --of n",
                             options=["--expire", "10ms", "-i", "10ms", "--format", "json"])
    fire(puppet, "a")
    wait_until(lambda: len(exporter.tracer.rows) == 3, "a harvest")
    puppet.do("sleep", 50)
    assert by_key(exporter.scrape()) == {"a": 1}
    samples = exporter.scrape()
    assert by_key(samples) == {} and by_key(samples, "usdtprobe_expired_hits_total") == {"hits": 1, "probes": 0, "all": 0}
    assert by_key(samples, "usdtprobe_probes_total") == {"demo:hit": 1} and samples["usdtprobe_all_count"] == 1
    fire(puppet, "aa")
    assert by_key(exporter.scrape()) == {"a": 2}


def test_keys_without_room_count_as_other_until_there_is_room_again(lab):
    puppet, exporter = start(lab, f"hits: count '{HIT}' --by text --max-keys 2", options=["--expire", "10ms"])
    fire(puppet, "abcde")
    assert by_key(exporter.scrape()) == {"a": 1, "b": 1, OTHER: 3}
    for text in "fghij":
        wait_until(lambda: by_key(exporter.scrape()) == {OTHER: 3}, "the series to expire")
        fire(puppet, text)
        assert by_key(exporter.scrape()) == {text: 1, OTHER: 3}
    assert exporter.tracer.stop().totals == (10, 0, 0) and exporter.tracer.err.count("too many keys") == 1


def test_a_page_has_a_limit_and_still_counts_every_hit(lab):
    puppet, exporter = start(lab, "ticks: hist 'tick(long n)' --of n --by n")
    puppet.do("ticks", 15000)
    page = exporter.page()
    counts = [int(line.split()[-1]) for line in page.splitlines() if line.startswith("usdtprobe_ticks_count")]
    assert len(page) < 32 << 20 and 5000 < len(counts) < sum(counts) == 15000


def test_with_top_no_counter_falls_and_the_sum_is_right(lab):
    puppet, exporter = start(lab, f"hits: count '{HIT}' --by text --top 2")
    fire(puppet, "aaabb")
    assert by_key(exporter.scrape()) == {"a": 3, "b": 2}
    fire(puppet, "cccd")
    assert by_key(exporter.scrape()) == {"a": 3, "b": 2, OTHER: 4}
    # c is now more than twice as busy as b, and gets a series. b keeps its own until that expires.
    fire(puppet, "c" * 8)
    risen = by_key(exporter.scrape())
    assert risen.keys() == {"a", "b", "c", OTHER} and sum(risen.values()) == 17
    fire(puppet, "bcd")
    assert by_key(exporter.scrape()) == {"a": 3, "b": 3, "c": risen["c"] + 1, OTHER: risen[OTHER] + 1}


def test_sort_chooses_the_keys_that_get_a_series(lab):
    puppet, exporter = start(lab, f"hits: count '{HIT}' --by text --sum n --sort mean --top 1")
    for n, text in (5, "large"), (4, "often"), (4, "often"):
        puppet.do("hit", n, text)
    assert by_key(exporter.scrape()) == {"large": 1, OTHER: 2}


def test_a_key_that_has_left_the_top_expires_though_it_has_hits(lab):
    puppet, exporter = start(lab, f"hits: count '{HIT}' 'tick(long n)' --by probe --top 1", options=["--expire", "300ms"])
    fire(puppet, "a")
    assert by_key(exporter.scrape()) == {"demo:hit": 1}
    fired = 1

    def has_expired():
        nonlocal fired
        puppet.do("ticks", 100), puppet.do("hit")
        fired += 101
        samples = exporter.scrape()
        assert sum(by_key(samples).values()) + by_key(samples, "usdtprobe_expired_hits_total")["hits"] == fired
        return by_key(samples).keys() == {"demo:tick", OTHER}

    wait_until(has_expired, "the series to expire")
