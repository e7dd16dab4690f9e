"""The reference for `status.reason`. Its advice is the console's."""

from codabench_operator.reasons import Reason, Wait
from codabench_operator.views.advice import ADVICE
from generators import markdown

BY_STAGE = "Participant in ingestion, Organizer in scoring"
ON_EVIDENCE = "[By the evidence](../organize/programs.md#whose-fault-it-is)"

# Each reason has its meaning and its usual fault.
ENDINGS = {
    Reason.SUCCEEDED: ("It was scored.", ""),
    Reason.CANCELLED: ("It was cancelled or deleted.", ""),
    Reason.OPEN_AT_BACKUP: ("It came from a backup taken before its end, and is listed as `Cancelled`.", ""),
    Reason.REJECTED: ("A reviewer rejected the results.", ""),
    Reason.BLOCKED: ("The host has blocked this participant.", "Participant"),
    Reason.INVALID_ARCHIVE: (
        "A file is not a zip, is damaged or needs too much memory, or a link on a claim leads outside.",
        "The zip's owner",
    ),
    Reason.INVALID_METADATA: ("A program has no usable `command`.", "The program's owner"),
    Reason.INVALID_SCORES: ("The scorer left no usable number.", ON_EVIDENCE),
    Reason.INVALID_SPEC: (
        "The spec makes no valid pod, is too large, or names a missing folder.",
        "Organizer",
    ),
    Reason.NOT_ALLOWED: (
        "The site forbids this image, package, model, claim, Secret, host, mode or mount.",
        "Whoever named it",
    ),
    Reason.DATASET_REFUSED: ("The task does not name one dataset that its queue lists.", "Organizer"),
    Reason.PROGRAM_NOT_STARTED: (
        "The image lacks the command, or its ENTRYPOINT ignores it.",
        "The image's owner",
    ),
    Reason.SETUP_FAILED: (
        "An entry's packages or models are missing or cannot be built, or their server is down.",
        "Participant, or Cluster",
    ),
    Reason.REHEARSAL_FAILED: ("Ingestion crashed on the task's samples.", ON_EVIDENCE),
    Reason.INGESTION_FAILED: (
        "Ingestion crashed, and the run was not scored. `list` shows this for a scored run too.",
        ON_EVIDENCE,
    ),
    Reason.SCORING_FAILED: ("The scorer exited with an error.", ON_EVIDENCE),
    Reason.TIME_LIMIT_EXCEEDED: (
        "A program ran past its time limit. One that had waited for a CPU is first tried again.",
        f"{BY_STAGE}, or Cluster",
    ),
    Reason.OUT_OF_MEMORY: (
        "A program was killed for using more memory than its limit, or than its node has.",
        f"{BY_STAGE}, or Cluster",
    ),
    Reason.TOO_MANY_PROCESSES: (
        "A program had more processes and threads than `limits.processes`.",
        BY_STAGE,
    ),
    Reason.DISK_LIMIT_EXCEEDED: (
        "A zip or a program outgrew the disk allowance, or the volume filled up first.",
        f"{BY_STAGE}, or Cluster",
    ),
    Reason.IMAGE_PULL_FAILED: (
        "The registry refused the image, or was down.",
        "The image's owner, or Cluster",
    ),
    Reason.DOWNLOAD_FAILED: (
        "A URL is wrong or has expired, its server is down, or the checksum differs.",
        "Organizer, or Cluster",
    ),
    Reason.UPLOAD_FAILED: (
        "An upload failed for a Submission with no scorer and no queue. For others, that is only a note.",
        "Cluster",
    ),
    Reason.PREDICTIONS_LOST: (
        "The workspace was deleted, its node stayed cordoned or failed, or another worker has them.",
        "Cluster",
    ),
    Reason.NETWORK_NOT_ISOLATED: ("NetworkPolicy is not enforced, or another one opens run pods.", "Cluster"),
    Reason.UNSCHEDULABLE: ("No node could run the pod, even if idle.", "Cluster"),
    Reason.QUOTA_EXCEEDED: ("A ResourceQuota stayed full.", "Cluster"),
    Reason.ADMISSION_REFUSED: ("Pod Security or a webhook refused the pod.", "Cluster"),
    Reason.STORAGE_UNAVAILABLE: ("A claim or a StorageClass is missing, or cannot be mounted.", "Cluster"),
    Reason.POD_LOST: ("Pods kept being evicted or deleted, or the node cannot start one.", "Cluster"),
    Reason.NODE_LOST: ("Nodes kept failing under ingestion.", "Cluster"),
    Reason.WAIT_EXPIRED: ("One of the waits below reached its deadline.", "Cluster"),
    Reason.INTERNAL_ERROR: ("The runner or the gateway met a bug.", "Cluster"),
}

