{{- /* Applies the values to the Deployment from manifests/. The operator passes them on to the pods that it creates. */ -}}
{{- $deployment := .Files.Get "generated/operator.yaml" | fromYaml }}
{{- $pod := $deployment.spec.template.spec }}
{{- $container := first $pod.containers }}

{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- with .Values.image.digest }}{{ $image = printf "%s@%s" $image . }}{{ end }}
{{- $_ := set $container "image" $image }}
{{- /* With --reuse-values, a release that is older than this value lacks it. */}}
{{- $replicas := .Values.replicas | default $deployment.spec.replicas | int64 }}
{{- $_ = set $deployment.spec "replicas" $replicas }}
{{- $_ = set $container "imagePullPolicy" .Values.image.pullPolicy }}
{{- $_ = set $container "resources" (.Values.resources | default dict) }}
{{- with .Values.imagePullSecrets }}{{ $_ = set $pod "imagePullSecrets" . }}{{ end }}
{{- range $label, $value := .Values.nodeSelector }}{{ $_ = set $pod.nodeSelector $label $value }}{{ end }}
{{- with .Values.tolerations }}{{ $_ = set $pod "tolerations" . }}{{ end }}

{{- $settings := dict "HOSTFIT_KUBELET_ROOT" .Values.kubelet.root "HOSTFIT_DEVICE_PLUGIN_DIR" .Values.kubelet.devicePluginDir }}
{{- $_ = set $settings "HOSTFIT_REPLICAS" (toString $replicas) }}
{{- with .Values.schedulerImage }}{{ $_ = set $settings "HOSTFIT_SCHEDULER_IMAGE" . }}{{ end }}
{{- if .Values.csi }}{{ $_ = set $settings "HOSTFIT_CSI" "true" }}{{ end }}
{{- with .Values.servingSigner }}{{ $_ = set $settings "HOSTFIT_SERVING_SIGNER" . }}{{ end }}
{{- if eq (toString .Values.logsRoute) "false" }}{{ $_ = set $settings "HOSTFIT_LOGS_ROUTE" "false" }}{{ end }}
{{- if ne .Values.logFormat "json" }}{{ $_ = set $settings "HOSTFIT_LOG_FORMAT" .Values.logFormat }}{{ end }}
{{- if ne .Values.logLevel "info" }}{{ $_ = set $settings "HOSTFIT_LOG_LEVEL" .Values.logLevel }}{{ end }}
{{- if not (kindIs "invalid" .Values.podResourcesGroup) }}
{{- $_ = set $settings "HOSTFIT_PODRESOURCES_GROUP" (.Values.podResourcesGroup | int64 | toString) }}
{{- end }}
{{- range $container.env }}
{{- if hasKey $settings .name }}
{{- $_ = set . "value" (get $settings .name) }}
{{- $_ = unset $settings .name }}
{{- end }}
{{- end }}
{{- range $name, $value := $settings }}
{{- $_ = set $container "env" (append $container.env (dict "name" $name "value" $value)) }}
{{- end }}
{{ toYaml $deployment }}
