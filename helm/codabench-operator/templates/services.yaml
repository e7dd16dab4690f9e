apiVersion: v1
kind: Service
metadata:
  {{- include "codabench.metadata" (list . "gateway") | nindent 2 }}
spec:
  selector:
    {{- include "codabench.selector" (list . "gateway") | nindent 4 }}
  ports:
    - {name: runs, port: 8080, targetPort: runs}
    - {name: forbidden, port: 8081, targetPort: forbidden}
    - {name: bridge, port: 8082, targetPort: bridge}
    - {name: services, port: 8083, targetPort: services}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "codabench.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: codabench-operator
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
