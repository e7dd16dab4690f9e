# Installed only with a queue. The chart replaces RELEASE_NAMESPACE.
groups:
  - name: codabench-queues
    rules:
      - alert: CodabenchBridgeDown
        expr: absent(up{namespace="RELEASE_NAMESPACE", job="codabench-operator", component="bridge"} == 1)
        for: 5m
        labels: {severity: critical, namespace: "RELEASE_NAMESPACE"}
        annotations:
          summary: The bridge does not answer, so Codabench is not served.
          description: Run `kubectl codabench doctor -n RELEASE_NAMESPACE`.
      - alert: CodabenchQueueDisconnected
        expr: max by (namespace, queue) (codabench_queue_connected{namespace="RELEASE_NAMESPACE"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The broker of queue {{ $labels.queue }} is out of reach.
          description: Run `kubectl codabench doctor --no-trial -n RELEASE_NAMESPACE` for the broker's error.
      - alert: CodabenchQueueBacklog
        expr: |
          max by (namespace, queue) (
            codabench_queue_messages{namespace="RELEASE_NAMESPACE", queue!~"SHARED_QUEUES"}
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Messages stay in queue {{ $labels.queue }}, although the bridge takes them even when the cluster is busy.
          description: The bridge's log says why it cannot store them.
      - alert: CodabenchMessagesSetAside
        expr: |
          sum by (namespace, queue) (
            increase(codabench_queue_messages_set_aside_total{namespace="RELEASE_NAMESPACE"}[1h])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} sent a message that could not be used.
          description: The bridge's log gives the reason.
      - alert: CodabenchResultsUnreported
        expr: max by (namespace) (codabench_unreported_submissions{namespace="RELEASE_NAMESPACE"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Runs have ended that Codabench has not heard of.
          description: The results are kept and sent again. The bridge's log has Codabench's answers.
