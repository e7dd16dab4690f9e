# The chart replaces RELEASE_NAMESPACE, so that each release alerts on itself alone.
groups:
  - name: codabench
    rules:
      - alert: CodabenchControllerDown
        expr: absent(up{namespace="RELEASE_NAMESPACE", job="codabench-operator", component="controller"} == 1)
        for: 5m
        labels: {severity: critical, namespace: "RELEASE_NAMESPACE"}
        annotations:
          summary: The controller does not answer, so no Submission moves on.
          description: Run `kubectl codabench doctor -n RELEASE_NAMESPACE`.
      - alert: CodabenchGatewayDown
        expr: absent(up{namespace="RELEASE_NAMESPACE", job="codabench-operator", component="gateway"} == 1)
        for: 5m
        labels: {severity: critical, namespace: "RELEASE_NAMESPACE"}
        annotations:
          summary: The gateway does not answer, so runs can neither start nor report.
          description: Run `kubectl codabench doctor -n RELEASE_NAMESPACE`.
      - alert: CodabenchClusterFaults
        expr: |
          sum by (namespace, reason) (
            increase(codabench_outcomes_total{namespace="RELEASE_NAMESPACE", fault="Cluster"}[30m])
          ) >= 3
        labels: {severity: warning}
        annotations:
          summary: Submissions fail with {{ $labels.reason }}, through no fault of their authors.
          description: Find them with `kubectl codabench list -n RELEASE_NAMESPACE`, and read one with `describe`.
      - alert: CodabenchNothingStarts
        expr: |
          sum by (namespace) (codabench_submissions{namespace="RELEASE_NAMESPACE", phase="Pending"}) > 0
          unless sum by (namespace) (
            codabench_submissions{namespace="RELEASE_NAMESPACE", phase=~"Ingesting|Scoring"}
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Submissions wait while none runs.
          description: The REASON column of `kubectl codabench list --live -n RELEASE_NAMESPACE` says what for.
      - alert: CodabenchNetworkNotIsolated
        expr: max by (namespace) (codabench_runs_not_isolated{namespace="RELEASE_NAMESPACE"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Runs wait, since nothing keeps their programs from the cluster's network.
          description: >-
            Use a network plugin that enforces NetworkPolicy. If programs may reach your network, set
            policy.network.mode to Unrestricted.
      - alert: CodabenchReconcileErrors
        expr: sum by (namespace, component) (rate(codabench_reconcile_errors_total{namespace="RELEASE_NAMESPACE"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.component }} keeps meeting errors.
          description: Its log names the Submission and the error.
      - alert: CodabenchArchiveFilling
        expr: |
          min by (namespace) (
            codabench_archive_free_bytes{namespace="RELEASE_NAMESPACE"}
            / codabench_archive_size_bytes{namespace="RELEASE_NAMESPACE"}
          ) < 0.15
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The archive has {{ $value | humanizePercentage }} free. What does not fit stays in workspaces.
          description: Enlarge its claim, or set archive.retentionDays.
      - alert: CodabenchArchiveUnwritable
        expr: min by (namespace) (codabench_archive_writable{namespace="RELEASE_NAMESPACE"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The archive's volume takes no writes, so runs can neither start nor report.
          description: Run `kubectl codabench doctor -n RELEASE_NAMESPACE` for the volume's error.
      - alert: CodabenchOutputQuotaFilling
        expr: |
          max by (namespace) (
            codabench_archive_output_bytes{namespace="RELEASE_NAMESPACE"}
            / (codabench_archive_output_quota_bytes{namespace="RELEASE_NAMESPACE"} > 0)
          ) > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Kept outputs use {{ $value | humanizePercentage }} of their quota.
          description: Raise archive.outputQuota, or set archive.retentionDays.
      - alert: CodabenchWorkspacesKept
        expr: max by (namespace) (codabench_workspaces_kept{namespace="RELEASE_NAMESPACE"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Clean-up leaves workspaces that hold something the archive lacks.
          description: Copy out what you need, then delete their Submissions. status.workspace says why each is kept.
      - alert: CodabenchApprovalWaiting
        expr: sum by (namespace) (codabench_submissions{namespace="RELEASE_NAMESPACE", phase="AwaitingApproval"}) > 0
        for: 1d # timeouts.approval
        labels: {severity: info}
        annotations:
          summary: Results await approval.
          description: Use `kubectl codabench approve` or `reject`.
      - alert: CodabenchUploadUrlsExpiring
        expr: min by (namespace) (codabench_review_urls_remaining_seconds{namespace="RELEASE_NAMESPACE"}) < 86400
        labels: {severity: warning}
        annotations:
          summary: The upload URLs of a result that awaits approval expire in {{ $value | humanizeDuration }}.
          description: A later approval still posts the scores, but cannot send the logs and outputs.
