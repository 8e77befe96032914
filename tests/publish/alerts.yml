rule_files: [../../flows/alerts.yml]
evaluation_interval: 1h
tests:
  - interval: 1h
    input_series:
      - {series: flapcast_last_success_timestamp_seconds, values: 0x48}
    alert_rule_test:
      - {alertname: FlapcastSilent, eval_time: 30h, exp_alerts: []}
      - alertname: FlapcastSilent
        eval_time: 40h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No night has published for 36 hours. Run `flapcast status`.
