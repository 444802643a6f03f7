VULKAN_SHADERS = \
	delegates/vulkan/shaders/blend.comp delegates/vulkan/shaders/copy.comp \
	delegates/vulkan/shaders/extreme.comp delegates/vulkan/shaders/gather.comp \
	delegates/vulkan/shaders/map_integers.comp delegates/vulkan/shaders/map_reals.comp \
	delegates/vulkan/shaders/norm.comp delegates/vulkan/shaders/pad.comp \
	delegates/vulkan/shaders/product_shared.comp \
	delegates/vulkan/shaders/product_texels.comp delegates/vulkan/shaders/scan.comp \
	delegates/vulkan/shaders/softmax.comp delegates/vulkan/shaders/stencil.comp \
	delegates/vulkan/shaders/total.comp
VULKAN_SHADER_PARTS = \
	delegates/vulkan/shaders/common.glsl delegates/vulkan/shaders/faults.glsl \
	delegates/vulkan/shaders/exact.glsl \
	delegates/vulkan/shaders/fold.glsl delegates/vulkan/shaders/functions.glsl \
	delegates/vulkan/shaders/fibers.glsl delegates/vulkan/shaders/parameters.h \
	delegates/vulkan/shaders/product.glsl delegates/vulkan/shaders/window.glsl
EXTRA_DIST += $(VULKAN_SHADERS) $(VULKAN_SHADER_PARTS)

if HAVE_VULKAN
delegate_PROGRAMS += delegates/vulkan.so
delegates_vulkan_so_SOURCES = \
	delegates/vulkan/buffer.c delegates/vulkan/buffer.h delegates/vulkan/cache.c delegates/vulkan/cache.h \
	delegates/vulkan/commands.c delegates/vulkan/commands.h delegates/vulkan/device.c \
	delegates/vulkan/device.h delegates/vulkan/axis_ops.c delegates/vulkan/lower.c delegates/vulkan/lower.h \
	delegates/vulkan/map_ops.c delegates/vulkan/module.c delegates/vulkan/move_ops.c \
	delegates/vulkan/pipelines.c delegates/vulkan/pipelines.h delegates/vulkan/program.c \
	delegates/vulkan/program.h delegates/vulkan/recordings.c delegates/vulkan/recordings.h \
	delegates/vulkan/run.c delegates/vulkan/run.h delegates/vulkan/shaders.c delegates/vulkan/shaders.h \
	delegates/vulkan/walk.c delegates/vulkan/walk.h delegates/vulkan/weights.c delegates/vulkan/weights.h \
	delegates/vulkan/window_ops.c delegates/vulkan/words.c delegates/vulkan/words.h
delegates_vulkan_so_CFLAGS = $(AM_CFLAGS) $(VULKAN_CFLAGS) -fPIC -fvisibility=hidden
delegates_vulkan_so_LDFLAGS = $(AM_LDFLAGS) -shared
delegates_vulkan_so_LDADD = $(VULKAN_LIBS)

# Each shader becomes a header that holds its SPIR-V.
VULKAN_SPIRV = $(VULKAN_SHADERS:.comp=.spv.h)
.PHONY: spirv
spirv: $(VULKAN_SPIRV)
CLEANFILES += $(VULKAN_SPIRV)
BUILT_SOURCES = $(VULKAN_SPIRV)

delegates/vulkan/shaders/%.spv.h: delegates/vulkan/shaders/%.comp $(VULKAN_SHADER_PARTS)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(GLSLANG) --quiet --target-env vulkan1.1 --vn hs_vk_$*_code -o $@ $<
endif
