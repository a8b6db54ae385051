# Prometheus alert rules. Name this file under rule_files, and call the scrape job "zookeeper".
groups:
  - name: zkpy
    rules:
      - alert: ZooKeeperDown
        expr: up{job="zookeeper"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}

      - alert: ZooKeeperNotReady
        expr: ready{job="zookeeper"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is loading, catching up or has no quorum; /readyz says which."}

      - alert: ZooKeeperVoterMissing
        expr: synced_followers{job="zookeeper"} + 1 < quorum_size{job="zookeeper"}
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A voter is not following the leader, {{ $labels.instance }}."}

      - alert: ZooKeeperElectionsRepeat
        expr: increase(election_time_count{job="zookeeper"}[15m]) > 3
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} keeps losing its leader; its log gives each reason."}

      - alert: ZooKeeperReplicaDiverged
        expr: increase(digest_mismatches_count{job="zookeeper"}[1h]) > 0
        labels: {severity: critical}
        annotations: {summary: "The tree of {{ $labels.instance }} differed from the quorum's, and is fetched anew."}

      - alert: ZooKeeperDiskFull
        expr: disk_full{job="zookeeper"} == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is running on its disk's reserve."}

      - alert: ZooKeeperSlowFsync
        expr: rate(fsynctime_sum{job="zookeeper"}[5m]) / rate(fsynctime_count{job="zookeeper"}[5m]) > 100
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Syncing the log takes over 100 ms on {{ $labels.instance }}."}

      - alert: ZooKeeperSlowWrites
        expr: rate(updatelatency_sum{job="zookeeper"}[5m]) / rate(updatelatency_count{job="zookeeper"}[5m]) > 500
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Writes take over 500 ms on {{ $labels.instance }}."}

      - alert: ZooKeeperDescriptorsRunOut
        expr: open_file_descriptor_count{job="zookeeper"} / max_file_descriptor_count{job="zookeeper"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} uses over 80% of its file descriptors."}

      - alert: ZooKeeperSequenceRunsOut
        expr: max_sequence_number{job="zookeeper"} / 2147483647 >= 0.75
        labels: {severity: warning}
        annotations: {summary: "A znode has used 75% of its sequence numbers; the log of {{ $labels.instance }} names it."}

      - alert: ZooKeeperListingOutgrowsClients
        expr: max_listing_size{job="zookeeper"} / jute_maxbuffer{job="zookeeper"} >= 0.5
        labels: {severity: warning}
        annotations: {summary: "A znode's listing is past half of jute.maxbuffer; the log of {{ $labels.instance }} names it."}
