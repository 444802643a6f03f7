# systemd looks under lib/ whatever libdir is. Deriving these from prefix keeps an unprivileged install working.
systemdunitdir = $(prefix)/lib/systemd/system
sysusersdir = $(prefix)/lib/sysusers.d
tmpfilesdir = $(prefix)/lib/tmpfiles.d
dropindir = $(pkgdatadir)/systemd
settingsdir = $(sysconfdir)/hotshape

nodist_systemdunit_DATA = packaging/systemd/hotshape.service
dist_systemdunit_DATA = packaging/systemd/hotshape.socket packaging/systemd/hotshape-grpc.socket
dist_sysusers_DATA = packaging/systemd/sysusers.d/hotshape.conf
dist_tmpfiles_DATA = packaging/systemd/tmpfiles.d/hotshape.conf
dist_dropin_DATA = packaging/systemd/gpu.conf
nodist_pkgdata_DATA = packaging/systemd/hotshape.json

systemd_generated = packaging/systemd/hotshape.service packaging/systemd/hotshape.json
EXTRA_DIST += packaging/systemd/hotshape.service.in packaging/systemd/hotshape.json.in
CLEANFILES += $(systemd_generated)

systemd_fill = $(MKDIR_P) packaging/systemd && \
	$(SED) -e 's|@bindir[@]|$(bindir)|g' -e 's|@sysconfdir[@]|$(sysconfdir)|g' \
		-e 's|@pkgdatadir[@]|$(pkgdatadir)|g' $(srcdir)/$@.in >$@

packaging/systemd/hotshape.service: packaging/systemd/hotshape.service.in Makefile
	$(AM_V_GEN)$(systemd_fill)
packaging/systemd/hotshape.json: packaging/systemd/hotshape.json.in Makefile
	$(AM_V_GEN)$(systemd_fill)

installed_settings = $(DESTDIR)$(settingsdir)/hotshape.json

# The settings are the operator's once they are edited, so neither an install nor an uninstall touches them then.
install-data-hook: packaging/systemd/hotshape.json
	$(MKDIR_P) '$(DESTDIR)$(settingsdir)'
	test -e '$(installed_settings)' || $(INSTALL_DATA) packaging/systemd/hotshape.json '$(installed_settings)'

uninstall-hook: packaging/systemd/hotshape.json
	if cmp -s packaging/systemd/hotshape.json '$(installed_settings)'; then rm '$(installed_settings)'; fi
