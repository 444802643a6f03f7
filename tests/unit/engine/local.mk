ENGINE_TEST_SUPPORT = tests/unit/runner.c tests/unit/runner.h \
	tests/unit/engine/support.c tests/unit/engine/support.h

ENGINE_TESTS = tests/unit/engine/engine_test tests/unit/engine/allocation_test tests/unit/engine/threads_test
check_PROGRAMS += $(ENGINE_TESTS)
TESTS += $(ENGINE_TESTS)

tests_unit_engine_engine_test_SOURCES = $(ENGINE_TEST_SUPPORT) tests/unit/engine/suites.c \
	tests/unit/engine/mock.c tests/unit/engine/mock.h \
	tests/unit/engine/budget_test.c tests/unit/engine/cancel_test.c \
	tests/unit/engine/block_test.c tests/unit/engine/convolution_test.c tests/unit/engine/product_test.c \
	tests/unit/engine/composite_test.c tests/unit/engine/operators_test.c \
	tests/unit/engine/arena_test.c tests/unit/engine/base_test.c tests/unit/engine/delegate_test.c \
	tests/unit/engine/graph_test.c tests/unit/engine/kernel_test.c tests/unit/engine/onnx_test.c \
	tests/unit/engine/pass_test.c tests/unit/engine/pte_test.c tests/unit/engine/variant_test.c \
	tests/unit/engine/kernel_check.c tests/unit/engine/kernel_check.h \
	tests/unit/engine/bytewise_test.c \
	tests/unit/engine/narrow_test.c tests/unit/engine/quantized_kernel_test.c
tests_unit_engine_engine_test_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS) -DHS_SOURCE_FOLDER='"$(abs_srcdir)"'
tests_unit_engine_engine_test_LDFLAGS = $(AM_LDFLAGS) $(OPENMP_CFLAGS)
tests_unit_engine_engine_test_LDADD = $(ENGINE_LIBS) $(CHECK_LIBS)

# A program of its own, because it takes over the allocator.
tests_unit_engine_allocation_test_SOURCES = $(ENGINE_TEST_SUPPORT) tests/unit/engine/allocation_test.c
tests_unit_engine_allocation_test_CFLAGS = $(tests_unit_engine_engine_test_CFLAGS)
tests_unit_engine_allocation_test_LDFLAGS = $(tests_unit_engine_engine_test_LDFLAGS) \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=posix_memalign,--wrap=mmap \
	-Wl,--wrap=pthread_create
tests_unit_engine_allocation_test_LDADD = $(tests_unit_engine_engine_test_LDADD)

# A program of its own, so that TSan's build need not compile the rest.
tests_unit_engine_threads_test_SOURCES = $(ENGINE_TEST_SUPPORT) tests/unit/engine/threads_test.c
tests_unit_engine_threads_test_CFLAGS = $(tests_unit_engine_engine_test_CFLAGS)
tests_unit_engine_threads_test_LDFLAGS = $(tests_unit_engine_engine_test_LDFLAGS) -Wl,--wrap=hs_intra_op_thread_pool_may_be_kept
tests_unit_engine_threads_test_LDADD = $(tests_unit_engine_engine_test_LDADD)
