# All but main is a library, so that the unit tests can link to it.
DAEMON_CFLAGS = $(AM_CFLAGS) $(JANSSON_CFLAGS) $(MHD_CFLAGS) $(GNUTLS_CFLAGS) $(UV_CFLAGS) $(SYSTEMD_CFLAGS) \
	$(TEXT_CFLAGS) $(IMAGES_CFLAGS) $(GRPC_CFLAGS)
DAEMON_LIBS = daemon/libdaemon.a api/libapi.a $(ENGINE_LIBS) \
	$(JANSSON_LIBS) $(ZLIB_LIBS) $(MHD_LIBS) $(GNUTLS_LIBS) $(UV_LIBS) $(SYSTEMD_LIBS) $(TEXT_LIBS) $(IMAGES_LIBS) \
	$(GRPC_LIBS)

bin_PROGRAMS += hotshape
hotshape_SOURCES = daemon/main.c
hotshape_CFLAGS = $(DAEMON_CFLAGS)
hotshape_LDFLAGS = $(AM_LDFLAGS) $(OPENMP_CFLAGS)
hotshape_LDADD = $(DAEMON_LIBS)

noinst_LIBRARIES += daemon/libdaemon.a
daemon_libdaemon_a_CFLAGS = $(DAEMON_CFLAGS)
daemon_libdaemon_a_CPPFLAGS = $(AM_CPPFLAGS) \
	-DHS_DELEGATES_FROM_BINDIR="\"$$(realpath -ms --relative-to='$(bindir)' '$(delegatedir)')\"" \
	-DHS_HELPERS_FROM_BINDIR="\"$$(realpath -ms --relative-to='$(bindir)' '$(pkglibexecdir)')\""
