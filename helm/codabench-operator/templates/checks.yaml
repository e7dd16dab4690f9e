{{- /* The mistakes in the values that their schema cannot see. This file makes no object. */}}
{{- define "codabench.refuseSecrets" }}
{{- range $stage, $values := last . }}
{{- range ($values | default dict).env }}
{{- if .valueFrom }}
{{- fail (printf "%s.%s.env: %s comes from a Secret, which only the scorer's variables may, since participants' code could read it. To let that code call a service with a key, use queues.NAME.services." (first $) $stage .name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- include "codabench.refuseSecrets" (list "defaults" (pick .Values.defaults "setup" "rehearsal" "ingestion")) }}
{{- if and .Values.caBundle.pem .Values.caBundle.configMapName }}
{{- fail "set only one of caBundle.pem and caBundle.configMapName" }}
{{- end }}
{{- $datasets := .Values.datasets | default dict }}
{{- range $name, $dataset := $datasets }}
{{- if not (or $dataset.input $dataset.reference) }}
{{- fail (printf "datasets.%s needs input, reference or both" $name) }}
{{- end }}
{{- if and $dataset.input $dataset.reference }}
{{- $input := printf "%s/%s" $dataset.input.name ($dataset.input.path | default "") | clean }}
{{- $reference := printf "%s/%s" $dataset.reference.name ($dataset.reference.path | default "") | clean }}
{{- if hasPrefix (printf "%s/" $input) (printf "%s/" $reference) }}
{{- fail (printf "datasets.%s: through its input %s, participants' code could read its reference %s, which is for the scorer alone. Put the two in sibling folders." $name $input $reference) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $name, $queue := .Values.queues }}
{{- if eq (empty $queue.brokerUrl) (empty $queue.brokerUrlFrom) }}
{{- fail (printf "queues.%s needs exactly one of brokerUrl and brokerUrlFrom" $name) }}
{{- end }}
{{- if or (dig "ingestion" "inputData" "" $queue) (dig "scoring" "referenceData" "" $queue) }}
{{- fail (printf "queues.%[1]s: ingestion.inputData and scoring.referenceData are gone, since they gave every task and phase the same data. Move the two claims to datasets.NAME.input and datasets.NAME.reference, set queues.%[1]s.datasets: [NAME], and put NAME in a file site-dataset.txt at the top of each task's input data and reference data. With --reset-then-reuse-values, also set the two old keys to null. CHANGELOG.md has the steps." $name) }}
{{- end }}
{{- $rehearsal := kindIs "map" $queue.rehearsal | ternary $queue.rehearsal dict }}
{{- include "codabench.refuseSecrets" (list (printf "queues.%s" $name) (dict "setup" $queue.setup "rehearsal" $rehearsal "ingestion" $queue.ingestion)) }}
{{- range $queue.datasets }}
{{- if not (hasKey $datasets .) }}
{{- fail (printf "queues.%s.datasets lists %s, which is not among the datasets: %s" $name . (keys $datasets | sortAlpha | join ", " | default "there are none")) }}
{{- end }}
{{- end }}
{{- end }}
