# Alert rules for Prometheus. They expect the heads to be scraped under the job name "gangway".
groups:
  - name: gangway
    rules:
      - alert: GangwayHeadDown
        expr: up{job="gangway"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The coordinator at {{ $labels.instance }} does not answer.
      - alert: GangwayWarns
        expr: max(gangway_warnings) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The cluster has a warning, which `gangway status` shows.
      - alert: GangwayNodesSilent
        expr: max(gangway_nodes{state="SUSPECT"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Nodes have gone quiet. `gangway status` names them.
      - alert: GangwayNodesDied
        expr: max(gangway_nodes{state="DEAD"}) > max(min_over_time(gangway_nodes{state="DEAD"}[1h]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A node has died within the hour, and is not back. `gangway status` says why.
      - alert: GangwayNodeOnProbation
        expr: max(gangway_blamed_nodes{level="probation"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs keep failing on a node. `gangway status` names it.
      - alert: GangwayGpusOutOfService
        expr: max(gangway_resource_out_of_service{resource="GPU"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} GPUs are drained, or on a silent node."
      - alert: GangwayGpusIdleWhileWorkWaits
        expr: max(gangway_idle_gpus) >= 1 and max(gangway_queued_groups) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} GPUs are reserved and idle. `gangway top` says whose they are."
      - alert: GangwaySlowDisk
        expr: histogram_quantile(0.99, rate(gangway_store_sync_seconds_bucket[5m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The disk under the coordinator's store is slow, and delays every change.
      - alert: GangwayShortOfDescriptors
        expr: process_open_fds{job="gangway"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The coordinator has used most of its descriptors.
