# A Prometheus configuration for one ensemble. Put your servers under "targets".
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  # The alert rules and the dashboard select this job by its name.
  - job_name: zooid
    static_configs:
      # Each target is a server's metrics port or its admin port. Add one such entry for each ensemble.
      - targets: [zk1:7000, zk2:7000, zk3:7000]
        labels:
          ensemble: main