daemon_libdaemon_a_SOURCES = \
	daemon/commands/arguments.c daemon/commands/arguments.h daemon/commands/bench.c daemon/commands/check.c \
	daemon/commands/profile.c daemon/commands/profile.h \
	daemon/commands/command.h daemon/commands/inspect.c daemon/commands/reload.c daemon/commands/report.c \
	daemon/commands/report.h daemon/commands/run.c daemon/commands/serve.c daemon/commands/workbench.c \
	daemon/commands/workbench.h daemon/commands/pull.c daemon/commands/run_text.c daemon/commands/run_text.h \
	daemon/commands/triton_flags.c daemon/commands/triton_flags.h \
	daemon/model/triton_ports.c daemon/model/triton_ports.h daemon/model/triton_scheduling.c \
	daemon/model/triton_scheduling.h daemon/repository/triton_config.c daemon/repository/triton_config.h \
	daemon/config/address.c daemon/config/address.h daemon/config/config.c daemon/config/config.h \
	daemon/config/model_settings.c daemon/config/model_settings.h daemon/config/placement.c \
	daemon/config/placement.h daemon/config/setting.c daemon/config/setting.h daemon/config/settings_file.c \
	daemon/config/settings_file.h daemon/config/systemd_credentials.c daemon/config/systemd_credentials.h \
	daemon/handlers/handlers.h daemon/handlers/health.c daemon/handlers/inference.c \
	daemon/handlers/metadata.c daemon/handlers/metrics.c daemon/handlers/operations.c daemon/handlers/page.c \
	daemon/handlers/reports.c daemon/handlers/router.c daemon/handlers/router.h daemon/handlers/routes.c \
	daemon/handlers/service.c daemon/handlers/service.h daemon/handlers/text.c \
	daemon/handlers/grpc.c daemon/handlers/search.c daemon/handlers/search.h daemon/handlers/shared_memory.c \
	daemon/http/connection.c daemon/http/fields.c daemon/http/fields.h daemon/http/headers.c \
	daemon/http/headers.h daemon/http/hosts.c daemon/http/hosts.h daemon/http/http.c daemon/http/http.h \
	daemon/http/library.h daemon/http/state.h \
	daemon/http/response.c daemon/http/response.h daemon/http/transaction.c \
	daemon/model/batching.c daemon/model/batching.h daemon/model/compiler.c daemon/model/compiler.h \
	daemon/model/columns.c daemon/model/columns.h \
	daemon/model/defaults.c daemon/model/defaults.h daemon/model/dims.c daemon/model/dims.h \
	daemon/model/execute.c daemon/model/execute.h daemon/model/inference.c daemon/model/inference.h \
	daemon/model/length_limit.c daemon/model/length_limit.h daemon/model/listing.c daemon/model/listing.h \
	daemon/model/loaded_model.h daemon/model/premises.c daemon/model/premises.h daemon/model/probe.c \
	daemon/model/probe.h daemon/model/runner.c daemon/model/runner.h daemon/model/shape_check.c \
	daemon/model/shape_check.h daemon/model/signature.c daemon/model/signature.h daemon/model/state.c \
	daemon/model/state.h daemon/model/state_options.c daemon/model/state_options.h \
	daemon/model/sequence_inputs.c daemon/model/sequence_inputs.h \
	daemon/model/suggest.c daemon/model/suggest.h daemon/model/synthetic_inputs.c \
	daemon/model/synthetic_inputs.h daemon/model/tensor_copy.c daemon/model/tensor_copy.h \
	daemon/model/variant_selector.c daemon/model/variant_selector.h daemon/model/verdicts.c \
	daemon/model/verdicts.h daemon/model/vetting.c daemon/model/vetting.h \
	daemon/handlers/lookup.c daemon/repository/load_policy.c daemon/repository/load_policy.h \
	daemon/repository/plan.c daemon/repository/plan.h daemon/repository/reclaimer.c daemon/repository/reclaimer.h \
	daemon/repository/recovery.c daemon/repository/recovery.h \
	daemon/repository/residency.c daemon/repository/residency.h daemon/scheduling/cpu_sharing.c \
	daemon/scheduling/cpu_sharing.h daemon/scheduling/deadline.h daemon/scheduling/liveness.c \
	daemon/scheduling/liveness.h daemon/scheduling/task.h daemon/scheduling/waiting.c daemon/scheduling/waiting.h \
	daemon/net/body.c daemon/net/body.h daemon/net/credentials.c daemon/net/credentials.h \
	daemon/net/exchange.c daemon/net/exchange.h daemon/net/network.c daemon/net/network.h \
	daemon/net/reply.c daemon/net/reply.h \
	daemon/net/hangups.c daemon/net/hangups.h daemon/net/keys.c daemon/net/keys.h daemon/net/linger.c \
	daemon/net/linger.h daemon/net/listener.c daemon/net/listener.h daemon/net/responder.h daemon/net/role.h \
	daemon/config/image_settings.c daemon/config/image_settings.h daemon/pipelines/classes.c \
	daemon/pipelines/classes.h daemon/pipelines/folder.c daemon/pipelines/folder.h daemon/pipelines/pipeline.h \
	daemon/pipelines/scores.c daemon/pipelines/scores.h daemon/pipelines/tensors.c \
	daemon/repository/checkpoints.c daemon/repository/checkpoints.h \
	daemon/repository/devices.c daemon/repository/devices.h daemon/repository/discover.c \
	daemon/repository/discover.h daemon/repository/folders.c daemon/repository/folders.h \
	daemon/repository/labels.c daemon/repository/labels.h daemon/repository/load.c daemon/repository/load.h \
	daemon/repository/loading.c daemon/repository/loading.h daemon/repository/npy.c daemon/repository/npy.h \
	daemon/repository/repository.c daemon/repository/repository.h daemon/repository/sidecar_files.c \
	daemon/repository/sidecar_files.h daemon/repository/source.c daemon/repository/source.h \
	daemon/repository/strays.c daemon/repository/strays.h daemon/repository/updater.c \
	daemon/repository/updater.h \
	daemon/scheduling/batcher.c daemon/scheduling/batcher.h daemon/scheduling/instance.h \
	daemon/scheduling/job.c daemon/scheduling/job.h daemon/scheduling/packer.c \
	daemon/scheduling/packer.h daemon/scheduling/scheduler.c \
	daemon/scheduling/scheduler.h daemon/scheduling/sequences.c daemon/scheduling/sequences.h \
	daemon/scheduling/stats.c daemon/scheduling/stats.h \
	daemon/scheduling/thread_pool.c daemon/scheduling/thread_pool.h \
	daemon/server/control.c daemon/server/control.h daemon/server/server.c daemon/server/server.h \
	daemon/server/supervision.c daemon/server/supervision.h daemon/server/trimmer.c daemon/server/trimmer.h \
	\
	daemon/system/activation.c daemon/system/activation.h daemon/system/alarm.c daemon/system/alarm.h \
	daemon/system/files.c daemon/system/files.h daemon/system/log.c daemon/system/log.h \
	daemon/system/notify.c daemon/system/notify.h daemon/system/process.c daemon/system/process.h \
	daemon/system/resources.c daemon/system/resources.h daemon/system/spool.c daemon/system/spool.h \
	daemon/system/tally.c daemon/system/tally.h daemon/system/watch.c daemon/system/watch.h
