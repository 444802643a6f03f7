AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) -I$(srcdir)/engine/include
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wundef -Wno-missing-field-initializers -fstack-protector-strong $(WERROR_CFLAGS) $(SANITIZER_CFLAGS)
AM_LDFLAGS = -Wl,-z,relro,-z,now
ARFLAGS = cr

delegatedir = $(pkglibdir)

bin_PROGRAMS =
check_PROGRAMS =
delegate_PROGRAMS =
noinst_LIBRARIES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md LICENSE README.md docs
TESTS =

include engine/local.mk
include delegates/local.mk
if WITH_DAEMON
include api/local.mk
include daemon/local.mk
include daemon/grpc/local.mk
include daemon/pipelines/image/local.mk
include daemon/pipelines/text/local.mk
include daemon/pipelines/text/tokenizer/local.mk
include daemon/ui/local.mk
include conf/local.mk
include packaging/local.mk
if HAVE_CURL
include pull/local.mk
endif
endif
include tests/local.mk
