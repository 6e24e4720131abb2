{{- /* The CRDs are rendered as templates, because Helm never upgrades files in crds/. */ -}}
{{- $files := list "crds" "fixed" (.Values.nodesProxy | default false | ternary "agent-role-nodes-proxy" "agent-role") }}
{{- /* Helm stores a release in the release's namespace, so the chart cannot be the one to create that namespace. */ -}}
{{- if ne .Release.Namespace "hostfit-system" }}
{{- $files = prepend $files "namespace" }}
{{- end }}
{{- if .Values.multicluster }}
{{- $files = append $files "multicluster" }}
{{- end }}
{{- if .Values.csi }}
{{- $files = append $files "csi" }}
{{- end }}
{{- range $files }}
{{- /* Drop the file's first line, which is the "generated" header. */}}
{{ (splitn "\n" 2 ($.Files.Get (printf "generated/%s.yaml" .)))._1 }}
{{- end }}
