"""A real Kubernetes cluster for the demo and the end-to-end tests. docs/development.md describes it."""
