"""Asks the participant's model about each case."""

import json
import runpy
from pathlib import Path

has_fever = runpy.run_path("/app/ingested_program/model.py")["has_fever"]
temperatures = json.loads(Path("/app/input_data/temperatures.json").read_text())
predictions = {case: bool(has_fever(temperature)) for case, temperature in temperatures.items()}
Path("/app/output/predictions.json").write_text(json.dumps(predictions))
print("Predicted", len(predictions), "cases.")
