{{- /*
Roles for people, bound to nobody. All but the auditor's can read every run, the archive included. RBAC cannot
limit a patch to some fields, so the verbs `review` and `submit` tell the admission policy which ones their holder
may change. The verb `audit` lets its holder ask the gateway for the audit log and the usage.
*/}}
{{- $read := list "get" "list" "watch" }}
{{- $all := concat $read (list "create" "patch" "update" "delete" "audit" "review" "submit") }}
{{- $verbs := dict
  "auditor" (list "audit")
  "viewer" $read
  "reviewer" (concat $read (list "patch" "review"))
  "submitter" (concat $read (list "create" "patch" "delete" "submit"))
  "user" $all
  "host" $all
}}
{{- range $role, $own := $verbs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "codabench.metadata" (list $ $role) | nindent 2 }}
rules:
  - {apiGroups: [codabench.org], resources: [submissions], verbs: [{{ join ", " $own }}]}
  - {apiGroups: [""], resources: [pods{{ if ne $role "auditor" }}, events{{ end }}], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  {{- if eq $role "host" }}
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "codabench.fullname" $ }}-control], verbs: [patch]}
  {{- end }}
{{- end }}
---
# One may bind only a Role whose rights one has. A namespace's admin has the others above already.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "codabench.clusterName" . }}.admin
  labels:
    {{- include "codabench.labels" (list . "admin") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - {apiGroups: [codabench.org], resources: [submissions], verbs: [{{ join ", " $all }}]}
