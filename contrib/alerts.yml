# Example Prometheus rules for the metrics of `stallscope record --metrics`.
groups:
  - name: stallscope
    rules:
      - alert: Hang
        expr: stallscope_spike_ongoing_seconds > 10
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.target }} has kept work waiting for over 10 s, and still does"

      - alert: LongSpike
        expr: >
          increase(stallscope_spike_seconds_count[5m])
          - ignoring (le) increase(stallscope_spike_seconds_bucket{le="0.25"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} kept work waiting for over 250 ms"

      - alert: SlowRequests
        expr: histogram_quantile(0.99, rate(stallscope_request_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in a hundred requests to {{ $labels.target }} takes over 100 ms"

      - alert: LongPause
        expr: >
          increase(stallscope_pause_seconds_count[5m])
          - ignoring (le) increase(stallscope_pause_seconds_bucket{le="0.25"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} paused for over 250 ms"

      - alert: LowUtilization
        expr: stallscope_mmu_ratio{curve="effective", window="1"} < 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} keeps getting under half of a second's processor time"

      - alert: LockConvoy
        expr: >
          sum without (kind) (rate(stallscope_time_seconds_total{kind=~"spin|lock"}[5m]))
          / sum without (kind) (rate(stallscope_time_seconds_total{kind=~"spin|lock|working"}[5m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} spends over a fifth of its time waiting for locks"

      - alert: SlowMemory
        expr: >
          avg_over_time(stallscope_memory_latency_seconds[5m])
          > 1.5 * quantile_over_time(0.25, stallscope_memory_latency_seconds[1d])
        labels: {severity: info}
        annotations:
          summary: "Memory is slow on the machine of {{ $labels.target }}"

      - alert: RecordsLost
        expr: increase(stallscope_lost_records_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: "The recording of {{ $labels.target }} has gaps"

      - alert: RecorderStopped
        expr: time() - stallscope_updated_timestamp_seconds > 120
        labels: {severity: warning}
        annotations:
          summary: "The figures for {{ $labels.target }} are stale"
