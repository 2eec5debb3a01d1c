# Prometheus alert rules for unbound-adtls. They expect a scrape job named "adtls".
groups:
  - name: unbound-adtls
    rules:
      - alert: AdtlsStatDown
        expr: up{job="adtls"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "adtls-stat on {{ $labels.instance }} does not answer"

      - alert: AdtlsNoFigures
        expr: adtls_file_status{status!="ok"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The shared file on {{ $labels.instance }} is {{ $labels.status }}"
          description: "The daemon may have stopped. Run adtls-stat there for the cause."

      - alert: AdtlsMonitorDown
        expr: adtls_monitor_up == 0 and adtls_enabled == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no working monitor"
          description: "Its level does not follow its load. adtls_status gives the cause."

      - alert: AdtlsSaturated
        expr: avg_over_time(adtls_load[2m]) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no headroom left"
          description: "Add workers or nodes, or use an ECDSA certificate."

      - alert: AdtlsRefusingClients
        expr: rate(adtls_refusals_total{cause=~"overload|no_slot|no_descriptor"}[2m]) > 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses new connections: {{ $labels.cause }}"

      - alert: AdtlsOverrideForgotten
        expr: adtls_level_cause{cause="override"} == 1
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "The level on {{ $labels.instance }} has been overridden for six hours"

      - alert: AdtlsZoneFlooded
        expr: adtls_flooded_zone_rate
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.zone }} is flooded through {{ $labels.instance }}"
