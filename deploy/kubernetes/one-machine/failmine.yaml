apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: failmine
spec:
  replicas: 1  # each would have a store of its own; for more, use ../cluster
  serviceName: failmine
  selector:
    matchLabels: {app.kubernetes.io/name: failmine, app.kubernetes.io/component: all}
  template:
    metadata:
      labels: {app.kubernetes.io/name: failmine, app.kubernetes.io/component: all}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: all
          image: failmine
          command: [miner, up]
          envFrom:
            - secretRef: {name: failmine}
          ports:
            - {name: grpc, containerPort: 4317}
            - {name: http, containerPort: 4318}
            - {name: page, containerPort: 8432}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:  # the only pod stays in the Service while its worker is stuck, since it still keeps spans
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 30
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/failmine}
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/failmine.toml, subPath: failmine.toml}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: settings, configMap: {name: failmine}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: failmine
spec:
  selector: {app.kubernetes.io/name: failmine, app.kubernetes.io/component: all}
  ports:
    - {name: grpc, port: 4317, targetPort: grpc}
    - {name: http, port: 4318, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: failmine-page
spec:
  selector: {app.kubernetes.io/name: failmine, app.kubernetes.io/component: all}
  publishNotReadyAddresses: true  # a backlog stops spans, not labelling
  ports:
    - {name: page, port: 8432, targetPort: page}
