# Run these with: promtool test rules alerts_test.yaml
#
# Each case plays 90 minutes, and then lists every alert that fires. Most have a server "bad" that
# must raise one alert, and a server "good" that comes close and must raise none.
rule_files: [alerts.yaml]
evaluation_interval: 5m
tests:
  - name: ZooidDown
    interval: 1m
    input_series:
      - {series: 'zooid_ready{job="zooid", ensemble="main", instance="good"}', values: 1x90}
      - {series: 'up{job="zooid", ensemble="main", instance="bad"}', values: 0x90}
      - {series: 'up{job="zooid", ensemble="main", instance="good"}', values: 1x89 0}
    promql_expr_test:
      - expr: &firing count by (alertname, ensemble, instance) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidDown", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidRestarting
    interval: 1m
    input_series:
      - &up {series: 'up{job="zooid", ensemble="main", instance="good"}', values: 1x90}
      - &ready {series: 'zooid_ready{job="zooid", ensemble="main", instance="good"}', values: 1x90}
      - {series: 'process_start_time_seconds{job="zooid", ensemble="main", instance="bad"}', values: 1x80 2 2 3 3 4x5}
      - {series: 'process_start_time_seconds{job="zooid", ensemble="main", instance="good"}', values: 1x80 2x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidRestarting", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidNotReady
    interval: 1m
    input_series:
      - {series: 'up{job="zooid", ensemble="main", instance="good"}', values: 1x90}
      - {series: 'zooid_ready{job="zooid", ensemble="main", instance="bad"}', values: 0x90}
      - {series: 'zooid_ready{job="zooid", ensemble="main", instance="good"}', values: 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidNotReady", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidStaysOut
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_stays_out{job="zooid", ensemble="main", instance="bad"}', values: 0x84 1x5}
      - {series: 'zooid_stays_out{job="zooid", ensemble="main", instance="good"}', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidStaysOut", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidDataDamaged
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_data_damaged{job="zooid", ensemble="main", instance="bad"}', values: 0x84 1x5}
      - {series: 'zooid_data_damaged{job="zooid", ensemble="main", instance="good"}', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidDataDamaged", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidFollowerMissing
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'synced_followers{job="zooid", ensemble="main", instance="bad"}', values: 1x90}
      - {series: 'synced_followers{job="zooid", ensemble="main", instance="good"}', values: 2x90}
      - {series: 'quorum_size{job="zooid", ensemble="main", instance="bad"}', values: 3x90}
      - {series: 'quorum_size{job="zooid", ensemble="main", instance="good"}', values: 3x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidFollowerMissing", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidDiskLow
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_disk_free_bytes{job="zooid", ensemble="main", instance="bad"}', values: 5000000000x90}
      - {series: 'zooid_disk_free_bytes{job="zooid", ensemble="main", instance="good"}', values: 5000000000x90}
      - {series: 'approximate_data_size{job="zooid", ensemble="main", instance="bad"}', values: 1000000000x90}
      - {series: 'approximate_data_size{job="zooid", ensemble="main", instance="good"}', values: 1000x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidDiskLow", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidDiskUnknown
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_disk_full{job="zooid", ensemble="main", instance="bad"}', values: 0x90}
      - {series: 'zooid_disk_full{job="zooid", ensemble="main", instance="good"}', values: 0x90}
      - {series: 'zooid_disk_free_bytes{job="zooid", ensemble="main", instance="bad"}', values: 9000000000x10}
      - {series: 'zooid_disk_free_bytes{job="zooid", ensemble="main", instance="good"}', values: 9000000000x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidDiskUnknown", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidDiskFull
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_disk_full{job="zooid", ensemble="main", instance="bad"}', values: 0x84 1x5}
      - {series: 'zooid_disk_full{job="zooid", ensemble="main", instance="good"}', values: 0x90}
      - {series: 'zooid_disk_free_bytes{job="zooid", ensemble="main", instance="bad"}', values: 0x90}
      - {series: 'zooid_disk_free_bytes{job="zooid", ensemble="main", instance="good"}', values: 9000000000x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidDiskFull", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidSlowFsync
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_fsync_seconds_bucket{job="zooid", ensemble="main", instance="bad", le="0.016384"}', values: 0+10x90}
      - {series: 'zooid_fsync_seconds_bucket{job="zooid", ensemble="main", instance="good", le="0.016384"}', values: 0+100x90}
      - {series: 'zooid_fsync_seconds_bucket{job="zooid", ensemble="main", instance="bad", le="4.194304"}', values: 0+100x90}
      - {series: 'zooid_fsync_seconds_bucket{job="zooid", ensemble="main", instance="good", le="4.194304"}', values: 0+100x90}
      - {series: 'zooid_fsync_seconds_bucket{job="zooid", ensemble="main", instance="bad", le="+Inf"}', values: 0+100x90}
      - {series: 'zooid_fsync_seconds_bucket{job="zooid", ensemble="main", instance="good", le="+Inf"}', values: 0+100x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidSlowFsync", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidSlowSnapshots
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'snapshottime_sum{job="zooid", ensemble="main", instance="bad"}', values: 0x84 90000x5}
      - {series: 'snapshottime_sum{job="zooid", ensemble="main", instance="good"}', values: 0x84 30000x5}
      - {series: 'snapshottime_count{job="zooid", ensemble="main", instance="bad"}', values: 0x84 1x5}
      - {series: 'snapshottime_count{job="zooid", ensemble="main", instance="good"}', values: 0x84 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidSlowSnapshots", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidSlowReads
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_read_latency_seconds_bucket{job="zooid", ensemble="main", instance="bad", le="0.016384"}', values: 0+10x90}
      - {series: 'zooid_read_latency_seconds_bucket{job="zooid", ensemble="main", instance="good", le="0.016384"}', values: 0+100x90}
      - {series: 'zooid_read_latency_seconds_bucket{job="zooid", ensemble="main", instance="bad", le="4.194304"}', values: 0+100x90}
      - {series: 'zooid_read_latency_seconds_bucket{job="zooid", ensemble="main", instance="good", le="4.194304"}', values: 0+100x90}
      - {series: 'zooid_read_latency_seconds_bucket{job="zooid", ensemble="main", instance="bad", le="+Inf"}', values: 0+100x90}
      - {series: 'zooid_read_latency_seconds_bucket{job="zooid", ensemble="main", instance="good", le="+Inf"}', values: 0+100x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidSlowReads", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidSlowWrites
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_update_latency_seconds_bucket{job="zooid", ensemble="main", instance="bad", le="0.016384"}', values: 0+10x90}
      - {series: 'zooid_update_latency_seconds_bucket{job="zooid", ensemble="main", instance="good", le="0.016384"}', values: 0+100x90}
      - {series: 'zooid_update_latency_seconds_bucket{job="zooid", ensemble="main", instance="bad", le="4.194304"}', values: 0+100x90}
      - {series: 'zooid_update_latency_seconds_bucket{job="zooid", ensemble="main", instance="good", le="4.194304"}', values: 0+100x90}
      - {series: 'zooid_update_latency_seconds_bucket{job="zooid", ensemble="main", instance="bad", le="+Inf"}', values: 0+100x90}
      - {series: 'zooid_update_latency_seconds_bucket{job="zooid", ensemble="main", instance="good", le="+Inf"}', values: 0+100x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidSlowWrites", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidFrequentElections
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'looking_count{job="zooid", ensemble="main", instance="bad"}', values: 0+1x90}
      - {series: 'looking_count{job="zooid", ensemble="main", instance="good"}', values: 1x79 3x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidFrequentElections", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidDigestMismatch
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'digest_mismatches_count{job="zooid", ensemble="main", instance="bad"}', values: 0x84 1x5}
      - {series: 'digest_mismatches_count{job="zooid", ensemble="main", instance="good"}', values: 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidDigestMismatch", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidTreeGrowing
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'znode_count{job="zooid", ensemble="main", instance="bad"}', values: 0+10000x90}
      - {series: 'znode_count{job="zooid", ensemble="main", instance="good"}', values: 0+10x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidTreeGrowing", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidMemoryGrowing
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'process_resident_memory_bytes{job="zooid", ensemble="main", instance="bad"}', values: 0+100000000x90}
      - {series: 'process_resident_memory_bytes{job="zooid", ensemble="main", instance="good"}', values: 2000000000x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidMemoryGrowing", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidNearMemoryLimit
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_tree_memory_bytes{job="zooid", ensemble="main", instance="bad"}', values: 90x90}
      - {series: 'zooid_tree_memory_bytes{job="zooid", ensemble="main", instance="good"}', values: 90x90}
      - {series: 'zooid_memory_limit_bytes{job="zooid", ensemble="main", instance="bad"}', values: 100x90}
      - {series: 'zooid_memory_limit_bytes{job="zooid", ensemble="main", instance="good"}', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidNearMemoryLimit", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidWatchesGrowing
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'watch_count{job="zooid", ensemble="main", instance="bad"}', values: 0+10000x90}
      - {series: 'watch_count{job="zooid", ensemble="main", instance="good"}', values: 500000x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidWatchesGrowing", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidConnectionsGrowing
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'num_alive_connections{job="zooid", ensemble="main", instance="bad"}', values: 0+100x90}
      - {series: 'num_alive_connections{job="zooid", ensemble="main", instance="good"}', values: 0+1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidConnectionsGrowing", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidDescriptorsLow
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'open_file_descriptor_count{job="zooid", ensemble="main", instance="bad"}', values: 900x90}
      - {series: 'open_file_descriptor_count{job="zooid", ensemble="main", instance="good"}', values: 700x90}
      - {series: 'max_file_descriptor_count{job="zooid", ensemble="main", instance="bad"}', values: 1024x90}
      - {series: 'max_file_descriptor_count{job="zooid", ensemble="main", instance="good"}', values: 1024x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidDescriptorsLow", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidSequenceRoomLow
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_sequence_room{job="zooid", ensemble="main", instance="bad"}', values: 99000000x90}
      - {series: 'zooid_sequence_room{job="zooid", ensemble="main", instance="good"}', values: 101000000x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidSequenceRoomLow", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidLargeChildList
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_largest_child_list{job="zooid", ensemble="main", instance="bad"}', values: 26000x90}
      - {series: 'zooid_largest_child_list{job="zooid", ensemble="main", instance="good"}', values: 24000x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidLargeChildList", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidZxidRoomLow
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_zxid_room{job="zooid", ensemble="main", instance="bad"}', values: 9000000x90}
      - {series: 'zooid_zxid_room{job="zooid", ensemble="main", instance="good"}', values: 11000000x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidZxidRoomLow", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidRefusingRequests
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_refused_requests{job="zooid", ensemble="main", instance="bad", reason="quota"}', values: 0+1x90}
      - {series: 'zooid_refused_requests{job="zooid", ensemble="main", instance="good", reason="quota"}', values: 0x84 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidRefusingRequests", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidRefusingConnections
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_refused_connections{job="zooid", ensemble="main", instance="bad", reason="tls"}', values: 0+1x90}
      - {series: 'zooid_refused_connections{job="zooid", ensemble="main", instance="good", reason="tls"}', values: 0x84 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidRefusingConnections", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidAdminDenied
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_admin_denied{job="zooid", ensemble="main", instance="bad"}', values: 0x84 1x5}
      - {series: 'zooid_admin_denied{job="zooid", ensemble="main", instance="good"}', values: 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidAdminDenied", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidLogLinesLost
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_log_lines_lost{job="zooid", ensemble="main", instance="bad"}', values: 0x84 1x5}
      - {series: 'zooid_log_lines_lost{job="zooid", ensemble="main", instance="good"}', values: 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidLogLinesLost", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidAuditLinesLost
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_audit_lines_lost{job="zooid", ensemble="main", instance="bad"}', values: 0x84 1x5}
      - {series: 'zooid_audit_lines_lost{job="zooid", ensemble="main", instance="good"}', values: 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidAuditLinesLost", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidCertificateExpiring
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_certificate_expiry_timestamp_seconds{job="zooid", ensemble="main", instance="bad", port="client"}', values: 1000000x90}
      - {series: 'zooid_certificate_expiry_timestamp_seconds{job="zooid", ensemble="main", instance="good", port="client"}', values: 1000000x80 9000000x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidCertificateExpiring", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidCertificateExpiryImminent
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'zooid_certificate_expiry_timestamp_seconds{job="zooid", ensemble="main", instance="bad", port="quorum"}', values: 60x90}
      - {series: 'zooid_certificate_expiry_timestamp_seconds{job="zooid", ensemble="main", instance="good", port="quorum"}', values: 9000000x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidCertificateExpiryImminent", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidTreeGrowing by the size of its data
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'approximate_data_size{job="zooid", ensemble="main", instance="bad"}', values: 0+10000000x90}
      - {series: 'approximate_data_size{job="zooid", ensemble="main", instance="good"}', values: 900000000x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidTreeGrowing", ensemble="main", instance="bad"}', value: 1}

  - name: ZooidNotScraped
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidNotScraped"}', value: 1}

  - name: ZooidNoQuorum in one of two ensembles
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'up{job="zooid", ensemble="other", instance="bad"}', values: 1x90}
      - {series: 'zooid_ready{job="zooid", ensemble="other", instance="bad"}', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidNoQuorum", ensemble="other"}', value: 1}

  - name: ZooidNoQuorum when no server answers
    interval: 1m
    input_series:
      - {series: 'up{job="zooid", ensemble="main", instance="bad"}', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZooidNoQuorum", ensemble="main"}', value: 1}
          - {labels: '{alertname="ZooidDown", ensemble="main", instance="bad"}', value: 1}
