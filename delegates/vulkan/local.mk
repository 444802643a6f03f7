VULKAN_SHADERS = \
	delegates/vulkan/shaders/attention.comp delegates/vulkan/shaders/blend.comp \
	delegates/vulkan/shaders/copy.comp delegates/vulkan/shaders/extreme.comp \
	delegates/vulkan/shaders/gather.comp delegates/vulkan/shaders/map_integers.comp \
	delegates/vulkan/shaders/map_reals.comp delegates/vulkan/shaders/norm.comp \
	delegates/vulkan/shaders/pad.comp delegates/vulkan/shaders/product_shared.comp \
	delegates/vulkan/shaders/product_texels.comp delegates/vulkan/shaders/product_vector.comp \
	delegates/vulkan/shaders/scan.comp delegates/vulkan/shaders/softmax.comp \
	delegates/vulkan/shaders/stencil.comp delegates/vulkan/shaders/table.comp \
	delegates/vulkan/shaders/total.comp
VULKAN_SHADER_PARTS = \
	delegates/vulkan/shaders/common.glsl delegates/vulkan/shaders/epilogue.glsl \
	delegates/vulkan/shaders/exact.glsl delegates/vulkan/shaders/faults.glsl \
	delegates/vulkan/shaders/fibers.glsl delegates/vulkan/shaders/fold.glsl \
	delegates/vulkan/shaders/functions.glsl delegates/vulkan/shaders/lanes.glsl \
	delegates/vulkan/shaders/left.glsl delegates/vulkan/shaders/map.glsl \
	delegates/vulkan/shaders/parameters.h delegates/vulkan/shaders/product.glsl \
	delegates/vulkan/shaders/weights.glsl delegates/vulkan/shaders/window.glsl
EXTRA_DIST += $(VULKAN_SHADERS) $(VULKAN_SHADER_PARTS)

if HAVE_VULKAN
delegate_PROGRAMS += delegates/vulkan.so
delegates_vulkan_so_SOURCES = \
	delegates/vulkan/attention_ops.c delegates/vulkan/attention_ops.h delegates/vulkan/axis_ops.c \
	delegates/vulkan/buffer.c delegates/vulkan/buffer.h delegates/vulkan/cache.c delegates/vulkan/cache.h \
	delegates/vulkan/cache_file.c delegates/vulkan/cache_file.h delegates/vulkan/chains.c \
	delegates/vulkan/chains.h delegates/vulkan/commands.c delegates/vulkan/commands.h \
	delegates/vulkan/compile.c delegates/vulkan/compile.h delegates/vulkan/copies.c \
	delegates/vulkan/copies.h delegates/vulkan/device.c delegates/vulkan/device.h \
	delegates/vulkan/encoding.c delegates/vulkan/encoding.h delegates/vulkan/loss.c delegates/vulkan/loss.h \
	delegates/vulkan/lower.c delegates/vulkan/lower.h delegates/vulkan/map_ops.c \
	delegates/vulkan/matmul_ops.c delegates/vulkan/model.c delegates/vulkan/model.h \
	delegates/vulkan/module.c delegates/vulkan/move_ops.c delegates/vulkan/options.c \
	delegates/vulkan/options.h delegates/vulkan/pipelines.c delegates/vulkan/pipelines.h \
	delegates/vulkan/product.c delegates/vulkan/product.h delegates/vulkan/program.c \
	delegates/vulkan/program.h delegates/vulkan/recordings.c delegates/vulkan/recordings.h \
	delegates/vulkan/run.c delegates/vulkan/run.h delegates/vulkan/shaders.c delegates/vulkan/shaders.h \
	delegates/vulkan/spirv.c delegates/vulkan/spirv.h delegates/vulkan/stopwatch.c \
	delegates/vulkan/stopwatch.h delegates/vulkan/tiles.c delegates/vulkan/tiles.h \
	delegates/vulkan/tuning.c delegates/vulkan/tuning.h delegates/vulkan/views.c delegates/vulkan/views.h \
	delegates/vulkan/walk.c delegates/vulkan/walk.h delegates/vulkan/weights.c delegates/vulkan/weights.h \
	delegates/vulkan/window_ops.c delegates/vulkan/words.c delegates/vulkan/words.h
delegates_vulkan_so_CFLAGS = $(AM_CFLAGS) $(VULKAN_CFLAGS) -fPIC -fvisibility=hidden
delegates_vulkan_so_LDFLAGS = $(AM_LDFLAGS) -shared
delegates_vulkan_so_LDADD = $(VULKAN_LIBS) -lm

# Each shader becomes a header that holds its SPIR-V. Some are compiled a second time, with a macro.
VULKAN_SPIRV = $(VULKAN_SHADERS:.comp=.spv.h) \
	delegates/vulkan/shaders/subgroup_norm.spv.h delegates/vulkan/shaders/subgroup_softmax.spv.h \
	delegates/vulkan/shaders/subgroup_total.spv.h delegates/vulkan/shaders/window_product_shared.spv.h \
	delegates/vulkan/shaders/window_product_texels.spv.h
.PHONY: spirv
spirv: $(VULKAN_SPIRV)
CLEANFILES += $(VULKAN_SPIRV)
BUILT_SOURCES = $(VULKAN_SPIRV)

COMPILE_SHADER = $(MKDIR_P) $(@D) && $(GLSLANG) --quiet --target-env vulkan1.1 -g0 -Os -o $@

delegates/vulkan/shaders/subgroup_%.spv.h: delegates/vulkan/shaders/%.comp $(VULKAN_SHADER_PARTS)
	$(AM_V_GEN)$(COMPILE_SHADER) -DSUBGROUPS --vn hs_vk_subgroup_$*_code $<
delegates/vulkan/shaders/window_%.spv.h: delegates/vulkan/shaders/%.comp $(VULKAN_SHADER_PARTS)
	$(AM_V_GEN)$(COMPILE_SHADER) -DWINDOWED --vn hs_vk_window_$*_code $<
delegates/vulkan/shaders/%.spv.h: delegates/vulkan/shaders/%.comp $(VULKAN_SHADER_PARTS)
	$(AM_V_GEN)$(COMPILE_SHADER) --vn hs_vk_$*_code $<
endif
