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

{{- define "codabench.priority" -}}
{{- .Values.priorityClass.value | int64 -}}
{{- end -}}

{{/* The name of the services' PriorityClass, if the chart makes one. Its value cannot change, so the name has it. */}}
{{- define "codabench.priorityClass" -}}
{{- if .Values.priorityClass.create -}}
{{- printf "%s.%s" (include "codabench.clusterName" .) (include "codabench.priority" .) -}}
{{- end -}}
{{- end -}}

{{/* Takes (list ROOT COMPONENT), as do the next four. */}}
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

{{/* Pods stay out of a service mesh, whose proxy the run pods could not talk to. */}}
{{- define "codabench.podMetadata" -}}
{{- $own := get (first .).Values (last .) | default dict -}}
{{- $labels := include "codabench.labels" . | fromYaml -}}
labels: {{ merge $labels (dict "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none") | toYaml | nindent 2 }}
annotations: {{ merge (dict) ($own.podAnnotations | default dict) (dict "linkerd.io/inject" "disabled") | toYaml | nindent 2 }}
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
  {{- if not $root.Values.assignedUids }}
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  {{- end }}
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

{{/* Takes the name of an image, and completes it as `complete_image_name` does. */}}
{{- define "codabench.imageName" -}}
{{- $name := regexReplaceAll `^(index\.)?docker\.io/` . "" -}}
{{- if and (eq $name .) (regexMatch `^(localhost|[^/]*[.:A-Z][^/]*)/` .) -}}
{{- . -}}
{{- else -}}
docker.io/{{ if not (contains "/" $name) }}library/{{ end }}{{ $name }}
{{- end -}}
{{- end -}}

{{- define "codabench.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (include "codabench.tag" .) | include "codabench.imageName" | quote }}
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
{{- $guessed := and .runs.runtimeClassName (not (hasPrefix "nvidia" .runs.runtimeClassName)) -}}
{{- $inSandbox := or (eq .runs.sandboxed "Always") (and (eq .runs.sandboxed "Auto") $guessed) -}}
{{- if and .cache.enabled (not (or .runs.restricted .assignedUids $inSandbox .policy.confidential)) -}}true{{- end -}}
{{- end -}}
{{- end -}}

{{/* The values that the services read, without the URLs of brokers and proxies. */}}
{{- define "codabench.settings" -}}
{{- $settings := pick .Values "image" "imagePullSecrets" "assignedUids" "queues" "datasets" "policy" "allow" "defaults" "runs" "workspace" "archive" "cache" "cleanup" "limits" "timeouts" | deepCopy -}}
{{- $_ := set $settings.image "tag" (include "codabench.tag" .) -}}
{{- $_ := set $settings "proxy" (pick .Values.proxy "secretName") -}}
{{- range $settings.queues }}{{ $_ := unset . "brokerUrl" }}{{ end -}}
{{- toPrettyJson $settings -}}
{{- end -}}

{{/* The settings whose change restarts the services. They watch the rest: see `Settings.adopt_limits`. */}}
{{- define "codabench.startupSettings" -}}
{{- $settings := include "codabench.settings" . | fromJson -}}
{{- $_ := set $settings "limits" (omit $settings.limits "maxRunning" "maxRunningPerParticipant") -}}
{{- range $name, $queue := $settings.queues -}}
{{- $_ := set $settings.queues $name (omit $queue "maxRunning" "maxRunningPerParticipant" "priority" "shareBacklog") -}}
{{- end -}}
{{- toJson $settings -}}
{{- end -}}

{{/* The data of the bridge's Secret. */}}
{{- define "codabench.bridgeSecret" -}}
{{- range $name, $queue := .Values.queues }}
{{- if $queue.brokerUrl }}
broker-{{ $name }}: {{ b64enc $queue.brokerUrl | quote }}
{{- end }}
{{- end }}
{{- end -}}
