{{- with include "codabench.priorityClass" . }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ . }}
  labels:
    {{- include "codabench.labels" (list $ "services") | nindent 4 }}
value: {{ include "codabench.priority" $ }}
description: For the services of codabench-operator, without which no run can start or report.
{{- end }}