# Each wait has what it is for, and its deadline among the chart's `timeouts`.
WAITS = {
    Wait.QUEUED: (
        "A turn under the site's, its queue's or its participant's limit, or behind an exclusive run",
        "`queue`",
    ),
    Wait.PAUSED: ("The end of a pause of the site or its queue", "`queue`"),
    Wait.SUSPENDED: ("Kueue, or whoever suspended the Job", "`queue`"),
    Wait.STARTING: ("The pod to be placed and started", "`queue`, then `preparation`"),
    Wait.NODES_BUSY: ("Room on a node, such as a CPU or a GPU, or a node to itself", "`queue`"),
    Wait.DATA_CHANGING: ("`data put` or `data rm` to finish", "`queue`"),
    Wait.VOLUME_IN_USE: ("A pod on another node to release a ReadWriteOnce claim", "`preparation`"),
    Wait.NODE_NOT_READY: ("Its node to come back", "`node`"),
    Wait.NODE_CORDONED: ("Its node to lose a cordon or a taint, as no other fits", "`unschedulable`"),
    Wait.GATEWAY_NOT_READY: ("The gateway", "`queue`, or `preparation` while a pod starts"),
    Wait.ARCHIVE_FULL: ("Room in the archive for its logs", "`queue`"),
    Wait.STORE_UNAVAILABLE: ("The server that has its sources", "`outage`"),
    Wait.PULLING_IMAGE: ("A program's image", "`preparation`"),
    Wait.PREPARING: (
        "Placeholders, the entry, downloads, or the ENTRYPOINT",
        "`queue`, `preparation`, `entrypoint`",
    ),
    Wait.SETTING_UP: ("An entry's packages and models, which another run may be fetching", "Its time limit"),
    Wait.REHEARSING: ("The rehearsal to end", "Its time limit"),
    Wait.RUNNING: ("The program to end", "Its time limit"),
    Wait.COLLECTING: ("The runner to reach the gateway", "`preparation`"),
    Wait.UPLOADING: ("The storage to take the logs and outputs", "`upload`"),
    Wait.RETRYING: ("The last attempt's pod to stop", "Five minutes"),
    Wait.AWAITING_SCORING: ("`spec.scoring`", "`scoring`"),
    Wait.AWAITING_APPROVAL: ("A reviewer", "None"),
    Wait.UNREADABLE: ("A correction, since this release cannot read it", "None"),
}


def reference() -> str:
    endings = ([f"`{reason}`", *ENDINGS[reason], ADVICE.get(reason, "")] for reason in Reason)
    waits = ([f"`{wait}`", *WAITS[wait], ADVICE.get(wait, "")] for wait in Wait)
    return markdown.page(
        "Reasons",
        "`status.reason` says why a Submission ended or what it waits for. `status.fault` says whose problem "
        "a failure is, and is absent if the run does not show that.",
        ["## Endings", "", *markdown.table(["Reason", "Meaning", "Usual fault", "What to do"], endings)],
        [
            "## Waits",
            "",
            "A Submission that waits can also show one of the cluster's reasons above, for as long as the "
            "cause may pass.",
            "",
            *markdown.table(["Reason", "It waits for", "Deadline in `timeouts`", "What to do"], waits),
        ],
    )
