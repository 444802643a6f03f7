# Replicas that serve the repository on the volume claim "hotshape-models", which you provide.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hotshape
data:
  # The drain delay covers the time that a cluster takes to stop sending requests to a pod that is ending.
  # A Service balances connections, not calls, so gRPC clients reconnect now and then to find new replicas.
  hotshape.json: |
    {
      "paths": ["/models"],
      "poll_seconds": 10,
      "listen": "0.0.0.0:8000",
      "grpc_listen": "0.0.0.0:8001",
      "grpc_max_connection_seconds": 300,
      "monitor_listen": "0.0.0.0:8002",
      "drain_delay_seconds": 10,
      "stop_timeout_seconds": 60,
      "log_format": "json"
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hotshape
  labels: {app.kubernetes.io/name: hotshape}
spec:
  # There is no "replicas", since applying this file again would undo the autoscaler's choice.
  selector:
    matchLabels: {app.kubernetes.io/name: hotshape}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hotshape}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8002"
        prometheus.io/path: /metrics
    spec:
      # More than the drain delay and the stop timeout together.
      terminationGracePeriodSeconds: 75
      automountServiceAccountToken: false
      enableServiceLinks: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: hotshape}
      containers:
        - name: hotshape
          image: hotshape:0.1.0
          args: [serve, --config, /etc/hotshape/hotshape.json]
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: monitor, containerPort: 8002}
          # The monitor port answers even when the server is full. It listens before the models load, so a
          # slow load needs no startup probe.
          livenessProbe:
            httpGet: {path: /v2/health/live, port: monitor}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: monitor}
            periodSeconds: 2
            timeoutSeconds: 2
          # The server takes its thread count and its memory budget from the limits.
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: settings, mountPath: /etc/hotshape, readOnly: true}
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: hotshape}
        - name: models
          persistentVolumeClaim: {claimName: hotshape-models, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: hotshape
  labels: {app.kubernetes.io/name: hotshape}
spec:
  selector: {app.kubernetes.io/name: hotshape}
  ports:
    - {name: http, port: 8000, targetPort: http, appProtocol: http}
    - {name: grpc, port: 8001, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: hotshape
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: hotshape}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hotshape
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: hotshape}
