# All but main is a library, so that the unit tests can link to it.
DAEMON_CFLAGS = $(AM_CFLAGS) $(JANSSON_CFLAGS) $(MHD_CFLAGS) $(GNUTLS_CFLAGS) $(UV_CFLAGS) $(SYSTEMD_CFLAGS)
DAEMON_LIBS = daemon/libdaemon.a api/libapi.a $(ENGINE_LIBS) \
	$(JANSSON_LIBS) $(ZLIB_LIBS) $(MHD_LIBS) $(GNUTLS_LIBS) $(UV_LIBS) $(SYSTEMD_LIBS)

bin_PROGRAMS += hotshape
hotshape_SOURCES = daemon/main.c
hotshape_CFLAGS = $(DAEMON_CFLAGS)
hotshape_LDFLAGS = $(AM_LDFLAGS) $(OPENMP_CFLAGS)
hotshape_LDADD = $(DAEMON_LIBS)

noinst_LIBRARIES += daemon/libdaemon.a
daemon_libdaemon_a_CFLAGS = $(DAEMON_CFLAGS)
daemon_libdaemon_a_CPPFLAGS = $(AM_CPPFLAGS) \
	-DHS_DELEGATES_FROM_BINDIR="\"$$(realpath -ms --relative-to='$(bindir)' '$(delegatedir)')\""
daemon_libdaemon_a_SOURCES = \
	daemon/commands/arguments.c daemon/commands/arguments.h daemon/commands/bench.c daemon/commands/check.c \
	daemon/commands/command.h daemon/commands/inspect.c daemon/commands/reload.c daemon/commands/report.c \
	daemon/commands/report.h daemon/commands/run.c daemon/commands/serve.c daemon/commands/workbench.c \
	daemon/commands/workbench.h daemon/config/address.c daemon/config/address.h daemon/config/config.c \
	daemon/config/config.h daemon/config/model_settings.c daemon/config/model_settings.h \
	daemon/config/placement.c daemon/config/placement.h daemon/config/setting.c daemon/config/setting.h \
	daemon/config/settings_file.c daemon/config/settings_file.h daemon/config/systemd_credentials.c \
	daemon/config/systemd_credentials.h daemon/http/body.c daemon/http/body.h daemon/http/connection.c \
	daemon/http/credentials.c daemon/http/credentials.h daemon/http/hangups.c daemon/http/hangups.h \
	daemon/http/headers.c daemon/http/headers.h daemon/http/http.c daemon/http/http.h daemon/http/keys.c \
	daemon/http/keys.h daemon/http/linger.c daemon/http/linger.h daemon/http/listener.c \
	daemon/models/folders.c daemon/models/folders.h daemon/models/strays.c daemon/models/strays.h \
	daemon/http/fields.c daemon/http/fields.h daemon/http/hosts.c daemon/http/hosts.h daemon/http/library.h \
	daemon/http/listener.h daemon/http/state.h daemon/http/transaction.c daemon/models/boxes.c \
	daemon/models/boxes.h daemon/models/defaults.c daemon/models/defaults.h daemon/models/devices.c \
	daemon/models/beside.c daemon/models/beside.h daemon/models/state.c daemon/models/state.h \
	daemon/models/devices.h daemon/models/dims.c daemon/models/dims.h daemon/models/discover.c \
	daemon/models/discover.h daemon/models/fitting.c daemon/models/fitting.h daemon/models/join.c \
	daemon/models/join.h daemon/models/labels.c daemon/models/labels.h daemon/models/listing.c \
	daemon/models/listing.h daemon/models/load.c daemon/models/load.h daemon/models/signature.c \
	daemon/models/signature.h daemon/models/npy.c daemon/models/npy.h daemon/models/probe.c \
	daemon/models/probe.h daemon/models/runner.c daemon/models/runner.h daemon/models/served.h \
	daemon/models/source.c daemon/models/source.h daemon/models/suggest.c daemon/models/suggest.h \
	daemon/models/trial.c daemon/models/trial.h \
	daemon/models/premises.c daemon/models/premises.h daemon/models/verdicts.c daemon/models/verdicts.h \
	daemon/models/compiler.c daemon/models/length_limit.c daemon/models/shape_check.c daemon/models/vetting.c daemon/models/vetting.h daemon/server/batcher.c daemon/server/batcher.h \
	daemon/server/control.c daemon/server/control.h daemon/server/inference.c daemon/server/inference.h \
	daemon/server/job.c daemon/server/job.h daemon/server/loading.c daemon/server/loading.h \
	daemon/server/metrics.c daemon/server/metrics.h daemon/server/pool.c daemon/server/pool.h \
	daemon/server/queries.c daemon/server/queries.h daemon/server/reports.c daemon/server/reports.h \
	daemon/server/repository.c daemon/server/repository.h daemon/server/scheduler.c \
	daemon/server/scheduler.h daemon/server/server.c daemon/server/server.h daemon/server/service.c \
	daemon/server/service.h daemon/server/stats.c daemon/server/stats.h daemon/server/status.c \
	daemon/server/status.h daemon/server/supervision.c \
	daemon/server/supervision.h daemon/server/trimmer.c daemon/server/trimmer.h \
	daemon/server/updater.c daemon/server/updater.h daemon/server/watchdog.c \
	daemon/server/watchdog.h daemon/system/activation.c daemon/system/activation.h \
	daemon/system/alarm.c daemon/system/alarm.h daemon/system/files.c \
	daemon/system/files.h daemon/system/log.c daemon/system/log.h daemon/system/notify.c \
	daemon/system/notify.h daemon/system/process.c daemon/system/process.h daemon/system/resources.c \
	daemon/system/resources.h daemon/system/spool.c daemon/system/spool.h daemon/system/tally.c \
	daemon/system/tally.h daemon/system/watch.c daemon/system/watch.h
