# Push the image to your registry and name it below, then:
#     kubectl create secret generic thinvoice --from-file=cert.pem --from-file=key.pem --from-file=tokens
#     kubectl apply -f deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: thinvoice
spec:
  selector:
    matchLabels: {app: thinvoice}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: thinvoice}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true # so that the pod's first process reaps a dead worker's children
      terminationGracePeriodSeconds: 30 # 5 to leave the Service, then a drain of up to 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: thinvoice:0.1.0
          env:
            - {name: THINVOICE_WORKERS, value: "2"} # as many as the cores requested
            - {name: THINVOICE_METRICS, value: "0.0.0.0:9464"}
            - {name: THINVOICE_TLS_CERT, value: /secrets/cert.pem}
            - {name: THINVOICE_TLS_KEY, value: /secrets/key.pem}
            - {name: THINVOICE_TOKENS, value: /secrets/tokens}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 4Gi} # no CPU limit: throttling would show as latency
          # The kubelet's gRPC probe cannot speak TLS. The port is open only between warm-up and drain, and the
          # supervisor itself replaces a worker that hangs.
          startupProbe: {tcpSocket: {port: grpc}, periodSeconds: 2, failureThreshold: 150}
          readinessProbe: {tcpSocket: {port: grpc}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: grpc}, periodSeconds: 10, failureThreshold: 6}
          lifecycle:
            preStop: {exec: {command: [sleep, "5"]}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: kernels, mountPath: /var/cache/thinvoice}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: secrets, secret: {secretName: thinvoice, defaultMode: 0440}}
        - {name: kernels, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: thinvoice
spec:
  type: LoadBalancer
  selector: {app: thinvoice}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: thinvoice
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: thinvoice}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50} # well before streams are refused
  behavior:
    scaleDown: # each pod removed makes its devices reconnect
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: thinvoice
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: thinvoice}
