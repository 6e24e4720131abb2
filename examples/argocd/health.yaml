# Health checks for hostfit's kinds, which Argo CD would otherwise not wait for. Merge them into its settings:
#   kubectl patch configmap argocd-cm -n argocd --type merge --patch-file examples/argocd/health.yaml
data:
  resource.customizations.health.hostfit.io_HostPathDevice: &check |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "hostfit's operator has not seen this generation yet"}
    end
    local health = {status = "Progressing", message = "hostfit's operator has not judged it yet"}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Stalled" and condition.status == "True" then
        return {status = "Degraded", message = condition.message}
      elseif condition.type == "Ready" then
        health.message = condition.message
        if condition.status == "True" then
          health.status = "Healthy"
        -- Only a TopologyStatus gives these reasons. It has no Stalled condition.
        elseif condition.reason == "Disabled" then
          health.status = "Suspended"
        elseif condition.reason == "NodeNotReady" or condition.reason == "ReportIncomplete" then
          health.status = "Degraded"
        end
      end
    end
    return health
  resource.customizations.health.hostfit.io_TopologyPolicy: *check
  resource.customizations.health.hostfit.io_ClusterTarget: *check
  resource.customizations.health.hostfit.io_TopologyStatus: *check
