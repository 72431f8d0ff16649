# For `promtool test rules`: each example alert fires for the sick target and not for the healthy one.
rule_files: [../../contrib/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'stallscope_spike_ongoing_seconds{target="sick"}', values: 0+60x30}
      - {series: 'stallscope_spike_seconds_count{target="sick"}', values: 0+2x30}
      - {series: 'stallscope_spike_seconds_bucket{target="sick",le="0.25"}', values: 0+1x30}
      - {series: 'stallscope_request_seconds_bucket{target="sick",le="0.1"}', values: 0+900x30}
      - {series: 'stallscope_request_seconds_bucket{target="sick",le="1"}', values: 0+1000x30}
      - {series: 'stallscope_request_seconds_bucket{target="sick",le="+Inf"}', values: 0+1000x30}
      - {series: 'stallscope_spike_ongoing_seconds{target="well"}', values: 0+0x30}
      - {series: 'stallscope_spike_seconds_count{target="well"}', values: 0+2x30}
      - {series: 'stallscope_spike_seconds_bucket{target="well",le="0.25"}', values: 0+2x30}
      - {series: 'stallscope_request_seconds_bucket{target="well",le="0.1"}', values: 0+999x30}
      - {series: 'stallscope_request_seconds_bucket{target="well",le="1"}', values: 0+1000x30}
      - {series: 'stallscope_request_seconds_bucket{target="well",le="+Inf"}', values: 0+1000x30}
      - {series: 'stallscope_pause_seconds_count{target="sick"}', values: 0+10x30}
      - {series: 'stallscope_pause_seconds_bucket{target="sick",le="0.25"}', values: 0+9x30}
      - {series: 'stallscope_pause_seconds_count{target="well"}', values: 0+10x30}
      - {series: 'stallscope_pause_seconds_bucket{target="well",le="0.25"}', values: 0+10x30}
      - {series: 'stallscope_mmu_ratio{target="sick",curve="effective",window="1"}', values: 0.3+0x30}
      - {series: 'stallscope_mmu_ratio{target="well",curve="effective",window="1"}', values: 0.9+0x30}
      - {series: 'stallscope_time_seconds_total{target="sick",kind="spin"}', values: 0+30x30}
      - {series: 'stallscope_time_seconds_total{target="sick",kind="working"}', values: 0+30x30}
      - {series: 'stallscope_time_seconds_total{target="well",kind="spin"}', values: 0+1x30}
      - {series: 'stallscope_time_seconds_total{target="well",kind="working"}', values: 0+59x30}
      - {series: 'stallscope_memory_latency_seconds{target="sick"}', values: 1+0x20 3+0x10}
      - {series: 'stallscope_memory_latency_seconds{target="well"}', values: 1+0x30}
      - {series: 'stallscope_lost_records_total{target="sick"}', values: 0+1x30}
      - {series: 'stallscope_lost_records_total{target="well"}', values: 0+0x30}
      - {series: 'stallscope_updated_timestamp_seconds{target="sick"}', values: 0+0x30}
      - {series: 'stallscope_updated_timestamp_seconds{target="well"}', values: 0+60x30}
    promql_expr_test:
      - expr: count by (target) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{target="sick"}', value: 9}
