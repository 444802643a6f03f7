# Alert rules for Prometheus, and a dashboard for Grafana.
monitoringdir = $(pkgdatadir)/monitoring
dist_monitoring_DATA = packaging/monitoring/alerts.yml packaging/monitoring/dashboard.json
