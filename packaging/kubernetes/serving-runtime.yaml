# Lets KServe run InferenceServices of this namespace on Hotshape. inference-service.yaml is one.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: hotshape
spec:
  supportedModelFormats:
    - {name: onnx, version: "1", autoSelect: true, priority: 2}
    - {name: executorch, version: "1", autoSelect: true, priority: 2}
  protocolVersions: [v2, grpc-v2]
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
  containers:
    - name: kserve-container
      image: hotshape:0.1.0
      # KServe fetches the model into /mnt/models, and fills in the InferenceService's name.
      args: [serve, "{{.Name}}=/mnt/models", --listen, "0.0.0.0:8080", --grpc-listen, "0.0.0.0:9000", --drain-delay, "5"]
      # Knative routes only one port. inference-service.yaml shows how to choose the one for gRPC.
      ports:
        - {containerPort: 8080, protocol: TCP}
      livenessProbe:
        httpGet: {path: /v2/health/live, port: 8080}
        periodSeconds: 10
        timeoutSeconds: 5
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
        periodSeconds: 2
        timeoutSeconds: 2
      resources:
        requests: {cpu: "1", memory: 2Gi}
        limits: {cpu: "1", memory: 2Gi}
      securityContext:
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
