# The status page. It is included after daemon/local.mk, whose library it joins.
page_files = \
	daemon/ui/page/index.html daemon/ui/page/style.css daemon/ui/page/icon.svg daemon/ui/page/main.js \
	daemon/ui/page/charts.js daemon/ui/page/dom.js daemon/ui/page/form.js daemon/ui/page/format.js \
	daemon/ui/page/history.js daemon/ui/page/list.js daemon/ui/page/model.js daemon/ui/page/nodes.js \
	daemon/ui/page/record.js daemon/ui/page/request.js daemon/ui/page/sender.js daemon/ui/page/server.js \
	daemon/ui/page/answers.js daemon/ui/page/photo.js daemon/ui/page/text.js

daemon_libdaemon_a_SOURCES += \
	daemon/ui/example.c daemon/ui/example.h daemon/ui/files.h daemon/ui/outline.c daemon/ui/outline.h \
	daemon/ui/page.c daemon/ui/page.h
nodist_daemon_libdaemon_a_SOURCES = daemon/ui/files.c
EXTRA_DIST += $(page_files)
CLEANFILES += daemon/ui/files.c

daemon/ui/files.c: $(page_files) daemon/ui/local.mk
	$(AM_V_GEN)$(MKDIR_P) daemon/ui && { \
	echo '#include "daemon/ui/files.h"' && echo 'const hs_page_file hs_page_files[] = {' && \
	for file in $(page_files); do \
		echo "{\"$${file##*/}\", (const unsigned char[]){" && \
		od -An -v -tu1 $(srcdir)/$$file | $(SED) 's/[0-9][0-9]*/&,/g' && echo '0}},' || exit; \
	done && echo '{0}};'; } >$@.tmp && mv $@.tmp $@
