"""Starts tracers that serve /metrics on loopback, and reads what they serve."""
import http.client
import re
import socket
import subprocess

from usdt_lab import LIMIT_S

ANY_PORT = "127.0.0.1:0"
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n"


def check_with_promtool(text):
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr + text


def parse_samples(text):
    """The value of each series, by its name and labels as they are written. None may stand twice."""
    pairs = [line.rsplit(" ", 1) for line in text.split("\n") if line and not line.startswith("#")]
    samples = {series: float(value) for series, value in pairs}
    assert len(samples) == len(pairs), text
    return samples


def family(samples, name):
    """The values of one metric, by what stands between the braces."""
    return {series[len(name) + 1:-1]: value for series, value in samples.items() if series.split("{")[0] == name}


def question_file(lab, *lines):
    path = lab.folder / f"{len(lab.tracers)}.questions"
    path.write_text("\n".join(lines))
    return path


class Exporter:
    """A tracer's HTTP server, at the first address that stderr names."""

    def __init__(self, tracer):
        self.tracer = tracer
        self.addresses = [(host.strip("[]"), int(port))
                          for host, port in re.findall(r"serving http://(\S+):(\d+)/metrics", tracer.err)]

    def request(self, method="GET", path="/metrics", **settings):
        """(status, content type, body)"""
        connection = http.client.HTTPConnection(*self.addresses[0], timeout=LIMIT_S)
        try:
            connection.request(method, path, **settings)
            response = connection.getresponse()
            return response.status, response.getheader("Content-Type"), response.read().decode()
        finally:
            connection.close()

    def page(self):
        status, _, body = self.request()
        assert status == 200
        return body

    def scrape(self):
        return parse_samples(self.page())

    def connect(self, first_bytes=b""):
        client = socket.create_connection(self.addresses[0], timeout=LIMIT_S)
        client.sendall(first_bytes)
        return client


def serve(lab, *words, address=ANY_PORT, **settings):
    return Exporter(lab.trace(*words, "--listen", address, **{"form": None, **settings}))
