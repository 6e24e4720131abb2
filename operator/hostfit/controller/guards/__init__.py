"""`protect` and `namespaces`, which the API server enforces through ValidatingAdmissionPolicies."""
