# systemd looks under lib/ whatever libdir is. Deriving it from prefix keeps an unprivileged install working.
systemdunitdir = $(prefix)/lib/systemd/system
nodist_systemdunit_DATA = packaging/hotshape.service

EXTRA_DIST += packaging/hotshape.service.in
CLEANFILES += packaging/hotshape.service

packaging/hotshape.service: packaging/hotshape.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) packaging && \
	$(SED) 's|@bindir[@]|$(bindir)|g' $(srcdir)/packaging/hotshape.service.in >$@
