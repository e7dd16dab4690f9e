{{- if not .Values.archive.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "codabench.metadata" (list . "archive") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.archive.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ toJson .Values.archive.size }}}
{{- end }}
