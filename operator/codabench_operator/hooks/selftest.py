"""The `helm test` hook, which scores one small Submission in the operator's own image to avoid a pull."""

import asyncio
import secrets

from codabench_operator.api import names
from codabench_operator.api.manifest import manifest
from codabench_operator.api.status import Phase
from codabench_operator.kube.client import SUBMISSIONS, Kube
from codabench_operator.kube.store import SubmissionStore
from codabench_operator.service import process
from codabench_operator.trial import awaits_isolation, has_scored, trial_spec

TEST_LABEL = f"{names.GROUP}/helm-test"


async def _test() -> None:
    settings = process.load_settings()
    name = f"helm-test-{secrets.token_hex(3)}"
    spec = trial_spec(settings.image.name, settings)
    kube = Kube.in_cluster(process.namespace())
    changed = asyncio.Event()
    labels = {TEST_LABEL: name}
    store = SubmissionStore(lambda _: changed.set(), selector=f"{TEST_LABEL}={name}")
    await kube.create(SUBMISSIONS, manifest(name, spec, labels=labels))
    watch = asyncio.create_task(store.watch(kube))
    try:
        while True:
            await changed.wait()
            changed.clear()
            if not (submission := store.get(name)):
                raise SystemExit(f"The Submission {name} was deleted.")
            status = submission.status
            print(f"{status.phase}: {status.public_message or ''}")
            if awaits_isolation(status):
                await kube.delete(SUBMISSIONS, name)
                raise SystemExit(f"The trial cannot start: {status.reason}. {status.public_message}")
            if status.phase.final or status.phase is Phase.AWAITING_APPROVAL:
                break
        if not has_scored(status):
            raise SystemExit(f"The trial did not score. See: kubectl describe submission {name}")
        await kube.delete(SUBMISSIONS, name)
    finally:
        watch.cancel()
        await kube.close()


def main() -> None:
    process.run(_test)
