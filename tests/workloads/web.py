"""python3.11 -I -S web.py
Two forked workers each serve /report, /export and /cache once. Expected: fetch_rows, under render_report,
sleeps 80 ms; encode_rows computes for 30 ms; and the only collections are those of make_cycles."""
import gc, os, time
gc.disable()
def fetch_rows(): time.sleep(0.08)
def render_report(): fetch_rows()
def encode_rows():
    until = time.thread_time() + 0.03
    while time.thread_time() < until: sum(range(1000))
def make_cycles():
    for _ in range(100):
        a = []; a.append(a)
    gc.collect()
def handle(path): {"/report": render_report, "/export": encode_rows, "/cache": make_cycles}[path]()
for _ in range(2):
    if not os.fork():
        for path in "/report", "/export", "/cache": handle(path)
        os._exit(0)
os.wait(); os.wait()
