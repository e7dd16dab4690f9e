version: 2
title: Starter
description: Predict how long a delivery takes from its distance.
image: logo.png
terms: terms.md
docker_image: python:3.11-slim

pages:
  - title: Overview
    file: overview.md

tasks:
  - index: 0
    name: Deliveries
    description: Learn from ten deliveries, and predict five more.
    ingestion_program: ingestion/
    input_data: input_data/
    scoring_program: scoring/
    reference_data: reference_data/

# `kubectl codabench check` runs each of these on its tasks. Those in more-solutions/ are not listed, since they
# need a queue that lets entries bring packages and images.
solutions:
  - index: 0
    name: The mean
    path: solutions/mean/
    tasks: [0]
  - index: 1
    name: A straight line
    path: solutions/line/
    tasks: [0]

phases:
  - index: 0
    name: Development
    description: Open to all, with no end.
    start: 2025-01-01
    execution_time_limit: 60
    tasks: [0]

leaderboards:
  - title: Results
    key: results
    submission_rule: Force_Best
    columns:
      # Each key must be one that scoring/score.py writes. The column with the index 0 decides the rank.
      - {index: 0, key: mean_error, title: Mean error, sorting: asc, precision: 2}
      - {index: 1, key: worst_error, title: Worst error, sorting: asc, precision: 2}
