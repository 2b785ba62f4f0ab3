{{- range $key, $age := .Values.rotation.keys }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  # A key's name need not be fit for Kubernetes.
  name: {{ include "sigmill.name" $ | trunc 35 | trimSuffix "-" }}-rotate-{{ printf "%s/%s" $.Release.Name $key | sha256sum | trunc 8 }}
  labels: {{- include "sigmill.labels" $ | nindent 4 }}
  annotations: {sigmill/key: {{ quote $key }}}
spec:
  schedule: {{ quote $.Values.rotation.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          {{- include "sigmill.pod" $ | nindent 10 }}
          restartPolicy: OnFailure
          containers:
            - name: rotate
              {{- include "sigmill.image" $ | nindent 14 }}
              args:
                - key
                - rotate
                - {{ quote $key }}
                - --keys=/etc/sigmill/keys
                - {{ printf "--if-older-than=%v" $age | quote }}
                - {{ printf "--activate-after=%v" $.Values.rotation.activateAfter | quote }}
                {{- if $.Values.keys.passphraseSecret }}
                - --passphrase-file=/etc/sigmill/passphrase/passphrase
                {{- end }}
              resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 256Mi}}
              volumeMounts:
                - {name: keys, mountPath: /etc/sigmill/keys}
                {{- if $.Values.keys.passphraseSecret }}
                - {name: passphrase, mountPath: /etc/sigmill/passphrase, readOnly: true}
                {{- end }}
          volumes:
            - name: keys
              persistentVolumeClaim: {claimName: {{ quote $.Values.keys.claim }}}
            {{- with $.Values.keys.passphraseSecret }}
            - name: passphrase
              secret: {secretName: {{ quote . }}, defaultMode: 288}  # 0440
            {{- end }}
{{- end }}
