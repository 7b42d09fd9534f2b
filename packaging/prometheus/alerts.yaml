# Prometheus alert rules for zooid. "Alarms" in docs/operating.md says what to do about each one.
#
# The rules expect the job "zooid", and a label "ensemble" if that job has several ensembles.
# The thresholds are starting points: fit those for latency and growth to your own load.
# "a > b > c" holds where a exceeds both b and c.
groups:
  - name: zooid
    rules:
      - alert: ZooidDown
        expr: up{job="zooid"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. It has stopped, hangs, or is still loading its data."

      - alert: ZooidNotScraped
        expr: absent(up{job="zooid"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus has no target in the job zooid, so no other alert can fire."

      - alert: ZooidRestarting
        expr: changes(process_start_time_seconds{job="zooid"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted three times or more in 30 minutes."

      - alert: ZooidNotReady
        expr: zooid_ready{job="zooid"} == 0 and on (ensemble) zooid_ready{job="zooid"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready, while other servers are."

      - alert: ZooidNoQuorum
        expr: count by (ensemble) (up{job="zooid"}) unless count by (ensemble) (zooid_ready{job="zooid"} == 1)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No server of the ensemble {{ $labels.ensemble }} is known to be ready."

      - alert: ZooidStaysOut
        expr: zooid_stays_out{job="zooid"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses to join its ensemble, and waits for an operator."

      - alert: ZooidDataDamaged
        expr: zooid_data_damaged{job="zooid"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has damaged data, and waits for a leader to replace it."

      - alert: ZooidFollowerMissing
        expr: synced_followers{job="zooid"} < quorum_size{job="zooid"} - 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The leader {{ $labels.instance }} lacks a voter, so the next failure may cost the quorum."

      - alert: ZooidDiskLow
        expr: zooid_disk_free_bytes{job="zooid"} < 2 * 1024^3 + 4 * approximate_data_size{job="zooid"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has only {{ $value | humanize1024 }}B of disk free."

      - alert: ZooidDiskUnknown
        expr: zooid_disk_full{job="zooid"} unless zooid_disk_free_bytes{job="zooid"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot find out how much of its disk is free."

      - alert: ZooidDiskFull
        expr: zooid_disk_full{job="zooid"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Writes on {{ $labels.instance }} wait for disk space."

      - alert: ZooidSlowFsync
        expr: histogram_quantile(0.99, rate(zooid_fsync_seconds_bucket{job="zooid"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One fsync in a hundred on {{ $labels.instance }} takes over {{ $value | humanizeDuration }}."

      - alert: ZooidSlowSnapshots
        expr: rate(snapshottime_sum{job="zooid"}[1h]) / rate(snapshottime_count{job="zooid"}[1h]) / 1000 > 60
        labels: {severity: warning}
        annotations:
          summary: "A snapshot on {{ $labels.instance }} takes {{ $value | humanizeDuration }}."

      - alert: ZooidSlowReads
        expr: histogram_quantile(0.99, rate(zooid_read_latency_seconds_bucket{job="zooid"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One read in a hundred on {{ $labels.instance }} takes over {{ $value | humanizeDuration }}."

      - alert: ZooidSlowWrites
        expr: histogram_quantile(0.99, rate(zooid_update_latency_seconds_bucket{job="zooid"}[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One write in a hundred on {{ $labels.instance }} takes over {{ $value | humanizeDuration }}."

      - alert: ZooidFrequentElections
        expr: increase(looking_count{job="zooid"}[15m]) > 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps losing its leader."

      - alert: ZooidDigestMismatch
        expr: increase(digest_mismatches_count{job="zooid"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The tree of {{ $labels.instance }} has differed from its expected digest."

      - alert: ZooidTreeGrowing
        expr: >-
          znode_count{job="zooid"} > 1.5 * znode_count{job="zooid"} offset 1h > 100000
          or approximate_data_size{job="zooid"} > 1.5 * approximate_data_size{job="zooid"} offset 1h > 100 * 1024^2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The tree of {{ $labels.instance }} has grown by half in an hour."

      - alert: ZooidMemoryGrowing
        expr: process_resident_memory_bytes{job="zooid"} > 1.5 * process_resident_memory_bytes{job="zooid"} offset 1h > 1024^3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The memory of {{ $labels.instance }} has grown by half in an hour."

      - alert: ZooidNearMemoryLimit
        expr: zooid_tree_memory_bytes{job="zooid"} / (zooid_memory_limit_bytes{job="zooid"} > 0) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The tree of {{ $labels.instance }} is at {{ $value | humanizePercentage }} of zooid.memoryLimit."

      - alert: ZooidWatchesGrowing
        expr: watch_count{job="zooid"} > 1.5 * watch_count{job="zooid"} offset 1h > 100000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The watches on {{ $labels.instance }} have grown by half in an hour."

      - alert: ZooidConnectionsGrowing
        expr: num_alive_connections{job="zooid"} > 1.5 * num_alive_connections{job="zooid"} offset 1h > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The connections to {{ $labels.instance }} have grown by half in an hour."

      - alert: ZooidDescriptorsLow
        expr: open_file_descriptor_count{job="zooid"} / max_file_descriptor_count{job="zooid"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its file descriptors."

      - alert: ZooidSequenceRoomLow
        expr: zooid_sequence_room{job="zooid"} < 100e6
        labels: {severity: warning}
        annotations:
          summary: "A node on {{ $labels.instance }} has only {{ $value | humanize }} sequence numbers left."

      - alert: ZooidLargeChildList
        expr: zooid_largest_child_list{job="zooid"} > 25000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A node on {{ $labels.instance }} has {{ $value | humanize }} children, which may be too many to list."

      - alert: ZooidZxidRoomLow
        expr: zooid_zxid_room{job="zooid"} < 10e6
        labels: {severity: info}
        annotations:
          summary: "The epoch of {{ $labels.instance }} is nearly used up, so the leader will hand over soon."

      - alert: ZooidRefusingRequests
        expr: rate(zooid_refused_requests{job="zooid"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing requests, for the reason {{ $labels.reason }}."

      - alert: ZooidRefusingConnections
        expr: rate(zooid_refused_connections{job="zooid"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing connections, for the reason {{ $labels.reason }}."

      - alert: ZooidAdminDenied
        expr: increase(zooid_admin_denied{job="zooid"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has refused a snapshot or a restore to a caller without permission."

      - alert: ZooidLogLinesLost
        expr: increase(zooid_log_lines_lost{job="zooid"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has dropped lines of its log."

      - alert: ZooidAuditLinesLost
        expr: increase(zooid_audit_lines_lost{job="zooid"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has dropped lines of its audit log."

      - alert: ZooidCertificateExpiring
        expr: zooid_certificate_expiry_timestamp_seconds{job="zooid"} - time() < 14 * 86400 >= 86400
        labels: {severity: warning}
        annotations:
          summary: "A certificate on the {{ $labels.port }} port of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}."

      - alert: ZooidCertificateExpiryImminent
        expr: zooid_certificate_expiry_timestamp_seconds{job="zooid"} - time() < 86400
        labels: {severity: critical}
        annotations:
          summary: "A certificate on the {{ $labels.port }} port of {{ $labels.instance }} expires within a day, or has expired."
