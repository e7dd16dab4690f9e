{{- $name := include "codabench.fullname" . }}
# For run pods: no rights, and no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "codabench.metadata" (list . "run") | nindent 2 }}
automountServiceAccountToken: false
{{- include "codabench.account" (list . "controller" (include "codabench.rules.controller" .)) }}
{{- include "codabench.account" (list . "gateway" (include "codabench.rules.gateway" .)) }}
{{- if .Values.queues }}
{{- include "codabench.account" (list . "bridge" (include "codabench.rules.bridge" .)) }}
{{- end }}
---
# The only cluster-wide rights. Nodes show that a workspace's node is gone or cordoned, and whether another fits.
# PriorityClasses decide the order of turns.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "codabench.clusterName" . }}
  labels:
    {{- include "codabench.labels" (list . "controller") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "codabench.clusterName" . }}
  labels:
    {{- include "codabench.labels" (list . "controller") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "codabench.clusterName" . }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}-controller, namespace: {{ .Release.Namespace | quote }}}]
