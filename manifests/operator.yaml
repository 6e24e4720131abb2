apiVersion: apps/v1
kind: Deployment
metadata:
  name: hostfit-operator
  namespace: hostfit-system
  labels:
    app.kubernetes.io/component: operator
spec:
  # Change HOSTFIT_REPLICAS below with it.
  replicas: 2
  strategy:
    type: RollingUpdate
    # Without a surge, the replicas stay on different nodes during an update.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: hostfit
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hostfit
        app.kubernetes.io/component: operator
    spec:
      serviceAccountName: hostfit-operator
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: hostfit
                    app.kubernetes.io/component: operator
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          # The pods that the operator creates use this image, pull policy and pull secrets too.
          image: localhost/hostfit:0.1.0
          imagePullPolicy: IfNotPresent
          args: [operator]
          env:
            - name: HOSTFIT_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: HOSTFIT_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: HOSTFIT_KUBELET_ROOT
              value: /var/lib/kubelet
            # The kubelet uses this directory even if it has another --root-dir.
            - name: HOSTFIT_DEVICE_PLUGIN_DIR
              value: /var/lib/kubelet/device-plugins
            # The number of the scheduler's pods.
            - name: HOSTFIT_REPLICAS
              value: "2"
            # These save memory: no docstrings, no columns in tracebacks, and one heap for all threads.
            - {name: PYTHONOPTIMIZE, value: "2"}
            - {name: PYTHONNODEBUGRANGES, value: "1"}
            - {name: MALLOC_ARENA_MAX, value: "1"}
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 9090}
            # The leader listens here while there is a ClusterTarget.
            - {name: kubelet, containerPort: 10250}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {memory: 100Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
