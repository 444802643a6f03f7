if HAVE_CHECK
include tests/unit/engine/local.mk
include tests/unit/api/local.mk
include tests/unit/daemon/local.mk
endif
