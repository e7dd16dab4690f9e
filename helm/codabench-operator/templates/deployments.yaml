{{- $name := include "codabench.fullname" . }}
{{- $components := list "controller" "gateway" }}
{{- if .Values.queues }}{{ $components = append $components "bridge" }}{{ end }}
{{- range $component := $components }}
{{- $values := get $.Values $component }}
{{- $outward := ne $component "controller" }}
{{- $checked := list (include "codabench.startupSettings" $) $.Values.caBundle.pem }}
{{- if eq $component "bridge" }}{{ $checked = append $checked (include "codabench.bridgeSecret" $) }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "codabench.metadata" (list $ $component) | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "codabench.selector" (list $ $component) | nindent 6 }}
  template:
    metadata:
      {{- include "codabench.podMetadata" (list $ $component) | nindent 6 }}
        codabench.org/settings-checksum: {{ toJson $checked | sha256sum | quote }}
    spec:
      {{- include "codabench.podSpec" (list $ $component) | nindent 6 }}
      terminationGracePeriodSeconds: 15
      containers:
        - name: {{ $component }}
          {{- include "codabench.container" $ | nindent 10 }}
          args: [{{ $component }}]
          env:
            {{- include "codabench.env" $ | nindent 12 }}
            {{- if ne $component "bridge" }}
            - {name: CODABENCH_GATEWAY_SERVICE, value: {{ $name }}-gateway}
            - {name: CODABENCH_ARCHIVE_CLAIM, value: {{ include "codabench.archiveClaim" $ | quote }}}
            {{- end }}
            {{- if eq $component "controller" }}
            - {name: CODABENCH_LINE, value: {{ $name }}-line}
            - {name: CODABENCH_CACHE_CLAIM, value: {{ $name }}-cache}
            - {name: CODABENCH_RUN_SERVICE_ACCOUNT, value: {{ $name }}-run}
            {{- else if eq $component "gateway" }}
            - {name: CODABENCH_CONTROL, value: {{ $name }}-control}
            - {name: CODABENCH_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- else }}
            - {name: CODABENCH_BRIDGE_SECRET, value: {{ $name }}-bridge}
            - {name: CODABENCH_GATEWAY_URL, value: "http://{{ $name }}-gateway.{{ $.Release.Namespace }}:8082"}
            {{- range $queueName, $queue := $.Values.queues }}
            {{- if $queue.brokerUrl }}
            - name: CODABENCH_BROKER_URL_{{ upper $queueName | replace "-" "_" }}
              valueFrom: {secretKeyRef: {name: {{ $name }}-bridge, key: broker-{{ $queueName }}}}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- if $outward }}
            {{- if $.Values.queues }}
            - {name: CODABENCH_TOKEN_SECRET, value: {{ $name }}-bridge-token}
            {{- end }}
            {{- if or $.Values.caBundle.pem $.Values.caBundle.configMapName }}
            - {name: CODABENCH_CA_BUNDLE, value: /etc/codabench/ca.crt}
            {{- end }}
            {{- range $variable, $key := dict "http_proxy" "http" "https_proxy" "https" "no_proxy" "noProxy" }}
            {{- with get $.Values.proxy $key }}
            - {name: {{ $variable }}, value: {{ replace "$" "$$" . | quote }}}
            {{- else }}
            {{- with $.Values.proxy.secretName }}
            - name: {{ $variable }}
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: {{ $variable }}, optional: true}}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9090}
            {{- if eq $component "gateway" }}
            - {name: runs, containerPort: 8080}
            - {name: forbidden, containerPort: 8081}
            - {name: bridge, containerPort: 8082}
            - {name: services, containerPort: 8083}
            {{- end }}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson $values.resources }}
          volumeMounts:
            - {name: settings, mountPath: /etc/codabench, readOnly: true}
            {{- if eq $component "gateway" }}
            - {name: archive, mountPath: /archive}
            {{- end }}
      volumes:
        - name: settings
          projected:
            sources:
              - configMap: {name: {{ $name }}-settings}
              {{- with $.Values.caBundle.configMapName }}
              - configMap: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
              {{- end }}
        {{- if eq $component "gateway" }}
        - name: archive
          persistentVolumeClaim: {claimName: {{ include "codabench.archiveClaim" $ | quote }}}
        {{- end }}
{{- end }}
