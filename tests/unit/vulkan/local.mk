# The delegate's own objects, with their calls of the driver sent through the spy.
if HAVE_VULKAN
check_PROGRAMS += tests/unit/vulkan/vulkan_test
TESTS += tests/unit/vulkan/vulkan_test

SPIED_ON = vkAllocateMemory vkFreeMemory vkCreateComputePipelines vkDestroyPipeline \
	vkCreateBuffer vkDestroyBuffer \
	vkCreateCommandPool vkDestroyCommandPool vkCreateDescriptorPool vkDestroyDescriptorPool \
	vkCreateEvent vkDestroyEvent \
	vkCreateFence vkDestroyFence vkCreateShaderModule vkDestroyShaderModule \
	vkGetPhysicalDeviceProperties vkGetPhysicalDeviceMemoryProperties vkQueueSubmit vkCmdDispatch vkCmdPipelineBarrier

tests_unit_vulkan_vulkan_test_SOURCES = $(ENGINE_TEST_SUPPORT) \
	tests/unit/engine/mock.c tests/unit/engine/mock.h \
	tests/unit/vulkan/spy.c tests/unit/vulkan/spy.h tests/unit/vulkan/vulkan_test.c
tests_unit_vulkan_vulkan_test_CFLAGS = $(tests_unit_engine_engine_test_CFLAGS) $(VULKAN_CFLAGS)
tests_unit_vulkan_vulkan_test_LDFLAGS = $(tests_unit_engine_engine_test_LDFLAGS) $(SPIED_ON:%=-Wl,--wrap=%)
tests_unit_vulkan_vulkan_test_LDADD = $(delegates_vulkan_so_OBJECTS) $(tests_unit_engine_engine_test_LDADD) \
	$(VULKAN_LIBS)

# tests/delegates/test_vulkan_drivers.py runs it.
check_PROGRAMS += tests/unit/vulkan/build_pipelines
tests_unit_vulkan_build_pipelines_SOURCES = tests/unit/vulkan/build_pipelines.c
tests_unit_vulkan_build_pipelines_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS) $(VULKAN_CFLAGS)
tests_unit_vulkan_build_pipelines_LDADD = $(tests_unit_vulkan_vulkan_test_LDADD)
endif
