{{- /* The CRDs are among the templates, since Helm never upgrades those in crds/. */ -}}
{{- $files := list "crds" "fixed" }}
{{- /* Helm keeps a release's record in its namespace, so that one must exist first. */ -}}
{{- if ne .Release.Namespace "hostfit-system" }}
{{- $files = prepend $files "namespace" }}
{{- end }}
{{- if .Values.multicluster }}
{{- $files = append $files "multicluster" }}
{{- end }}
{{- range $files }}
{{- /* Without its first line, the header. */}}
{{ (splitn "\n" 2 ($.Files.Get (printf "generated/%s.yaml" .)))._1 }}
{{- end }}
