"""How programs end, and the status that each ending leads to."""

from tests.support.specs import spec
from tests.unit.inputs.podless import SCORES_OK, Script

FINDS_NO_PREDICTIONS = Script(
    exit_code=1, stderr="FileNotFoundError: '/app/input/res/private_predictions.csv'"
)


def test_the_message_leads_with_the_crash_that_left_nothing_to_score(podless):
    crash = Script(exit_code=1, stderr="KeyError: 'private key'")
    podless.run(spec(), ingestion=crash, scoring=FINDS_NO_PREDICTIONS)
    public = podless.fails("IngestionFailed", None, detail=["private key"])
    assert public.startswith("The ingestion program exited with code 1")


def test_a_crash_that_ingestion_caught_is_pointed_out(podless):
    podless.run(spec(), ingestion=Script(stderr="private failure"), scoring=FINDS_NO_PREDICTIONS)
    words = "The ingestion program wrote no predictions"
    podless.fails("ScoringFailed", None, words, detail=["private failure"])


def test_scores_do_not_count_after_an_error(podless):
    podless.run(spec(None), scoring=Script(SCORES_OK.writes, exit_code=3))
    podless.fails("ScoringFailed", None, "The scoring program exited with code 3")


def test_a_scorer_that_waits_for_a_dead_ingestion_is_not_blamed(podless):
    podless.run(
        spec(ingestion={"duringScoring": True}, scoring={"timeLimitSeconds": 5}),
        ingestion=Script(exit_code=1, stderr="private last words"),
        scoring=Script(hangs=True),
    )
    public = podless.fails("IngestionFailed", None, detail=["private last words"])
    assert public.startswith("The ingestion program exited with code 1")
