# Generated from manifests/ by `make generate`. Do not edit.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/name: hostfit
  name: hostfit-operator
  namespace: hostfit-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: operator
      app.kubernetes.io/name: hostfit
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/name: hostfit
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: operator
                  app.kubernetes.io/name: hostfit
              topologyKey: kubernetes.io/hostname
            weight: 100
      containers:
      - args:
        - operator
        env:
        - name: HOSTFIT_POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: HOSTFIT_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: HOSTFIT_KUBELET_ROOT
          value: /var/lib/kubelet
        - name: HOSTFIT_DEVICE_PLUGIN_DIR
          value: /var/lib/kubelet/device-plugins
        - name: HOSTFIT_REPLICAS
          value: "2"
        - name: PYTHONOPTIMIZE
          value: "2"
        - name: PYTHONNODEBUGRANGES
          value: "1"
        - name: MALLOC_ARENA_MAX
          value: "1"
        image: localhost/hostfit:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 10
          timeoutSeconds: 5
        name: operator
        ports:
        - containerPort: 8080
          name: http
        - containerPort: 9090
          name: grpc
        - containerPort: 10250
          name: kubelet
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          limits:
            memory: "512Mi"
          requests:
            memory: "100Mi"
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: hostfit-operator
      terminationGracePeriodSeconds: 10
