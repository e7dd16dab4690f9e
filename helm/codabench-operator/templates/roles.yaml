{{- /*
Roles for people, bound to nobody. Each can read every run, the archive included. RBAC cannot limit a patch to
some fields, so the verbs `review` and `submit` tell the admission policy which ones their holder may change.
*/}}
{{- $verbs := dict
  "viewer" list
  "reviewer" (list "patch" "review")
  "submitter" (list "create" "patch" "delete" "submit")
  "user" (list "create" "patch" "update" "delete")
  "host" (list "create" "patch" "update" "delete")
}}
{{- range $role, $more := $verbs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "codabench.metadata" (list $ $role) | nindent 2 }}
rules:
  - {apiGroups: [codabench.org], resources: [submissions], verbs: [{{ concat (list "get" "list" "watch") $more | join ", " }}]}
  - {apiGroups: [""], resources: [pods, events], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  {{- if eq $role "host" }}
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "codabench.fullname" $ }}-control], verbs: [patch]}
  {{- end }}
{{- end }}
