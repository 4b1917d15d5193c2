"""Hints lift the right hit, do little harm when they are wrong, and leave the machine only when asked to."""

import pytest
from indexes import function, many_files, paths
from providers import KEY, Provider, Reply
from support import write

from freshdex import Index
from freshdex.models import hints

QUERY = "hide most of a phone number"
FILES = many_files(12, 3) | {
    "mask.py": function("asterisk_msisdn", 12).replace("\n", "  # phone\n", 1),
    "billing.py": function("charge_invoice_stripe", 12),
    **{f"form{at}.py": function("validate_phone_number", 12) for at in range(8)},
}


@pytest.fixture
def search(repo):
    def search(query=QUERY, **options):
        with Index(repo) as index:
            return index.search(query, **options)

    write(repo, FILES)
    return search


@pytest.fixture
def chat(monkeypatch):
    with Provider() as provider:
        provider.summary = lambda query: "`asterisk`, msisdn, redact"
        for name, value in provider.environment("search").items():
            monkeypatch.setenv(name, value)
        yield provider


def test_a_right_hint_lifts_a_hit(search):
    assert "mask.py" not in paths(search())[:5]
    assert paths(search(hints=["asterisk", "formatMsisdn", "nowhere"]))[0] == "mask.py"


def test_wrong_hints_leave_the_best_hit_first(search):
    assert paths(search("validate a phone number", hints=["charge_invoice", "stripe"]))[0].startswith("form")


def test_hints_that_are_nowhere_change_nothing(search):
    plain, hinted = search("validate a phone number"), search("validate a phone number", hints=["zzyzx", "qwrt", "!"])
    assert (hinted.results, hinted.weak) == (plain.results, False)


def test_a_chat_model_writes_hints_from_the_query_alone_and_once(search, repo, chat):
    with Index(repo) as index:
        assert paths(index.search(QUERY, k=2))[0] == "mask.py"
        index.search(QUERY, k=2, offset=2)
    assert chat.summarized == [QUERY]


def test_it_is_not_asked_about_a_name_nor_when_hints_are_given(search, chat):
    search("validate_phone_number")
    search(hints=["stripe"])
    assert chat.requests == []


def test_it_is_not_asked_where_remote_providers_are_refused(search, repo, chat):
    write(repo, {".freshdex.toml": "[index]\nallow_remote = false\n"})
    results = search()
    assert (chat.requests, results.total > 0) == ([], True)
    assert any("No hints were written" in note for note in results.notes)


@pytest.mark.parametrize(
    "fault", ["hang", "trickle", "drop", Reply(401, f"Bad key {KEY}"), Reply(200, {"choices": []})]
)
def test_search_goes_on_with_a_note_when_it_fails(search, chat, monkeypatch, fault):
    monkeypatch.setattr(hints, "REQUEST_SECONDS", 0.2)
    chat.fault = lambda body: fault
    results = search()
    assert paths(results)[0].startswith("form")
    assert any("Searched without hints" in note for note in results.notes)
    assert KEY not in str(results.notes)
