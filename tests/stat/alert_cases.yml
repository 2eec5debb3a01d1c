# For `promtool test rules`. In each case the alert fires for "sick" and not for "well".
rule_files: [../../packaging/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="adtls",instance="sick"}', values: 0x400}
      - {series: 'up{job="adtls",instance="well"}', values: 1x400}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="AdtlsStatDown",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{instance="sick"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'adtls_file_status{status="stale",instance="sick"}', values: 1x400}
      - {series: 'adtls_file_status{status="stale",instance="well"}', values: 0x400}
      - {series: 'adtls_file_status{status="ok",instance="sick"}', values: 0x400}
      - {series: 'adtls_file_status{status="ok",instance="well"}', values: 1x400}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="AdtlsNoFigures",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{instance="sick"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'adtls_monitor_up{instance="sick"}', values: 0x400}
      - {series: 'adtls_monitor_up{instance="well"}', values: 0x400}
      - {series: 'adtls_enabled{instance="sick"}', values: 1x400}
      - {series: 'adtls_enabled{instance="well"}', values: 0x400}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="AdtlsMonitorDown",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{instance="sick"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'adtls_load{instance="sick"}', values: 0.95x400}
      - {series: 'adtls_load{instance="well"}', values: 0.3x7 1 1 0.3x400}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="AdtlsSaturated",alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="sick"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'adtls_refusals_total{cause="overload",instance="sick"}', values: 0+600x400}
      - {series: 'adtls_refusals_total{cause="overload",instance="well"}', values: 0x8 5000x400}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="AdtlsRefusingClients",alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="sick"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'adtls_level_cause{cause="override",instance="sick"}', values: 1x400}
      - {series: 'adtls_level_cause{cause="override",instance="well"}', values: 0x60 1x340}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="AdtlsOverrideForgotten",alertstate="firing"})
        eval_time: 6h10m
        exp_samples: [{labels: '{instance="sick"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'adtls_flooded_zone_rate{zone="example.",instance="sick"}', values: 2000x400}
      - {series: 'adtls_flooded_zone_rate{zone="example.",instance="well"}', values: 2000 stale}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="AdtlsZoneFlooded",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{instance="sick"}', value: 1}]
