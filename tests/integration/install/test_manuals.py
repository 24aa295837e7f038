"""The man pages against each tool's --help."""
import re

import pytest

from install_support import ROOT, TOOLS, options_in_help, run

pytestmark = pytest.mark.host


@pytest.mark.parametrize("tool", TOOLS)
def test_the_page_has_an_entry_for_each_option_and_no_other(build, tool):
    (page,) = (ROOT / "docs/man").glob(f"{tool}.*")
    shown = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=2000n", page)
    assert shown.stderr == ""
    entries = set(re.findall(r"^ +(?:(-\w)(?: \S+)?, )?(--\w[\w-]*)", shown.stdout, re.M))
    assert entries == {(short, long) for short, long, _ in options_in_help(build / tool)}
