version: 2
title: Fever
description: Tell from a temperature whether a patient has a fever.
image: logo.png
terms: terms.md
docker_image: python:3.11-slim

pages:
  - title: Overview
    file: overview.md

# The two tasks differ only in their placeholders, whose site-dataset.txt names the host's data.
tasks:
  - index: 0
    name: Development cases
    description: The cases that participants get feedback on.
    ingestion_program: ingestion/
    input_data: development/input/
    scoring_program: scoring/
    reference_data: development/reference/
  - index: 1
    name: Hidden cases
    description: The cases that decide the ranking.
    ingestion_program: ingestion/
    input_data: final/input/
    scoring_program: scoring/
    reference_data: final/reference/

solutions:
  - index: 0
    name: A threshold
    path: solution/
    tasks: [0, 1]

phases:
  - index: 0
    name: Development
    description: Submit as often as you like.
    start: 2025-01-01
    end: 2039-12-31
    execution_time_limit: 60
    tasks: [0]
  - index: 1
    name: Final
    description: Each entry on the leaderboard is run on the hidden cases.
    start: 2040-01-01
    execution_time_limit: 60
    auto_migrate_to_this_phase: true
    tasks: [1]

leaderboards:
  - title: Results
    key: results
    submission_rule: Force_Last
    columns:
      - {index: 0, key: accuracy, title: Accuracy, sorting: desc, precision: 2}
      - {index: 1, key: cases, title: Cases, sorting: desc, precision: 0}
