"""The trial Submission, which `helm test` and `doctor` run."""

from codabench_operator.api.datasets import DataPart, DatasetFolders
from codabench_operator.api.policy import Network, NetworkMode, Policy, tightened
from codabench_operator.api.sources import Source
from codabench_operator.api.spec import Ingestion, Scoring, Spec
from codabench_operator.api.status import Status
from codabench_operator.config.queues import Queue
from codabench_operator.config.settings import Settings
from codabench_operator.protocol import SHIM
from codabench_operator.reasons import Reason
from codabench_operator.rules import mount_rules

QUESTION = {"question": "42\n"}
# A trial has these scores, each of them 1 or 0.
LOOKUP, INGESTION_GPU, SCORING_GPU = "lookup", "ingestion_gpu", "scoring_gpu"
READ: dict[DataPart, str] = {"inputData": "read_input", "referenceData": "read_reference"}

# The image needs only a shell, since every program's container is lent a busybox.
_PRELUDE = f"""\
set -e
busybox={SHIM}/busybox
if [ -e /dev/nvidiactl ] || [ -e /dev/dxg ]; then gpu=1; else gpu=0; fi
$busybox ls /app/data >/dev/null
can_read() {{
    file=$($busybox find -L "$1" -type f 2>/dev/null | $busybox head -n 1)
    if $busybox head -c 1 "$file" >/dev/null 2>&1; then echo 1; else echo 0; fi
}}
"""
# Any reply will do, because a cluster may have another domain. The name never leaves the cluster.
_INGESTION = f"""\
read answer </app/ingested_program/question
lookup=0
for try in 1 2; do
    case $($busybox nslookup -type=a kubernetes.default.svc.cluster.local 2>&1) in
        *Server:*) lookup=1; break ;;
    esac
done
printf 'answer: %s\\n{LOOKUP}: %s\\n{INGESTION_GPU}: %s\\n' $answer $lookup $gpu >/app/output/found
echo "{READ["inputData"]}: $(can_read /app/input_data)" >>/app/output/found
"""
_SCORING = f"""\
[ ! -e /app/reference ] || $busybox ls /app/reference >/dev/null
{{ $busybox cat /app/input/res/found; echo "{SCORING_GPU}: $gpu"; }} >/app/output/scores.txt
echo "{READ["referenceData"]}: $(can_read /app/input/ref)" >>/app/output/scores.txt
"""


def trial_spec(
    image: str,
    settings: Settings,
    *,
    mode: NetworkMode = NetworkMode.INTERNET,
    input_data: Source | None = None,
    queue: Queue | None = None,
    dataset: str | None = None,
) -> Spec:
    """Returns a spec that scores only if `QUESTION` passes through both programs.

    With `queue`, it has that queue's policy, resources, placement and volumes, but waits in no line of its.
    """
    policy = Policy(network=Network(mode=mode))
    if queue:
        policy = tightened(policy, queue.policy)
    else:  # A queue's own runs do not get this help, so its trial must fail where they would.
        policy = mount_rules.required_policy(policy, settings.defaults.volumes.folders(), settings)
    queue = queue or Queue()
    folders = settings.datasets[dataset] if dataset else DatasetFolders()
    return Spec(
        **queue.spec_fields() | dict(policy),
        image=image,
        entrypoint=["env"],
        dataset=dataset,
        submission=Source(files=QUESTION),
        ingestion=Ingestion(
            program=_program(_INGESTION),
            input_data=None if folders.input else input_data or Source(files=QUESTION),
            resources=queue.ingestion.resources,
            fail_on_error=True,
        ),
        scoring=Scoring(program=_program(_SCORING), resources=queue.scoring.resources),
    )


def awaits_isolation(status: Status) -> bool:
    """Whether the trial has shown that nothing enforces its NetworkPolicy, which waiting would not change."""
    return status.reason == Reason.NETWORK_NOT_ISOLATED


def has_scored(status: Status) -> bool:
    return (status.scores or {}).get("answer") == int(QUESTION["question"])


def _program(script: str) -> Source:
    return Source(files={"metadata.yaml": "command: sh run.sh\n", "run.sh": _PRELUDE + script})
