{{- $name := include "codabench.fullname" . }}
{{- range $component, $hook := dict "uninstall" "pre-delete" "selftest" "test" }}
{{- $annotations := dict "helm.sh/hook" $hook "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- include "codabench.account" (list $ $component (include (print "codabench.rules." $component) $) $annotations) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "codabench.metadata" (list $ $component) | nindent 2 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $annotations | toJson }}
spec:
  backoffLimit: {{ eq $hook "test" | ternary 0 2 }}
  activeDeadlineSeconds: 280
  template:
    metadata:
      {{- include "codabench.podMetadata" (list $ $component) | nindent 6 }}
    spec:
      {{- include "codabench.podSpec" (list $ $component) | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: {{ $component }}
          {{- include "codabench.container" $ | nindent 10 }}
          args: [{{ $component }}]
          env:
            {{- include "codabench.env" $ | nindent 12 }}
            - {name: CODABENCH_SERVICES, value: {{ $name }}-controller {{ $name }}-bridge}
            - name: CODABENCH_SERVICES_SELECTOR
              value: app.kubernetes.io/instance={{ $.Release.Name }},app.kubernetes.io/component in (controller,bridge)
          resources: {{ toJson $.Values.controller.resources }}
          volumeMounts:
            - {name: settings, mountPath: /etc/codabench, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: {{ $name }}-settings, optional: true}
{{- end }}
