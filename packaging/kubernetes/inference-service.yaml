# An example. The folder holds model.onnx or model.pte, and may hold its settings in model.json.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: digits
spec:
  predictor:
    minReplicas: 1
    maxReplicas: 10
    # More than the runtime's drain delay and the server's stop timeout together.
    terminationGracePeriodSeconds: 75
    model:
      runtime: hotshape
      modelFormat: {name: onnx}
      protocolVersion: v2
      storageUri: pvc://hotshape-models/digits
      # For gRPC in place of HTTP, set protocolVersion to grpc-v2, and add:
      # ports: [{name: h2c, containerPort: 9000, protocol: TCP}]
