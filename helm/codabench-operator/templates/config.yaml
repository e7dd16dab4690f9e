apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "codabench.metadata" (list . "settings") | nindent 2 }}
data:
  settings.json: |
    {{- include "codabench.settings" . | nindent 4 }}
  {{- with .Values.caBundle.pem }}
  ca.crt: |
    {{- . | nindent 4 }}
  {{- end }}
---
# The plugin writes pauses and blocks here. The chart sets no key, so an upgrade keeps them.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "codabench.metadata" (list . "control") | nindent 2 }}
{{- if .Values.queues }}
---
# The controller writes here who is next in line, for the bridge to tell the participants.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "codabench.metadata" (list . "line") | nindent 2 }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "codabench.metadata" (list . "bridge") | nindent 2 }}
{{- with include "codabench.bridgeSecret" . | trim }}
data:
  {{- . | nindent 2 }}
{{- end }}
{{- end }}
