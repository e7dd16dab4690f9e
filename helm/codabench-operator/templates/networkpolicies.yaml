# Every run pod: nothing comes in, and only the gateway's run port and service port can be reached.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "codabench.metadata" (list . "runs") | nindent 2 }}
spec:
  podSelector:
    matchExpressions: [{key: codabench.org/submission, operator: Exists}]
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - podSelector:
            matchLabels:
              {{- include "codabench.selector" (list . "gateway") | nindent 14 }}
      ports: [{port: 8080, protocol: TCP}, {port: 8083, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "codabench.metadata" (list . "internet") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {codabench.org/network: Internet}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except:
              - 0.0.0.0/8
              - 10.0.0.0/8
              - 100.64.0.0/10
              - 127.0.0.0/8
              - 168.63.129.16/32 # Azure's host services
              - 169.254.0.0/16
              - 172.16.0.0/12
              - 192.0.0.0/24
              - 192.168.0.0/16
              - 198.18.0.0/15
              - 224.0.0.0/3
              {{- range .Values.networkPolicy.extraBlockedCidrs }}
              - {{ quote . }}
              {{- end }}
    {{- range .Values.networkPolicy.dns }}
    - to: [{{ toJson . }}]
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        {{- if not .ipBlock }}
        - {port: 5353, protocol: UDP} # OpenShift's name servers listen here
        - {port: 5353, protocol: TCP}
        {{- end }}
    {{- end }}
    {{- range .Values.networkPolicy.extraEgress }}
    - {{ toJson . }}
    {{- end }}
{{- if eq .Values.policy.network.mode "Unrestricted" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "codabench.metadata" (list . "unrestricted") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {codabench.org/network: Unrestricted}
  policyTypes: [Egress]
  egress: [{}]
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "codabench.metadata" (list . "gateway") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "codabench.selector" (list . "gateway") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # 8081 is open on this side, so that only a run pod's own policy can be what blocks it.
    - ports: [{port: 8081}, {port: 9090}]
    - from:
        - podSelector:
            matchExpressions: [{key: codabench.org/submission, operator: Exists}]
      ports: [{port: 8080}, {port: 8083}]
    - from:
        - podSelector:
            matchLabels:
              {{- include "codabench.selector" (list . "bridge") | nindent 14 }}
      ports: [{port: 8082}]
