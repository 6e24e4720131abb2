# hostfit's chart from a copy of its repository, and your own resources.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: hostfit
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/hostfit.git
    targetRevision: main
    path: charts/hostfit
    helm:
      valuesObject:
        image: {repository: registry.example.com/hostfit}
  # The chart makes hostfit-system and labels it, unless that is the namespace given here.
  destination: {name: in-cluster, namespace: kube-system}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: hardware
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/cluster.git
    targetRevision: main
    path: hardware
  destination: {name: in-cluster}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true]
    # The first try may come before the CRDs.
    retry: {limit: 10}
