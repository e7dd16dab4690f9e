{{- define "codabench.fullname" -}}
{{- if contains "codabench" .Release.Name -}}
{{- .Release.Name | trunc 48 | trimSuffix "-" -}}
{{- else -}}
{{- printf "%s-codabench" .Release.Name | trunc 48 | trimSuffix "-" -}}
{{- end -}}
{{- end -}}

{{/* For cluster-wide objects, which releases in other namespaces must not share. */}}
{{- define "codabench.clusterName" -}}
{{- printf "%s.%s" (include "codabench.fullname" .) .Release.Namespace -}}
{{- end -}}

{{/* The defaults are repeated here for `helm upgrade --reuse-values`, which leaves out keys that are new. */}}
{{- define "codabench.priority" -}}
{{- dig "value" 1000000 (.Values.priorityClass | default dict) | int64 -}}
{{- end -}}

{{/* The name of the services' PriorityClass, if the chart makes one. Its value cannot change, so the name has it. */}}
{{- define "codabench.priorityClass" -}}
{{- if dig "create" true (.Values.priorityClass | default dict) -}}
{{- printf "%s.%s" (include "codabench.clusterName" .) (include "codabench.priority" .) -}}
{{- end -}}
{{- end -}}

{{/* Takes (list ROOT COMPONENT), as do the next three. */}}
{{- define "codabench.selector" -}}
app.kubernetes.io/name: codabench-operator
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "codabench.labels" -}}
{{ include "codabench.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- with (first .).Values.extraLabels }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "codabench.metadata" -}}
name: {{ include "codabench.fullname" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "codabench.labels" . | nindent 2 }}
{{- end -}}

{{- define "codabench.podSpec" -}}
{{- $root := first . -}}
serviceAccountName: {{ include "codabench.fullname" $root }}-{{ last . }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with get $root.Values (last .) | default $root.Values.controller }}
{{- range $key, $value := pick . "nodeSelector" "affinity" "tolerations" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- with .priorityClassName | default (include "codabench.priorityClass" $root) }}
priorityClassName: {{ quote . }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "codabench.tag" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{- kindIs "string" $tag | ternary $tag (int64 $tag) -}}
{{- end -}}

{{- define "codabench.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (include "codabench.tag" .) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{- define "codabench.env" -}}
- {name: CODABENCH_NAMESPACE, value: {{ .Release.Namespace | quote }}}
- {name: CODABENCH_SETTINGS, value: /etc/codabench/settings.json}
- {name: CODABENCH_LOG_LEVEL, value: {{ .Values.logLevel }}}
{{- end -}}

{{- define "codabench.archiveClaim" -}}
{{- .Values.archive.existingClaim | default (printf "%s-archive" (include "codabench.fullname" .)) -}}
{{- end -}}

{{/* The same conditions as `Settings.caches`. */}}
{{- define "codabench.caches" -}}
{{- with .Values -}}
{{- if and .cache.enabled (not (or .runs.restricted .runs.runtimeClassName .policy.confidential)) -}}true{{- end -}}
{{- end -}}
{{- end -}}

{{/* The values that the services read, without the broker URLs. */}}
{{- define "codabench.settings" -}}
{{- $settings := pick .Values "image" "imagePullSecrets" "queues" "policy" "allow" "defaults" "runs" "workspace" "archive" "cache" "cleanup" "limits" "timeouts" | deepCopy -}}
{{- $_ := set $settings.image "tag" (include "codabench.tag" .) -}}
{{- range $settings.queues }}{{ $_ := unset . "brokerUrl" }}{{ end -}}
{{- toPrettyJson $settings -}}
{{- end -}}

{{/* The bridge's Secret. Its token is drawn once per install. */}}
{{- define "codabench.bridgeSecret" -}}
{{- if not (hasKey .Values.bridge "token") -}}
{{- $held := lookup "v1" "Secret" .Release.Namespace (printf "%s-bridge" (include "codabench.fullname" .)) -}}
{{- $_ := set .Values.bridge "token" (dig "data" "token" (randAlphaNum 43 | b64enc) $held) -}}
{{- end -}}
token: {{ .Values.bridge.token | quote }}
{{- range $name, $queue := .Values.queues }}
{{- if eq (empty $queue.brokerUrl) (empty $queue.brokerUrlFrom) }}
{{- fail (printf "queues.%s needs exactly one of brokerUrl and brokerUrlFrom" $name) }}
{{- else if $queue.brokerUrl }}
broker-{{ $name }}: {{ b64enc $queue.brokerUrl | quote }}
{{- end }}
{{- end }}
{{- end -}}
