# Alert rules for Prometheus. "critical" means that clients go unserved, and "warning" can wait for the morning.
# The first group needs the scrape job to be called "hotshape". The rest work under any name.
groups:
  - name: hotshape-process
    rules:
      - alert: HotshapeDown
        expr: absent(up{job="hotshape"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Hotshape server can be scraped.
          description: See whether it runs, and whether /metrics needs a key. Its log says why it stopped.

      - alert: HotshapeReplicaDown
        expr: up{job="hotshape"} == 0 and on (job) up{job="hotshape"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          description: Other replicas are up. Its log says why it stopped.

      # A deployment restarts it once, and a rollback twice.
      - alert: HotshapeRestarting
        expr: changes(process_start_time_seconds{job="hotshape"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in half an hour."
          description: Look in the system's log for the watchdog or the out-of-memory killer.

  - name: hotshape-models
    rules:
      # "loading" counts too, or each new try would start the wait afresh. A model that was unloaded does not.
      - alert: HotshapeModelDown
        expr: |
          max without (version, state) (hotshape_model_state{state=~"failed|loading"}) == 1
            unless max without (version) (hotshape_model_ready) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No version of {{ $labels.model }} serves on {{ $labels.instance }}."
          description: It has failed to load, or is still loading. The reason is at /ui and in the log.

      - alert: HotshapeReloadFailed
        expr: |
          max without (version, state) (hotshape_model_state{state=~"failed|stale"}) == 1
            and max without (version) (hotshape_model_ready) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A change to {{ $labels.model }} failed to load on {{ $labels.instance }}."
          description: What was loaded before still serves, but may not after a restart. The reason is at /ui.

      - alert: HotshapeDelegateFailing
        expr: sum without (version, kind) (rate(hotshape_fallbacks_total{kind="failed_run"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A delegate keeps failing to run {{ $labels.model }} on {{ $labels.instance }}."
          description: The engine answers in its place. Restart only if hotshape_device_up stays 0.

      - alert: HotshapeCompilingOften
        expr: sum without (version) (rate(hotshape_compiles_total[5m])) * 60 > 6
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.model }} compiles {{ $value | humanize }} shapes a minute on {{ $labels.instance }}.
          description: List shapes and pad to them, as /ui suggests, or raise max_cached_variants.

  - name: hotshape-requests
    rules:
      - alert: HotshapeRequestsFailing
        expr: |
          sum without (version, code) (rate(hotshape_requests_total{code=~"5.."}[5m]))
            / sum without (version, code) (rate(hotshape_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of requests to {{ $labels.model }} fail on {{ $labels.instance }}.
          description: 503 is a full queue, no memory or a model that is not ready, and 504 is a deadline.

      - alert: HotshapeInternalError
        expr: sum without (version, code) (increase(hotshape_requests_total{code="500"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A request to {{ $labels.model }} was answered 500 on {{ $labels.instance }}."
          description: That is always a bug in Hotshape. Please report it.

      - alert: HotshapeQueueSlow
        expr: histogram_quantile(0.9, sum without (version) (rate(hotshape_queue_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            A tenth of requests to {{ $labels.model }} wait over {{ $value | humanizeDuration }} on
            {{ $labels.instance }}.
          description: The workers are busy. Add CPUs or replicas, or turn batching on.

      - alert: HotshapeShapesRejected
        expr: |
          sum without (version, match) (rate(hotshape_shape_matches_total{match="rejected"}[5m]))
            / sum without (version, match) (rate(hotshape_shape_matches_total[5m])) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of requests to {{ $labels.model }} match no listed shape on
            {{ $labels.instance }}.
          description: /ui shows their shapes, and a setting that would list them.

  - name: hotshape-resources
    rules:
      - alert: HotshapeMemoryNearlyFull
        expr: (hotshape_memory_used_bytes - hotshape_memory_evictable_bytes) / hotshape_memory_limit_bytes > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory budget."
          description: Reloads will be refused, and then requests. Raise max_memory_bytes, or serve fewer models.

      - alert: HotshapeConnectionsRefused
        expr: rate(hotshape_refused_connections_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps turning connections away."
          description: It is at max_connections or max_memory_bytes. Look for a client that leaks connections.

      - alert: HotshapeLogLinesDropped
        expr: rate(hotshape_dropped_log_lines_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps dropping log lines."
          description: The disk is full, or whatever reads the log is too slow.
