# promtool's unit tests for a release in namespace `lab`. Each alert is seen silent and then firing.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a service that fails its scrapes or has no pod, whatever another release does
    interval: 1m
    input_series:
      - {series: 'up{namespace="lab", job="codabench-operator", component="controller"}', values: 1x9 0x10}
      - {series: 'up{namespace="lab", job="codabench-operator", component="gateway"}', values: 1x9 stale}
      - {series: 'up{namespace="lab", job="codabench-operator", component="bridge"}', values: 1x9 0x10}
      - {series: 'up{namespace="other", job="codabench-operator", component="gateway"}', values: 1x20}
      - {series: 'up{namespace="lab", job="something-else", component="controller"}', values: 1x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 14m, exp_samples: []}
      - expr: count by (alertname, namespace, severity) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="CodabenchControllerDown", namespace="lab", severity="critical"}', value: 1}
          - {labels: '{alertname="CodabenchGatewayDown", namespace="lab", severity="critical"}', value: 1}
          - {labels: '{alertname="CodabenchBridgeDown", namespace="lab", severity="critical"}', value: 1}

  - name: the cluster's faults count, and participants' do not
    interval: 1m
    input_series:
      - {series: 'codabench_outcomes_total{namespace="lab", fault="Cluster", reason="NodeLost"}', values: 0x39 3x60}
      - {series: 'codabench_outcomes_total{namespace="lab", fault="Cluster", reason="PodLost"}', values: 0x39 4x60}
      - {series: 'codabench_outcomes_total{namespace="lab", fault="Cluster", reason="Unschedulable"}', values: 0x39 1x60}
      - {series: 'codabench_outcomes_total{namespace="lab", fault="Participant", reason="OutOfMemory"}', values: 0+1x100}
      - {series: 'codabench_outcomes_total{namespace="other", fault="Cluster", reason="NodeLost"}', values: 0+1x100}
    alert_rule_test:
      - {alertname: CodabenchClusterFaults, eval_time: 35m}
      - alertname: CodabenchClusterFaults
        eval_time: 45m
        exp_alerts:
          - exp_labels: {namespace: lab, reason: NodeLost, severity: warning}
            exp_annotations:
              summary: Submissions fail with NodeLost, through no fault of their authors.
              description: &find Find them with `kubectl codabench list -n lab`, and read one with `describe`.
          - exp_labels: {namespace: lab, reason: PodLost, severity: warning}
            exp_annotations:
              summary: Submissions fail with PodLost, through no fault of their authors.
              description: *find
      - {alertname: CodabenchClusterFaults, eval_time: 80m}

  - name: a policy that is only late is no cause for alarm
    interval: 1m
    input_series:
      - {series: 'codabench_runs_not_isolated{namespace="lab"}', values: 0 1 0 0 2x10}
    alert_rule_test:
      - {alertname: CodabenchNetworkNotIsolated, eval_time: 4m}
      - alertname: CodabenchNetworkNotIsolated
        eval_time: 7m
        exp_alerts:
          - exp_labels: {namespace: lab, severity: critical}
            exp_annotations:
              summary: Runs wait, since nothing keeps their programs from the cluster's network.
              description: >-
                Use a network plugin that enforces NetworkPolicy. If programs may reach your network, set
                policy.network.mode to Unrestricted.

  - name: waiting is fine while something runs
    interval: 1m
    input_series:
      - {series: 'codabench_submissions{namespace="lab", phase="Pending"}', values: 5x120}
      - {series: 'codabench_submissions{namespace="lab", phase="Ingesting"}', values: 1x60 0x60}
      - {series: 'codabench_submissions{namespace="lab", phase="Scoring"}', values: 0x120}
    promql_expr_test:
      - {expr: &starts 'count(ALERTS{alertname="CodabenchNothingStarts", alertstate="firing"})', eval_time: 85m}
      - {expr: *starts, eval_time: 95m, exp_samples: &one [{value: 1}]}

  - name: one burst of errors passes, and lasting errors do not
    interval: 1m
    input_series:
      - series: codabench_reconcile_errors_total{namespace="lab", component="gateway", queue="deliveries"}
        values: 0 9x29 10+1x30
    promql_expr_test:
      - {expr: &errors 'count(ALERTS{alertname="CodabenchReconcileErrors", component="gateway", alertstate="firing"})', eval_time: 20m}
      - {expr: *errors, eval_time: 50m, exp_samples: *one}

  - name: the archive and its quota
    interval: 1m
    input_series:
      - {series: 'codabench_archive_size_bytes{namespace="lab", pod="a"}', values: 100x40}
      - {series: 'codabench_archive_free_bytes{namespace="lab", pod="a"}', values: 16x19 5x20}
      - {series: 'codabench_archive_output_quota_bytes{namespace="lab", pod="a"}', values: 100x40}
      - {series: 'codabench_archive_output_bytes{namespace="lab", pod="a"}', values: 84x19 95x20}
      - {series: 'codabench_archive_writable{namespace="lab", pod="a"}', values: 1x19 0x20}
    alert_rule_test:
      - {alertname: CodabenchArchiveUnwritable, eval_time: 23m}
      - alertname: CodabenchArchiveUnwritable
        eval_time: 26m
        exp_alerts:
          - exp_labels: {namespace: lab, severity: critical}
            exp_annotations:
              summary: The archive's volume takes no writes, so runs can neither start nor report.
              description: Run `kubectl codabench doctor -n lab` for the volume's error.
      - {alertname: CodabenchArchiveFilling, eval_time: 25m}
      - {alertname: CodabenchOutputQuotaFilling, eval_time: 25m}
      - alertname: CodabenchArchiveFilling
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: lab, severity: critical}
            exp_annotations:
              summary: The archive has 5% free. What does not fit stays in workspaces.
              description: Enlarge its claim, or set archive.retentionDays.
      - alertname: CodabenchOutputQuotaFilling
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: lab, severity: warning}
            exp_annotations:
              summary: Kept outputs use 95% of their quota.
              description: Raise archive.outputQuota, or set archive.retentionDays.

  - name: what waits for a person
    interval: 5m
    input_series:
      - {series: 'codabench_workspaces_kept{namespace="lab"}', values: 0x12 1x300}
      - {series: 'codabench_submissions{namespace="lab", phase="AwaitingApproval"}', values: 2x300}
      - {series: 'codabench_review_urls_remaining_seconds{namespace="lab"}', values: 108000-300x300}
    promql_expr_test:
      - {expr: &expiring 'count(ALERTS{alertname="CodabenchUploadUrlsExpiring", alertstate="firing"})', eval_time: 5h}
      - {expr: *expiring, eval_time: 7h, exp_samples: *one}
      - {expr: &kept 'count(ALERTS{alertname="CodabenchWorkspacesKept", alertstate="firing"})', eval_time: 2h}
      - {expr: *kept, eval_time: 3h, exp_samples: *one}
      - {expr: &approval 'count(ALERTS{alertname="CodabenchApprovalWaiting", alertstate="firing"})', eval_time: 23h}
      - {expr: *approval, eval_time: 24h30m, exp_samples: *one}

  - name: each queue on its own
    interval: 1m
    input_series:
      - {series: 'codabench_queue_connected{namespace="lab", queue="good"}', values: 1 0 0 1x60}
      - {series: 'codabench_queue_connected{namespace="lab", queue="bad"}', values: 1x19 0x40}
      - {series: 'codabench_queue_messages{namespace="lab", queue="good"}', values: 50x5 0x60}
      - {series: 'codabench_queue_messages{namespace="lab", queue="bad"}', values: 0x19 3x40}
      - {series: 'codabench_queue_messages_set_aside_total{namespace="lab", queue="good"}', values: 0x60}
      - {series: 'codabench_queue_messages_set_aside_total{namespace="lab", queue="bad"}', values: 0x19 1x40}
      - {series: 'codabench_unreported_submissions{namespace="lab"}', values: 1 0x18 2x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing", alertname!~".*Down"}', eval_time: 19m}
      - expr: count by (alertname, queue) (ALERTS{alertstate="firing", alertname!~".*Down"})
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="CodabenchQueueDisconnected", queue="bad"}', value: 1}
          - {labels: '{alertname="CodabenchQueueBacklog", queue="bad"}', value: 1}
          - {labels: '{alertname="CodabenchMessagesSetAside", queue="bad"}', value: 1}
          - {labels: '{alertname="CodabenchResultsUnreported"}', value: 1}
