queues:
  own-secret:
    brokerUrlFrom:
      secretKeyRef: {name: queues-scoring-brokerurlfrom-secretkeyref-name, key: queues-scoring-brokerurlfrom-secretkeyref-key}
caBundle: {configMapName: cabundle-configmapname}
archive: {existingClaim: archive-existingclaim}
cache: {enabled: true, hostPath: /srv/cache, size: 7Gi, minFreePercent: 21}
