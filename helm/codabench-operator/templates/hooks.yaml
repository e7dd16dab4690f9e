{{/* The spec of a hook's pod. Takes (list ROOT COMPONENT). */}}
{{- define "codabench.hookPod" -}}
{{- $root := first . -}}
{{- $name := include "codabench.fullname" $root -}}
{{ include "codabench.podSpec" . }}
restartPolicy: Never
containers:
  - name: {{ last . }}
    {{- include "codabench.container" $root | nindent 4 }}
    args: [{{ last . }}]
    env:
      {{- include "codabench.env" $root | nindent 6 }}
      - {name: CODABENCH_SERVICES, value: {{ $name }}-controller {{ $name }}-bridge}
      - name: CODABENCH_SERVICES_SELECTOR
        value: app.kubernetes.io/instance={{ $root.Release.Name }},app.kubernetes.io/component in (controller,bridge)
    resources: {{ toJson $root.Values.controller.resources }}
    volumeMounts:
      - {name: settings, mountPath: /etc/codabench, readOnly: true}
volumes:
  - name: settings
    configMap: {name: {{ $name }}-settings, optional: true}
{{- end }}

{{- $deleted := dict "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $uninstall := merge (dict "helm.sh/hook" "pre-delete") $deleted }}
{{- include "codabench.account" (list . "uninstall" (include "codabench.rules.uninstall" .) $uninstall) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "codabench.metadata" (list . "uninstall") | nindent 2 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $uninstall | toJson }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 280
  template:
    metadata:
      {{- include "codabench.podMetadata" (list . "uninstall") | nindent 6 }}
    spec:
      {{- include "codabench.hookPod" (list . "uninstall") | nindent 6 }}
---
{{- /* `helm test --logs` prints the log of a bare pod, and fails on any test hook that is not one. */}}
{{- include "codabench.account" (list . "selftest" (include "codabench.rules.selftest" .)) }}
---
{{- $metadata := include "codabench.podMetadata" (list . "selftest") | fromYaml }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "codabench.fullname" . }}-selftest
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $metadata.labels }}
  annotations: {{ merge (dict "helm.sh/hook" "test") $metadata.annotations | toJson }}
spec:
  activeDeadlineSeconds: 280
  {{- include "codabench.hookPod" (list . "selftest") | nindent 2 }}
