"""The trial Submission, which `helm test` and `doctor` run."""

from codabench_operator.api.policy import Network, NetworkMode
from codabench_operator.api.queues import Queue
from codabench_operator.api.settings import Settings
from codabench_operator.api.sources import Source
from codabench_operator.api.spec import Ingestion, Scoring, Spec
from codabench_operator.api.status import Status
from codabench_operator.protocol import SHIM

DATASET = {"question": "42\n"}
# Each of these scores is 1 or 0.
LOOKUP, INGESTION_GPU, SCORING_GPU = "lookup", "ingestion_gpu", "scoring_gpu"

# The image needs only a shell, since every program's container is lent a busybox.
_PRELUDE = f"""\
set -e
busybox={SHIM}/busybox
if [ -e /dev/nvidiactl ] || [ -e /dev/dxg ]; then gpu=1; else gpu=0; fi
$busybox ls /app/data >/dev/null
"""
# Any reply will do, because a cluster may have another domain. The name never leaves the cluster.
_INGESTION = f"""\
read answer </app/input_data/question
lookup=0
for try in 1 2; do
    case $($busybox nslookup -type=a kubernetes.default.svc.cluster.local 2>&1) in
        *Server:*) lookup=1; break ;;
    esac
done
printf 'answer: %s\\n{LOOKUP}: %s\\n{INGESTION_GPU}: %s\\n' $answer $lookup $gpu >/app/output/found
"""
_SCORING = f"""\
[ ! -e /app/reference ] || $busybox ls /app/reference >/dev/null
{{ $busybox cat /app/input/res/found; echo "{SCORING_GPU}: $gpu"; }} >/app/output/scores.txt
"""


def trial_spec(
    image: str,
    settings: Settings,
    *,
    mode: NetworkMode = NetworkMode.INTERNET,
    dataset: Source | None = None,
    queue: Queue | None = None,
) -> Spec:
    """Returns a spec that scores only if `DATASET` passes through both programs.

    With `queue`, it has that queue's resources, placement and claims, but for the one that would hide
    `DATASET`.
    """
    queue = queue or Queue()
    claims, reference = settings.queue_claims(queue), queue.scoring.reference_data
    return Spec(
        image=image,
        entrypoint=["env"],
        # The site may keep these claims for confidential Submissions.
        confidential=queue.policy.confidential or any(map(settings.allow.is_confidential, claims)),
        network=Network(mode=mode),
        placement=queue.placement,
        volumes=queue.volumes,
        submission=Source(files={"empty": ""}),
        ingestion=Ingestion(
            program=_program(_INGESTION),
            input_data=dataset or Source(files=DATASET),
            resources=queue.ingestion.resources,
            fail_on_error=True,
        ),
        scoring=Scoring(
            program=_program(_SCORING),
            reference_data=reference and Source(claim=reference),
            resources=queue.scoring.resources,
        ),
    )


def has_scored(status: Status) -> bool:
    return (status.scores or {}).get("answer") == int(DATASET["question"])


def _program(script: str) -> Source:
    return Source(files={"metadata.yaml": "command: sh run.sh\n", "run.sh": _PRELUDE + script})
