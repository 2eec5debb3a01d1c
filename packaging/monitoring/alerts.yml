# Prometheus alert rules for unbound-adtls. They expect a scrape job named "adtls", and a scrape at
# least once a minute.
#
# A failed scrape makes every series vanish, which would end an alert and restart its `for`. So a
# gauge is read through a window of three scrapes, and a rate through one of four. `for` outlasts
# the window wherever a short burst must not fire.
groups:
  - name: unbound-adtls
    rules:
      - alert: AdtlsStatDown
        expr: up{job="adtls"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "adtls-stat on {{ $labels.instance }} does not answer"
          runbook: docs/incident.md#adtlsstatdown

      - alert: AdtlsNoFigures
        expr: last_over_time(adtls_file_status{status!="ok"}[3m]) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The shared file on {{ $labels.instance }} is {{ $labels.status }}"
          description: "The daemon may have stopped. Run adtls-stat there for the cause."
          runbook: docs/incident.md#adtlsnofigures

      - alert: AdtlsMonitorDown
        expr: last_over_time(adtls_monitor_up[3m]) == 0 and last_over_time(adtls_enabled[3m]) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no working monitor"
          description: "Its level does not follow its load. adtls_status gives the cause."
          runbook: docs/incident.md#adtlsmonitordown

      - alert: AdtlsSaturated
        expr: avg_over_time(adtls_load[3m]) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no headroom left"
          description: "Add workers or nodes, or use an ECDSA certificate."
          runbook: docs/incident.md#adtlssaturated

      - alert: AdtlsRefusingClients
        expr: rate(adtls_refusals_total{cause=~"overload|no_slot|no_descriptor"}[4m]) > 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses new connections: {{ $labels.cause }}"
          runbook: docs/incident.md#adtlsrefusingclients

      - alert: AdtlsSlowHandshakes
        expr: >-
          histogram_quantile(0.9, rate(adtls_handshake_wait_seconds_bucket[4m])) > 0.25
          and rate(adtls_handshake_wait_seconds_count[4m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the hellos on {{ $labels.instance }} wait over 250 ms"
          runbook: docs/incident.md#adtlsslowhandshakes

      - alert: AdtlsSlowAnswers
        expr: >-
          histogram_quantile(0.9, rate(adtls_answer_seconds_bucket[4m])) > 0.5
          and rate(adtls_answer_seconds_count[4m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the answers on {{ $labels.instance }} take over 500 ms"
          runbook: docs/incident.md#adtlsslowanswers

      - alert: AdtlsManyServfails
        expr: >-
          sum without (rcode) (rate(adtls_answers_total{rcode="servfail"}[4m]))
            / sum without (rcode) (rate(adtls_answers_total[4m])) > 0.1
          and sum without (rcode) (rate(adtls_answers_total[4m])) > 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the answers on {{ $labels.instance }} are SERVFAIL"
          runbook: docs/incident.md#adtlsmanyservfails

      # The series also vanishes when the flood ends, so only a failed scrape is bridged.
      - alert: AdtlsZoneFlooded
        expr: >-
          adtls_flooded_zone_rate
          or (last_over_time(adtls_flooded_zone_rate[3m]) and on (job, instance) up == 0)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.zone }} is flooded through {{ $labels.instance }}"
          runbook: docs/incident.md#adtlszoneflooded

      - alert: AdtlsCertificateExpiring
        expr: last_over_time(adtls_certificate_expiry_time_seconds[3m]) - time() < 7 * 86400
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.certificate }} certificate on {{ $labels.instance }} has less than a week left"
          description: "This is the one that the daemon serves. A renewed file may not have been loaded."
          runbook: docs/incident.md#adtlscertificateexpiring

      - alert: AdtlsReloadFailed
        expr: last_over_time(adtls_last_reload_failed[3m]) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The last reload on {{ $labels.instance }} was not applied"
          description: "The daemon's log says why."
          runbook: docs/incident.md#adtlsreloadfailed

      - alert: AdtlsDrainForgotten
        expr: last_over_time(adtls_draining[3m]) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has taken no newcomers for half an hour"
          runbook: docs/incident.md#adtlsdrainforgotten

      - alert: AdtlsOverrideForgotten
        expr: last_over_time(adtls_level_cause{cause="override"}[3m]) == 1
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "The level on {{ $labels.instance }} has been overridden for six hours"
          runbook: docs/incident.md#adtlsoverrideforgotten
