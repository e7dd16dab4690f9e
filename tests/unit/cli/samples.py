"""Small competitions that need only a shell, and Submissions in a given state."""

import zipfile
from pathlib import Path

from codabench_operator.api.submission import Submission

STARTER = Path(__file__).resolve().parents[3] / "examples/starter"
KEY = "7b1c6d0e-3f5a-4c2b-9d8e-1a2b3c4d5e6f"

V2 = """\
version: 2
title: Größte Zahl
docker_image: example.org/numbers:1
tasks:
  - index: 0
    name: Small numbers
    ingestion_program: ingestion/
    input_data: small
    scoring_program: scoring.zip
    reference_data: answers/
  - index: 1
    name: Large numbers
    ingestion_program: ingestion/
    input_data: large
    scoring_program: scoring.zip
    reference_data: answers/
  - index: 2
    name: Results only
    scoring_program: scoring.zip
    reference_data: answers/
phases:
  - name: Development
    start: 2030-01-01
    execution_time_limit: 90
    tasks: [0, 1]
  - name: Final
    start: 2030-06-01
    tasks: [2]
leaderboards:
  - title: Results
    key: main
    columns:
      - {title: Mean, key: mean, index: 2, computation: avg, computation_indexes: [0, 1], precision: 1}
      - {title: Answer, key: answer, index: 0, precision: 0}
      - {title: Error, key: error, index: 1}
"""

LEGACY = """\
title: Old numbers
competition_docker_image: ''
phases:
  2:
    phasenumber: 2
    label: Final
    scoring_program: scoring.zip
    ingestion_program: ingestion
    ingestion_program_only_during_scoring: true
  1:
    phasenumber: 1
    label: Development
    execution_time_limit: 500
    scoring_program: scoring.zip
    reference_data: answers
leaderboard:
  leaderboards:
    Results: &first {label: RESULTS, rank: 1}
    Other: &second {label: Other, rank: 2}
  columns:
    error: {leaderboard: *first, rank: 2}
    unseen: {leaderboard: *second, rank: 1}
    answer: {leaderboard: {label: Results}, label: Answer, rank: 1, numeric_format: 4}
"""

SCORER = """\
set -e
read answer </app/input/res/answer; read right </app/input/ref/answer
echo "answer: $answer" >/app/output/scores.txt
echo "error: $((answer - right))" >>/app/output/scores.txt
echo "<p>$answer</p>" >/app/output/detailed_results.html
echo scored
"""
METADATA = "command: sh run.sh\n"


def write(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def zipped(folder: Path, target: Path, prefix: str = "") -> Path:
    with zipfile.ZipFile(target, "w") as writer:
        for file in sorted(folder.rglob("*")):
            writer.write(file, prefix + file.relative_to(folder).as_posix())
    return target


def bundle(parent: Path, competition: str = V2) -> Path:
    folder = write(
        parent / "bundle",
        {
            "competition.yaml": competition,
            "ingestion/metadata.yaml": METADATA,
            "ingestion/run.sh": "cd /app; sh ingested_program/model.sh <input_data/number >output/answer\n",
            "small/number": "3\n",
            "large/number": "50\n",
            "answers/answer": "5\n",
        },
    )
    zipped(write(parent / "scorer", {"metadata": METADATA, "run.sh": SCORER}), folder / "scoring.zip")
    return folder


def doubler(parent: Path) -> Path:
    return write(parent / "doubler", {"model.sh": "read n; echo $((n * 2))\n"})


def at(seconds: float) -> str:
    return f"2030-01-01T00:00:{seconds:06.3f}Z"


def submission(spec: dict | None = None, metadata: dict | None = None, **status) -> Submission:
    identity = {"name": "one", "namespace": "lab", "uid": "0123456789", "creationTimestamp": at(0)}
    return Submission.model_validate(
        {"metadata": identity | (metadata or {}), "spec": {"image": "image"} | (spec or {}), "status": status}
    )
