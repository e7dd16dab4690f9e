"""`helm test`: scores one small Submission, in the operator's own image so that nothing else is pulled."""

import asyncio
import secrets

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.api.status import Phase
from codabench_operator.kube.client import SUBMISSIONS, Kube
from codabench_operator.kube.store import SubmissionStore
from codabench_operator.service import process

SCORER = """
answer = open("/app/input/res/answer").read()
print("answer:", answer, file=open("/app/output/scores.txt", "w"))
"""


def _trial(image: str, answer: int) -> Json:
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.KIND,
        "metadata": {"generateName": "helm-test-"},
        "spec": {
            "image": image,
            "entrypoint": ["env"],
            "submission": {"files": {"answer": str(answer)}},
            "ingestion": {
                "program": {"files": {"metadata": "command: cp /app/ingested_program/answer /app/output"}}
            },
            "scoring": {
                "program": {"files": {"metadata": "command: python score.py", "score.py": SCORER}},
                "submissionInResults": False,
            },
        },
    }


async def _test() -> None:
    image, answer = process.load_settings().image, secrets.randbelow(1000)
    kube, changed = Kube.in_cluster(process.namespace()), asyncio.Event()
    store = SubmissionStore(lambda _: changed.set())
    name = (await kube.create(SUBMISSIONS, _trial(f"{image.repository}:{image.tag}", answer)))["metadata"][
        "name"
    ]
    watch = asyncio.create_task(store.follow(kube, fieldSelector=f"metadata.name={name}"))
    try:
        while await changed.wait():
            changed.clear()
            if not (submission := store.get(name)):
                raise SystemExit(f"The Submission {name} was deleted.")
            status = submission.status
            print(f"{status.phase}: {status.public_message or ''}")
            if status.phase.final or status.phase is Phase.AWAITING_APPROVAL:
                break
        if status.scores != {"answer": answer}:
            raise SystemExit(f"The trial did not score. See: kubectl describe submission {name}")
        await kube.delete(SUBMISSIONS, name)
    finally:
        watch.cancel()
        await kube.close()


def main() -> None:
    process.run(_test)
