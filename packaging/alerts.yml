# Prometheus alert rules for the metrics that rdmabench --prom writes. Each alert is for one link, however many
# points a run measures on it.
groups:
  - name: rdmabench
    rules:
      # A point that the device does not support is no failure, as long as another point was measured.
      - alert: RdmaLinkDown
        expr: |
          max by (instance, server, rail, label) (rdmabench_failed{kind="point"}) == 1
            or max by (instance, server, rail, label) (rdmabench_success{kind="point"}) == 0
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.instance }} to {{ or $labels.server $labels.label }}{{ with $labels.rail }} (rail {{ . }}){{ end }}:
            the link, a device or the server failed

      # The best point counts, because a sweep may hold points that are slow for reasons of their own.
      - alert: RdmaLinkSlow
        expr: max by (instance, device, server, server_device, rail, label) (rdmabench_line_rate_ratio) < 0.85
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} {{ $labels.device }} to {{ $labels.server }} {{ $labels.server_device }}:
            {{ $value | humanizePercentage }} of the line rate

      - alert: RdmaLinkErrors
        expr: sum by (instance, device, server, server_device, rail, label) (rdmabench_link_errors{kind="point"}) > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} {{ $labels.device }} to {{ $labels.server }} {{ $labels.server_device }}:
            {{ $value }} link errors during the latest check

      - alert: RdmaCheckStale
        expr: time() - min by (instance, server, label) (rdmabench_last_run_timestamp_seconds) > 7200
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} to {{ or $labels.server $labels.label }}: no result for {{ $value | humanizeDuration }}
