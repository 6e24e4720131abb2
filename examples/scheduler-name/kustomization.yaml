# Gives the pods of each Deployment, StatefulSet, Job and CronJob the scheduler hostfit.
# DaemonSets are left alone, since they may have to reach nodes without a TopologyPolicy.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment|StatefulSet|Job}
    patch: |
      - {op: add, path: /spec/template/spec/schedulerName, value: hostfit}
  - target: {kind: CronJob}
    patch: |
      - {op: add, path: /spec/jobTemplate/spec/template/spec/schedulerName, value: hostfit}
