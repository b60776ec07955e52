"""What a run records, and how it reports progress and stops."""

import pytest

from movehab.core.runtime.errors import Cancelled
from movehab.core.runtime.journal import Journal


def test_a_sentence_is_said_once_but_equal_losses_add_up():
    journal = Journal()
    for _ in range(2):
        journal.method("Fixes were thinned.")
        journal.drop(5, "fixes", "too fast")
        journal.drop(0, "fixes", "too slow")
    assert list(map(str, journal.entries)) == [
        "Fixes were thinned.",
        "Dropped 5 fixes: too fast.",
        "Dropped 5 fixes: too fast.",
    ]


def test_a_draft_counts_only_once_it_is_adopted_and_keeps_its_label():
    journal = Journal()
    drafts = {label: journal.draft() for label in ("winter", "summer", "abandoned")}
    for draft in drafts.values():
        draft.warn("Few fixes.")
    journal.adopt(drafts["winter"], "winter")
    journal.adopt(drafts["summer"], "summer")
    assert list(map(str, journal.entries)) == ["winter: Few fixes.", "summer: Few fixes."]


def test_a_draft_shows_its_stages_at_once_and_an_aside_never():
    journal = Journal()
    journal.draft().draft().part(0, 1, "Fitting")
    journal.draft().aside().part(0, 1, "Trying again")
    assert [entry.text for entry in journal.entries] == ["Fitting"]


def test_progress_nests_and_never_falls():
    journal = Journal()
    journal.part(0.2, 0.6).part(0.5, 1).tick(0.5)
    assert journal.done == pytest.approx(0.5)
    journal.tick(0.1)
    journal.aside().tick(1)
    assert journal.done == pytest.approx(0.5)


def test_cancelling_reaches_every_part():
    journal = Journal()
    inner = journal.part(0, 0.5).draft().aside()
    journal.cancel()
    with pytest.raises(Cancelled):
        inner.tick()
