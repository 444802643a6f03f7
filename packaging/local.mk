include packaging/haproxy/local.mk
include packaging/manual/local.mk
include packaging/monitoring/local.mk
include packaging/systemd/local.mk

EXTRA_DIST += packaging/container packaging/debian packaging/kubernetes
