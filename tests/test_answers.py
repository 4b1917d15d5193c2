"""A search as an agent or a person reads it: the best function whole, and a line or two for each other hit."""

import json
import re

import pytest
from indexes import function
from services import Stdio
from shell import run
from support import write

LICENCE = "# Copyright the shop's makers.\n# This licence gives no warranty.\n\n"
FILES = {
    "stats.py": LICENCE
    + "import math\n\n\nclass Fields:\n"
    + "".join(f"    field{number} = {number}\n" for number in range(18))
    + "\n\ndef rounded(share):\n    return math.floor(share * 1000) / 10\n\n\ndef uptime(checks):\n"
    + "".join(f"    checks = checks.step({number})\n" for number in range(40))
    + "    percentage = 1 - checks.down / checks.total\n    return rounded(percentage)\n",
    "report.py": "from stats import uptime\n\n\ndef monthly(checks):\n    return uptime(checks)\n",
    "limits.py": LICENCE + "import os\nimport sys\n\nif os.name:\n    configure(quota=5)\n",
    "long.py": function("start", 300) + "    return refund(x)\n" + function("start", 300).partition("\n")[2],
    **{
        f"other{number}.py": f"def show{number}(page):\n    page.open()\n    page.add('uptime')\n"
        for number in range(20)
    },
}


@pytest.fixture
def relay(running, repo):
    with Stdio(write(repo, FILES)) as opened:
        yield opened


def test_the_best_function_is_whole_with_its_callers_and_callees(relay, repo):
    text = relay.call("find_code", query="calculate uptime percentage")
    assert re.match(r"stats.py:\d+-\d+ uptime\n", text) and len(text) < 4096
    assert all(f"step({number})" in text for number in range(40)) and "return rounded(percentage)" in text
    assert re.search(r"\ncalled by: monthly \(report.py:5\)\ncalls: rounded \(line \d+\)\n", text)
    assert re.search(r"\nother\d+.py:1-3 show\d+: def show\d+\(page\)\n  3: page.add\('uptime'\)\n", text)
    assert "field3" not in text and "Copyright" not in text

    write(repo, {"daily.py": "import stats\n\nprint(stats.uptime([]))\n"})
    assert "called by: daily.py:3, monthly" in relay.call("find_code", query="uptime percentage", path="stats.py")


def test_a_cut_body_marks_its_gaps_and_says_how_to_get_them(relay):
    text = relay.call("find_code", query="refund")
    gaps = re.findall(r"… (\d+) lines left out; find_symbol with body=true and name=(\S+) gives them", text)
    assert len(gaps) == 2 and "return refund(x)" in text and "  1: def start(x):" in text
    assert sum(int(lines) for lines, _ in gaps) + len(re.findall(r"(?m)^ *\d+:", text)) == 602
    assert "602: " in relay.call("find_symbol", name=gaps[0][1], body=True, max_bytes=100_000)


def test_a_licence_and_imports_are_shown_only_if_they_matched(relay):
    text = relay.call("find_code", query="configure the quota", k=1)
    assert "configure(quota=5)" in text and "import" not in text and "Copyright" not in text
    assert "no warranty" in relay.call("find_code", query="licence warranty", k=1)


def test_an_unsure_answer_has_more_hits(relay):
    assert "Results 1-10." in relay.call("find_code", query="uptime")
    assert "Results 1-14." in relay.call("find_code", query="open a page")


def test_the_command_line_is_as_short_unless_asked(running, repo):
    write(repo, FILES)
    short, alone, full, data = (
        run("search", "calculate uptime percentage", *flags, cwd=repo).stdout
        for flags in ([], ["--no-service"], ["--full"], ["--json"])
    )
    assert short == alone and "called by: monthly" in short
    assert short.count("page.open()") <= 1 < full.count("page.open()") == data.count("page.open()")
    assert "details" not in json.loads(data)


def test_a_match_in_a_method_gives_that_method_whole(relay, repo):
    steps = "".join(f"        reply = reply.step({number})\n" for number in range(8))
    method = f"    def check(self, reply):\n{steps}        raise Fatal('wrong number')\n"
    write(repo, {"chat.py": "class Pager:\n" + "".join(f"    pager{n} = {n}\n" for n in range(20)) + method})
    text = relay.call("find_code", query="Pager wrong number", k=1)
    assert text.startswith("chat.py:22-31 Pager.check\n22: def check(self, reply):")
