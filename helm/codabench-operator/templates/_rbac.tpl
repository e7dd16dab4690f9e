{{/* An account with its own Role. Takes (list ROOT COMPONENT RULES), and for a hook, its annotations. */}}
{{- define "codabench.account" -}}
{{- $root := index . 0 }}
{{- $name := printf "%s-%s" (include "codabench.fullname" $root) (index . 1) }}
{{- $metadata := include "codabench.metadata" (slice . 0 2) }}
{{- if gt (len .) 3 }}{{ $metadata = printf "%s\nannotations: %s" $metadata (toJson (index . 3)) }}{{ end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
rules:
  {{- index . 2 | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ $root.Release.Namespace | quote }}}]
{{- end -}}

{{/* The verb `submit` has the admission policy refuse any approval by an account that may patch Submissions. */}}
{{- define "codabench.rules.controller" }}
- {apiGroups: [codabench.org], resources: [submissions], verbs: [get, list, watch, patch, delete, submit]}
- {apiGroups: [codabench.org], resources: [submissions/status], verbs: [patch]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, delete]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, create, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, delete]}
- {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "codabench.fullname" . }}-line], verbs: [patch]}
- {apiGroups: [""], resources: [secrets], verbs: [create, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, delete]}
- {apiGroups: [""], resources: [events], verbs: [list, watch, create]}
- {apiGroups: [""], resources: [services], resourceNames: [{{ include "codabench.fullname" . }}-gateway], verbs: [get]}
{{- end }}

{{- define "codabench.rules.gateway" }}
- {apiGroups: [codabench.org], resources: [submissions], verbs: [get, list, watch]}
- {apiGroups: [codabench.org], resources: [submissions/status], verbs: [patch]}
- {apiGroups: [""], resources: [secrets], verbs: [get]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, delete]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [""], resources: [services], resourceNames: [{{ include "codabench.fullname" . }}-gateway], verbs: [get]}
- {apiGroups: [""], resources: [persistentvolumeclaims], resourceNames: [{{ include "codabench.archiveClaim" . | quote }}], verbs: [get]}
{{- end }}

{{- define "codabench.rules.bridge" }}
- {apiGroups: [codabench.org], resources: [submissions], verbs: [get, list, watch, create, patch, delete, submit]}
- {apiGroups: [""], resources: [secrets], verbs: [get, create, patch, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, delete]}
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}

{{- define "codabench.rules.uninstall" }}
- {apiGroups: [codabench.org], resources: [submissions], verbs: [list, patch, submit]}
- {apiGroups: [apps], resources: [deployments/scale], resourceNames: [{{ include "codabench.fullname" . }}-controller, {{ include "codabench.fullname" . }}-bridge], verbs: [patch]}
- {apiGroups: [batch], resources: [jobs], verbs: [list, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
{{- end }}

{{- define "codabench.rules.selftest" }}
- {apiGroups: [codabench.org], resources: [submissions], verbs: [list, watch, create, delete, submit]}
{{- end }}
