{{/*
The start of a policy, up to its object selector. Takes (list ROOT NAME). This file spells out what the API server would
fill in, since Argo CD takes that for a change.
*/}}
{{- define "codabench.admissionPolicy" -}}
{{- $root := first . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "codabench.clusterName" $root }}.{{ index . 1 }}
  labels:
    {{- include "codabench.labels" (list $root "admission") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
{{- end }}

{{- $name := include "codabench.clusterName" . }}
# Ties recorded names to the request's user, and keeps reviewers and submitters to their own fields.
{{ include "codabench.admissionPolicy" (list . "submissions") }}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [codabench.org], apiVersions: ["*"], resources: [submissions], operations: [CREATE, UPDATE], scope: "*"}
  variables:
    - {name: new, expression: "dyn(object.spec)"}
    - {name: old, expression: "oldObject == null ? dyn({}) : dyn(oldObject.spec)"}
    - {name: decides, expression: "has(variables.new.approval) && !has(variables.old.approval)"}
    - {name: reviewer, expression: "authorizer.requestResource.check('review').allowed()"}
    - {name: submitter, expression: "authorizer.requestResource.check('submit').allowed()"}
    - name: unrestricted
      expression: "!(variables.reviewer || variables.submitter) || authorizer.requestResource.check('update').allowed()"
  validations:
    - expression: >-
        !has(variables.new.review) || has(variables.old.review)
        || (variables.decides && variables.new.review.reviewer == request.userInfo.username)
      messageExpression: "'spec.review must come with spec.approval, and name you: ' + request.userInfo.username"
      reason: Forbidden
    - expression: >-
        !has(variables.new.cancellation) || has(variables.old.cancellation)
        || (variables.new.cancelled && variables.new.cancellation.by == request.userInfo.username)
      messageExpression: "'spec.cancellation must come with spec.cancelled, and name you: ' + request.userInfo.username"
      reason: Forbidden
    {{- if .Values.reviews.requireNames }}
    - expression: "!variables.decides || has(variables.new.review)"
      message: this site demands named reviews, so use `kubectl codabench approve` or `reject`
      reason: Forbidden
    {{- end }}
    - expression: "!variables.decides || variables.unrestricted || variables.reviewer"
      message: a submitter may not approve or reject
      reason: Forbidden
    - expression: >-
        variables.unrestricted || variables.submitter || oldObject == null || (
          variables.new.all(key, key in ['approval', 'review'] || (key in variables.old && variables.new[key] == variables.old[key]))
          && variables.old.all(key, key in variables.new)
          && ['labels', 'annotations', 'finalizers', 'ownerReferences'].all(key,
            dyn(object.metadata)[?key] == dyn(oldObject.metadata)[?key])
          && (!variables.decides || oldObject.?status.?phase.orValue('') in ['AwaitingApproval', 'Failed'])
        )
      message: a reviewer may only approve or reject a Submission that awaits approval or has failed
      reason: Forbidden
---
# The audit log takes the name of whoever pauses or blocks from the signature, which follows a time and a space.
{{ include "codabench.admissionPolicy" (list . "signatures") }}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        resourceNames: [{{ include "codabench.fullname" . }}-control]
        operations: [CREATE, UPDATE]
        scope: "*"
  validations:
    - expression: >-
        !has(object.data) || object.data.all(key, !key.startsWith('by.')
          || (oldObject != null && oldObject.?data[?key].orValue('') == object.data[key])
          || object.data[key].substring(object.data[key].indexOf(' ') + 1) == request.userInfo.username)
      message: a signature must hold your own user name
      reason: Forbidden
---
# A port-forward carries no identity, so the services take the plugin's user and rights from such a Lease.
{{ include "codabench.admissionPolicy" (list . "access") }}
    objectSelector:
      matchExpressions: [{key: codabench.org/right, operator: Exists}]
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], resources: [leases], operations: [CREATE, UPDATE], scope: "*"}
  variables:
    - {name: right, expression: "object.metadata.?labels[?'codabench.org/right'].orValue('')"}
    - name: submissions
      expression: "authorizer.group('codabench.org').resource('submissions').namespace(request.namespace)"
  validations:
    - expression: "object.?spec.?holderIdentity.orValue('') == request.userInfo.username"
      message: the Lease must hold your own user name
      reason: Forbidden
    - expression: >-
        variables.right != 'audit'
        || variables.submissions.check('audit').allowed() || variables.submissions.check('get').allowed()
      message: reading the audit log or the usage needs the rights of the release's auditor Role
      reason: Forbidden
    - expression: "variables.right != 'read' || variables.submissions.check('get').allowed()"
      message: reading runs, logs or outputs needs the rights of the release's viewer Role
      reason: Forbidden
    - expression: "variables.right != 'submit' || variables.submissions.check('create').allowed()"
      message: storing zips needs the rights of the release's submitter Role
      reason: Forbidden
    - expression: >-
        variables.right != 'host' || authorizer.group('').resource('configmaps').namespace(request.namespace)
          .name('{{ include "codabench.fullname" . }}-control').check('patch').allowed()
      message: erasing, backing up or restoring needs the rights of the release's host Role
      reason: Forbidden
---
# Deleting in the foreground would first remove the Secret that the report to Codabench needs.
{{ include "codabench.admissionPolicy" (list . "deletions") }}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [codabench.org], apiVersions: ["*"], resources: [submissions], operations: [DELETE], scope: "*"}
  validations:
    - expression: >-
        request.options.?propagationPolicy.orValue('') != 'Foreground'
        || !oldObject.metadata.?annotations['codabench.org/unreported'].hasValue()
      message: Codabench has yet to be told of this Submission's end, so delete it without --cascade=foreground
      reason: Forbidden
{{- range list "submissions" "signatures" "access" "deletions" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}.{{ . }}
  labels:
    {{- include "codabench.labels" (list $ "admission") | nindent 4 }}
spec:
  policyName: {{ $name }}.{{ . }}
  validationActions: [Deny]
  matchResources:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}}
{{- end }}
