{{- if include "codabench.caches" . }}
{{- $name := include "codabench.fullname" . }}
{{- $evictor := .Values.evictor }}
# Without node affinity, one claim gives each node its own folder. Pod Security `baseline` admits it.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: {{ include "codabench.clusterName" . }}.cache
  labels:
    {{- include "codabench.labels" (list . "cache") | nindent 4 }}
spec:
  # Nominal, since a bound claim cannot change: the evictor enforces cache.size.
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteMany]
  storageClassName: ""
  persistentVolumeReclaimPolicy: Retain
  claimRef: {name: {{ $name }}-cache, namespace: {{ .Release.Namespace | quote }}}
  hostPath:
    path: {{ printf "%s/%s" .Values.cache.hostPath .Release.Namespace | quote }}
    type: DirectoryOrCreate
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "codabench.metadata" (list . "cache") | nindent 2 }}
spec:
  accessModes: [ReadWriteMany]
  storageClassName: ""
  volumeName: {{ include "codabench.clusterName" . }}.cache
  resources:
    requests: {storage: 1Gi}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "codabench.metadata" (list . "evictor") | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  selector:
    matchLabels:
      {{- include "codabench.selector" (list . "evictor") | nindent 6 }}
  template:
    metadata:
      {{- include "codabench.podMetadata" (list . "evictor") | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}-run
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsUser: 0 # the owner of the cache's files
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") $evictor.nodeSelector | toJson }}
      tolerations: {{ toJson $evictor.tolerations }}
      {{- with $evictor.affinity }}
      affinity: {{ toJson . }}
      {{- else }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
                  - {key: type, operator: NotIn, values: [virtual-kubelet]}
      {{- end }}
      containers:
        - name: evictor
          {{- include "codabench.container" . | nindent 10 }}
          args: [evictor]
          env:
            - {name: CODABENCH_CACHE_SIZE, value: {{ toJson .Values.cache.size | trimAll "\"" | quote }}}
            - {name: CODABENCH_CACHE_MIN_FREE_PERCENT, value: {{ .Values.cache.minFreePercent | int | quote }}}
          resources:
            requests: {cpu: 1m, memory: 24Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: cache, mountPath: /cache}
      volumes:
        - name: cache
          persistentVolumeClaim: {claimName: {{ $name }}-cache}
{{- end }}
