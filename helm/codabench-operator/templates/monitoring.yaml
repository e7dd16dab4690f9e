{{- $labels := merge (include "codabench.labels" (list . "monitoring") | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "codabench.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: codabench-operator
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      # The rules and the dashboard select by these two labels.
      relabelings:
        - action: replace
          targetLabel: job
          replacement: codabench-operator
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: component
{{- end }}
{{- if .Values.monitoring.rules.enabled }}
{{- $shared := list }}
{{- range $name, $queue := .Values.queues }}
{{- if $queue.shareBacklog }}
{{- $shared = append $shared $name }}
{{- end }}
{{- end }}
{{- $groups := list }}
{{- range compact (list "alerts" (ternary "" "queue-alerts" (empty .Values.queues))) }}
{{- $file := $.Files.Get (printf "files/%s.yaml" .) | replace "RELEASE_NAMESPACE" $.Release.Namespace }}
{{- $file = replace "1d # timeouts.approval" (printf "%ds" (int $.Values.timeouts.approval)) $file }}
{{- $groups = concat $groups (replace "SHARED_QUEUES" (join "|" $shared) $file | fromYaml).groups }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "codabench.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- if .Values.monitoring.dashboard.enabled }}
{{- /* Grafana refuses two dashboards with one uid, title or file name, so each release gets its own. */}}
{{- $dashboard := .Files.Get "files/dashboard.json" | fromJson }}
{{- $_ := set $dashboard "uid" (printf "codabench-%s" (sha256sum .Release.Namespace | trunc 12)) }}
{{- $_ = set $dashboard "title" (printf "%s / %s" $dashboard.title .Release.Namespace) }}
{{- $_ = set (last $dashboard.templating.list) "current" (dict "text" .Release.Namespace "value" .Release.Namespace) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "codabench.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml (merge (deepCopy $labels) (dict "grafana_dashboard" "1")) | nindent 4 }}
data:
  codabench-{{ .Release.Namespace }}.json: {{ toJson $dashboard | quote }}
{{- end }}
