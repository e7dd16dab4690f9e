"""Counts the cases whose prediction agrees with the diagnosis."""

import json
from pathlib import Path

predictions = json.loads(Path("/app/input/res/predictions.json").read_text())
diagnoses = json.loads(Path("/app/input/ref/diagnoses.json").read_text())
right = sum(predictions.get(case) == diagnosis for case, diagnosis in diagnoses.items())
scores = {"accuracy": right / len(diagnoses), "cases": len(diagnoses)}
Path("/app/output/scores.json").write_text(json.dumps(scores))
