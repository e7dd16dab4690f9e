"""The trial Submission, which `helm test` and `doctor` run."""

from codabench_operator.api.policy import Network, NetworkMode
from codabench_operator.api.settings import Settings
from codabench_operator.api.sources import Source
from codabench_operator.api.spec import Ingestion, Scoring, Spec

SCORES = {"answer": 42.0}


def trial_spec(image: str, settings: Settings, mode: NetworkMode = NetworkMode.INTERNET) -> Spec:
    """Returns a spec that needs only a shell, and scores only if a file passes through both programs."""
    defaults = settings.defaults.volumes
    default_claims = [claim.name for claim in (defaults.data, defaults.reference) if claim]
    return Spec(
        image=image,
        entrypoint=["env"],
        # Every Submission mounts the default claims, and the site may keep those for confidential ones.
        confidential=any(map(settings.allow.is_confidential, default_claims)),
        network=Network(mode=mode),
        submission=Source(files={"question": "42\n"}),
        ingestion=Ingestion(
            program=_program("read n </app/ingested_program/question; echo $n >/app/output/answer")
        ),
        scoring=Scoring(
            program=_program('read n </app/input/res/answer; echo "answer: $n" >/app/output/scores.txt')
        ),
    )


def _program(script: str) -> Source:
    return Source(files={"metadata.yaml": "command: sh run.sh\n", "run.sh": f"set -e\n{script}\n"})
