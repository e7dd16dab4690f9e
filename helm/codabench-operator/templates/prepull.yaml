{{- $images := uniq .Values.prePull.images }}
{{- if $images }}
{{- /* Each distinct placement gets a DaemonSet. Its containers only sleep, which also keeps the kubelet from collecting their images. */}}
{{- $placements := dict }}
{{- range $queue := prepend (values .Values.queues) dict }}
{{- $placement := dict }}
{{- range $layer := list $.Values.defaults.placement $queue.placement }}
{{- range $key, $value := $layer }}{{ if $value }}{{ $_ := set $placement $key $value }}{{ end }}{{ end }}
{{- end }}
{{- /* Managed clusters let a pod that asks for a GPU past the taint that is named after it. */}}
{{- $tolerations := $placement.tolerations | default list }}
{{- range $stage := list $.Values.defaults.ingestion ($queue.ingestion | default dict) }}
{{- range $resource, $_ := merge (dict) (dig "resources" "limits" dict $stage) (dig "resources" "requests" dict $stage) }}
{{- if contains "/" $resource }}{{ $tolerations = append $tolerations (dict "key" $resource "operator" "Exists") }}{{ end }}
{{- end }}
{{- end }}
{{- $affinity := pick ($placement.affinity | default dict) "nodeAffinity" }}
{{- $pod := dict "nodeSelector" ($placement.nodeSelector | default dict) "affinity" $affinity "tolerations" (uniq $tolerations) }}
{{- $_ := set $placements (toJson $pod | sha256sum | trunc 6) $pod }}
{{- end }}
{{- range $id, $pod := $placements }}
{{- $component := printf "prepull-%s" $id }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "codabench.metadata" (list $ $component) | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  selector:
    matchLabels:
      {{- include "codabench.selector" (list $ $component) | nindent 6 }}
  template:
    metadata:
      {{- include "codabench.podMetadata" (list $ $component) | nindent 6 }}
    spec:
      serviceAccountName: {{ include "codabench.fullname" $ }}-run
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        {{- if not $.Values.assignedUids }}
        runAsUser: 65532
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- range $key, $value := $pod }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      initContainers:
        - name: lend-busybox # No program of the images themselves is run.
          {{- include "codabench.container" $ | nindent 10 }}
          command: [/bin/busybox, cp, /bin/busybox, /.codabench/busybox]
          resources: {requests: {cpu: 1m, memory: 4Mi}, limits: {memory: 32Mi}}
          volumeMounts: [{name: busybox, mountPath: /.codabench}]
      containers:
        {{- range $index, $image := $images }}
        - name: image-{{ $index }}
          image: {{ include "codabench.imageName" $image | quote }}
          imagePullPolicy: IfNotPresent
          command: [/.codabench/busybox, sleep, "2147483647"]
          env: [{name: NVIDIA_VISIBLE_DEVICES, value: void}]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: {requests: {cpu: 1m, memory: 4Mi}, limits: {memory: 32Mi}}
          volumeMounts: [{name: busybox, mountPath: /.codabench, readOnly: true}]
        {{- end }}
      volumes: [{name: busybox, emptyDir: {}}]
{{- end }}
{{- end }}
