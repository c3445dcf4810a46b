# Prometheus alert rules for the metrics of rdmabench --prom and watch. Each alert is for one link, however many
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

      # Against the best point, which may be one-way in the good direction and so keep RdmaLinkSlow quiet.
      - alert: RdmaDirectionSlow
        expr: |
          max by (instance, device, server, server_device, rail, label) (rdmabench_slower_direction_line_rate_ratio)
            < 0.9 * max by (instance, device, server, server_device, rail, label) (rdmabench_line_rate_ratio)
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} {{ $labels.device }} to {{ $labels.server }} {{ $labels.server_device }}:
            one direction has {{ $value | humanizePercentage }} of the line rate

      # The counters cover the whole port, so a few retransmissions may be another job's.
      - alert: RdmaLinkLossy
        expr: |
          sum by (instance, device, server, server_device, rail, label) (rdmabench_retransmits{kind="point"}) >= 5
            or sum by (instance, device, server, server_device, rail, label) (rdmabench_lost_messages{kind="point"}) > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} {{ $labels.device }} to {{ $labels.server }} {{ $labels.server_device }}:
            {{ $value }} retransmissions or lost messages during the latest check

      - alert: RdmaThresholdMissed
        expr: min by (instance, server, rail, label) (rdmabench_thresholds_met) == 0
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} to {{ or $labels.server $labels.label }}{{ with $labels.rail }} (rail {{ . }}){{ end }}:
            a threshold was missed, or could not be judged

      - alert: RdmaCheckFailed
        expr: rdmabench_check_passed == 0
        labels:
          severity: warning
        annotations:
          summary: "rdmabench check finds a fault on {{ $labels.host }}; rdmabench_check_findings has it"

  - name: rdmabench-watch
    rules:
      - alert: RdmaPathDown
        expr: rdmabench_watch_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }} to {{ $labels.server }} (rail {{ $labels.rail }}): flows do not answer"

      - alert: RdmaHostNotWatched
        expr: rdmabench_watch_registered == 0 unless on (instance, server) rdmabench_watch_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot register with the server on {{ $labels.server }}; its log has the cause"

      - alert: RdmaPathFlapping
        expr: increase(rdmabench_watch_outages_total[1h]) > 1.5
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }} to {{ $labels.server }} (rail {{ $labels.rail }}): several outages in an hour"

      # The probes that an outage takes are left to the two alerts above.
      - alert: RdmaPathLossy
        expr: |
          increase(rdmabench_watch_lost_total[15m]) > 5 and increase(rdmabench_watch_lost_total[15m]) > 0.001 * increase(rdmabench_watch_probes_total[15m])
            unless (increase(rdmabench_watch_outages_total[15m]) > 0 or min_over_time(rdmabench_watch_up[15m]) == 0)
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }} to {{ $labels.server }} (rail {{ $labels.rail }}): more than 1 probe in 1,000 is lost"

      - alert: RdmaPortFlapped
        expr: increase(rdmabench_watch_port_link_downs_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }}: its link went down within the last hour"

      - alert: RdmaWatchStale
        expr: time() - rdmabench_watch_timestamp_seconds > 300
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: the watch has written no metrics for {{ $value | humanizeDuration }}"
