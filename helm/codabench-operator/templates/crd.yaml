{{- /* A template and not in crds/, which Helm never upgrades. */}}
{{- $held := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "submissions.codabench.org" }}
{{- $owner := dig "metadata" "annotations" dict $held }}
{{- $ours := and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace) }}
{{- if and .Values.crds.install (or (not $held) $ours) }}
{{ .Files.Get "files/crd.yaml" }}
{{- end }}
