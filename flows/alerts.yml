# Prometheus alerts on data/flapcast.prom, which node_exporter's textfile collector can serve.
groups:
  - name: flapcast
    rules:
      - alert: FlapcastSilent
        expr: time() - flapcast_last_success_timestamp_seconds > 36 * 3600
        labels: {severity: critical}
        annotations:
          summary: No night has published for 36 hours. Run `flapcast status`.
      - alert: FlapcastMetricsMissing
        expr: absent(flapcast_last_success_timestamp_seconds)
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: Flapcast's textfile is not being collected.
      - alert: FlapcastRunFailed
        expr: flapcast_last_run_failed == 1
        labels: {severity: warning}
        annotations:
          summary: The last night or its quality gate failed, so the advice is an earlier night's.
      # This must fire while Flapcast is not running: its two days, and half a day for the night.
      - alert: FlapcastSamplesStale
        expr: time() - flapcast_newest_data_timestamp_seconds{source!="events"} > 60 * 3600
        labels: {severity: warning}
        annotations:
          summary: "No {{ $labels.source }} have arrived for 60 hours. Check the collector."
      - alert: FlapcastManyLinksUnknown
        expr: >
          sum without (status) (flapcast_links{status="unknown"})
          / sum without (status) (flapcast_links) > 0.1
        labels: {severity: warning}
        annotations:
          summary: Nothing reports on over a tenth of the links.
      - alert: FlapcastFilesRefused
        expr: flapcast_refused_files > 0
        labels: {severity: warning}
        annotations:
          summary: Some files could not be read. `flapcast status` says why.
      - alert: FlapcastNewDataWarnings
        expr: flapcast_data_warnings > flapcast_data_warnings offset 1d
        labels: {severity: info}
        annotations:
          summary: "More collectors look wrong ({{ $labels.kind }}). `flapcast status` names one."
