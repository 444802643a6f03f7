include packaging/systemd/local.mk
