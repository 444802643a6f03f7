# Whatever uses the engine links $(ENGINE_LIBS), with $(OPENMP_CFLAGS) among its linker flags.
ENGINE_LIBS = engine/libengine.a $(VECTOR_LIBS)
noinst_LIBRARIES += $(ENGINE_LIBS)

engine_libengine_a_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS) -fopenmp-simd
engine_libengine_a_SOURCES = \
	engine/analysis/bounds.c engine/analysis/bounds.h engine/analysis/claim.c engine/analysis/claim.h \
	engine/analysis/pairs.c engine/analysis/pairs.h engine/analysis/proof.c engine/analysis/proof.h \
	engine/analysis/rules.c engine/analysis/rules.h engine/analysis/sources.c engine/analysis/sources.h \
	engine/analysis/spatial_rules.c \
	engine/base/asan.h engine/base/block.c engine/base/block.h engine/base/budget.c engine/base/budget.h \
	engine/base/clock.c engine/base/dtype.c engine/base/error.c engine/base/fft.c engine/base/fft.h \
	engine/base/file.c engine/base/file.h engine/base/formats.c engine/base/halves.c engine/base/halves.h \
	engine/base/hash.h engine/base/image.c engine/base/intra_op_thread_pool.c \
	engine/base/intra_op_thread_pool.h engine/base/parallel.c engine/base/parallel.h engine/base/shape.c \
	engine/base/protobuf.c engine/base/strings.c engine/base/zone.c engine/base/zone.h \
	engine/compile/arena.c engine/compile/arena.h engine/compile/attention_pattern.c \
	engine/compile/attention_pattern.h engine/compile/backend.h engine/compile/batch_norm_folding.c \
	engine/compile/block_weights.c engine/compile/block_weights.h engine/compile/byte_movement.c \
	engine/compile/cache_forms.c \
	engine/compile/compose.c engine/compile/direct.c engine/compile/epilogue_fusion.c \
	engine/compile/fallback.c engine/compile/fallback.h engine/compile/grid.c engine/compile/grid.h \
	engine/compile/integer_products.c engine/compile/kernel_fusion.c engine/compile/kernel_fusion.h \
	engine/compile/kernel_fusion_attention.c engine/compile/kernel_fusion_chain.c \
	engine/compile/kernel_fusion_preactivation.c engine/compile/kernel_fusion_separable.c \
	engine/compile/layout.c engine/compile/narrow.c engine/compile/narrow.h \
	engine/compile/outlier_channels.c engine/compile/outlier_channels.h engine/compile/partition.c \
	engine/compile/partition.h engine/compile/passes.c engine/compile/passes.h engine/compile/place_nodes.c \
	engine/compile/place_tensors.c engine/compile/precision.c engine/compile/raise.c engine/compile/region.c \
	engine/compile/region.h engine/compile/requantize.c engine/compile/rescale.c engine/compile/rewrite.c \
	engine/compile/rewrite.h engine/compile/seal.c engine/compile/seal.h engine/compile/simplify.c \
	engine/compile/small_weights.c engine/compile/small_weights.h engine/compile/stages.c \
	engine/compile/stages.h engine/compile/steady_time.c engine/compile/steady_time.h engine/compile/steps.c \
	engine/compile/steps.h engine/compile/strided_access.c engine/compile/strided_access.h \
	engine/compile/subnormals.c engine/compile/unround.c engine/compile/variant.c engine/compile/variant.h \
	engine/compile/views.c engine/compile/views.h engine/compile/widen.c engine/compile/work.c \
	engine/compile/work.h \
	engine/state/capacity.c engine/state/capacity.h engine/state/layout.c engine/state/layout.h \
	engine/state/lengths.c engine/state/lengths.h engine/state/prelude.c \
	engine/runtime/first_shapes.c engine/runtime/state.c engine/runtime/state.h engine/runtime/state_match.c \
	engine/import/buffers.c engine/import/buffers.h \
	engine/import/import.c engine/import/import.h engine/import/imported.c engine/import/imported.h \
	engine/import/huggingface/checkpoint.c engine/import/huggingface/checkpoint.h \
	engine/import/huggingface/config.c engine/import/huggingface/config.h \
	engine/import/huggingface/encoder.c engine/import/huggingface/encoder.h \
	engine/import/huggingface/families.c engine/import/huggingface/families.h \
	engine/import/huggingface/heads.c engine/import/huggingface/heads.h engine/import/huggingface/model.c \
	engine/import/huggingface/model.h \
	engine/import/onnx/activation_ops.c engine/import/onnx/control_ops.c engine/import/onnx/external_data.c \
	engine/import/onnx/families.c engine/import/onnx/functions.c engine/import/onnx/functions.h \
	engine/import/onnx/fused_attention_ops.c engine/import/onnx/fused_ops.c engine/import/onnx/image_ops.c \
	engine/import/onnx/index_ops.c engine/import/onnx/loss_ops.c engine/import/onnx/math_ops.c \
	engine/import/onnx/ml.c engine/import/onnx/ml.h engine/import/onnx/ml_category_ops.c \
	engine/import/onnx/ml_linear_ops.c engine/import/onnx/ml_pipeline_ops.c engine/import/onnx/ml_tree_ops.c \
	engine/import/onnx/model.c engine/import/onnx/model.h engine/import/onnx/network_ops.c \
	engine/import/onnx/node.c engine/import/onnx/node.h engine/import/onnx/norm_ops.c \
	engine/import/onnx/qlinear_ops.c engine/import/onnx/quantized_ops.c engine/import/onnx/quantized_ops.h \
	engine/import/onnx/random_ops.c engine/import/onnx/recurrent_ops.c engine/import/onnx/reduce_ops.c \
	engine/import/onnx/schema.h engine/import/onnx/scope.c engine/import/onnx/scope.h \
	engine/import/onnx/sequence_ops.c engine/import/onnx/signal_ops.c engine/import/onnx/skeleton.c \
	engine/import/onnx/skeleton.h engine/import/onnx/strings.c engine/import/onnx/strings.h \
	engine/import/onnx/tensor.c engine/import/onnx/tensor.h engine/import/onnx/tensor_ops.c \
	engine/import/onnx/text_ops.c engine/import/onnx/transformer_ops.c engine/import/onnx/window_ops.c \
	engine/import/onnx/window_ops.h \
	engine/import/pte/aten.c engine/import/pte/aten.h engine/import/pte/blobs.c engine/import/pte/blobs.h \
	engine/import/pte/call.c engine/import/pte/call.h engine/import/pte/cells.c engine/import/pte/extent.c \
	engine/import/pte/extent.h engine/import/pte/families.c engine/import/pte/flow.c \
	engine/import/pte/getters.c engine/import/pte/getters.h engine/import/pte/image_ops.c \
	engine/import/pte/index_ops.c engine/import/pte/instructions.c engine/import/pte/lifter.h \
	engine/import/pte/llama_ops.c engine/import/pte/math_ops.c engine/import/pte/method.c \
	engine/import/pte/method.h engine/import/pte/move_ops.c engine/import/pte/network_ops.c \
	engine/import/pte/ports.c engine/import/pte/ports.h engine/import/pte/prim_ops.c \
	engine/import/pte/program.c engine/import/pte/program.h engine/import/pte/quantized_ops.c \
	engine/import/pte/quantized_ops.h engine/import/pte/reduce_ops.c engine/import/pte/schema.h \
	engine/import/pte/survey.c engine/import/pte/survey.h engine/import/pte/tensor_ops.c \
	engine/import/pte/tree.c engine/import/pte/tree.h engine/import/pte/values.c engine/import/pte/values.h \
	engine/import/pte/varying.c engine/import/pte/varying.h engine/import/pte/window_ops.c \
	engine/import/pte/coreml/blob.c engine/import/pte/coreml/control_ops.c \
	engine/import/pte/coreml/families.c engine/import/pte/coreml/features.c \
	engine/import/pte/coreml/features.h engine/import/pte/coreml/folder.c engine/import/pte/coreml/folder.h \
	engine/import/pte/coreml/image_ops.c engine/import/pte/coreml/index_ops.c \
	engine/import/pte/coreml/math_ops.c engine/import/pte/coreml/model.c engine/import/pte/coreml/model.h \
	engine/import/pte/coreml/network_ops.c engine/import/pte/coreml/operation.c \
	engine/import/pte/coreml/operation.h engine/import/pte/coreml/package.c \
	engine/import/pte/coreml/package.h engine/import/pte/coreml/quantized_ops.c \
	engine/import/pte/coreml/recurrent_ops.c engine/import/pte/coreml/schema.h \
	engine/import/pte/coreml/scope.c engine/import/pte/coreml/scope.h engine/import/pte/coreml/tensor_ops.c \
	engine/import/pte/coreml/values.c engine/import/pte/coreml/values.h \
	engine/import/pte/tosa/blob.c engine/import/pte/tosa/block.c engine/import/pte/tosa/block.h \
	engine/import/pte/tosa/control_ops.c engine/import/pte/tosa/elementwise_ops.c \
	engine/import/pte/tosa/image_ops.c engine/import/pte/tosa/layer_ops.c \
	engine/import/pte/tosa/layout_ops.c engine/import/pte/tosa/node.c engine/import/pte/tosa/node.h \
	engine/import/pte/tosa/shape_ops.c \
	engine/import/pte/vulkan/blob.c engine/import/pte/vulkan/fused_ops.c engine/import/pte/vulkan/ops.c \
	engine/import/pte/vulkan/ops.h engine/import/pte/vulkan/quantized_ops.c \
	engine/import/pte/xnnpack/blob.c engine/import/pte/xnnpack/blob.h engine/import/pte/xnnpack/nodes.c \
	engine/import/pte/xnnpack/products.c engine/import/pte/xnnpack/values.c \
	engine/import/readers/flatbuffer.c engine/import/readers/flatbuffer.h engine/import/readers/json.c \
	engine/import/readers/json.h \
	engine/import/readers/safetensors.c engine/import/readers/safetensors.h \
	engine/include/hotshape/base.h engine/include/hotshape/delegate.h engine/include/hotshape/engine.h \
	engine/include/hotshape/huggingface.h engine/include/hotshape/image.h engine/include/hotshape/onnx.h \
	engine/include/hotshape/protobuf.h \
	engine/include/hotshape/profile.h engine/include/hotshape/proofs.h engine/include/hotshape/state.h \
	engine/include/hotshape/strings.h \
	engine/include/hotshape/types.h \
	engine/ir/builder.c engine/ir/builder.h engine/ir/compilation.c engine/ir/compilation.h \
	engine/ir/duplicates.c engine/ir/duplicates.h engine/ir/fold.c engine/ir/fold.h engine/ir/graph.c \
	engine/ir/graph.h engine/ir/op.c engine/ir/op.h engine/ir/origin.c engine/ir/origin.h engine/ir/print.c \
	engine/ir/recipe.c engine/ir/recipe.h engine/ir/subgraph.c engine/ir/subgraph.h engine/ir/verify.c \
	engine/ir/weights.c engine/ir/weights.h \
	engine/kernels/attention.c engine/kernels/attention.h engine/kernels/attention_isa.h \
	engine/kernels/axis.c engine/kernels/bands.c engine/kernels/blend.c engine/kernels/block_isa.h \
	engine/kernels/block_matmul.c engine/kernels/block_matmul.h engine/kernels/block_panels.c \
	engine/kernels/block_panels.h engine/kernels/byte_panels.c engine/kernels/byte_panels.h \
	engine/kernels/bytewise.c engine/kernels/bytewise_isa.h engine/kernels/chain.c engine/kernels/chain.h \
	engine/kernels/concat.c engine/kernels/conv.c engine/kernels/conv.h engine/kernels/elementwise.c \
	engine/kernels/finish.h engine/kernels/fixed_point.c engine/kernels/forest.c engine/kernels/forest_isa.h \
	engine/kernels/gates.c engine/kernels/gates.h engine/kernels/gemm.c engine/kernels/gemm.h \
	engine/kernels/integer_conv.c engine/kernels/integer_depthwise.c engine/kernels/integer_epilogue.c \
	engine/kernels/integer_epilogue.h engine/kernels/integer_gemm.c engine/kernels/integer_gemm.h \
	engine/kernels/integer_isa.h engine/kernels/integer_matmul.c engine/kernels/integer_winograd.c \
	engine/kernels/isa.c engine/kernels/isa.h engine/kernels/kernel.c engine/kernels/kernel.h \
	engine/kernels/matmul.c engine/kernels/move.c engine/kernels/overlap.c engine/kernels/paired_gemm.c \
	engine/kernels/paired_gemm.h engine/kernels/paired_isa.h engine/kernels/paired_summary.c \
	engine/kernels/paired_summary.h engine/kernels/panels.c engine/kernels/panels.h engine/kernels/patches.c \
	engine/kernels/patches.h engine/kernels/peak.c engine/kernels/peak.h engine/kernels/pitch.h \
	engine/kernels/quantize.c engine/kernels/ragged.c engine/kernels/ragged_attention.c \
	engine/kernels/ragged_integer.c engine/kernels/recurrent.c engine/kernels/recurrent_isa.h \
	engine/kernels/recurrent_products.c engine/kernels/reduce.c engine/kernels/resample.c \
	engine/kernels/resample_isa.h engine/kernels/search.c engine/kernels/search_isa.h \
	engine/kernels/separable.c engine/kernels/separable.h engine/kernels/small_table.c \
	engine/kernels/small_table.h engine/kernels/split_rows.c engine/kernels/stencil.c \
	engine/kernels/tapwise.c engine/kernels/walk.c engine/kernels/walk.h engine/kernels/wide_matmul.c \
	engine/kernels/winograd.c engine/kernels/winograd_axis.c engine/kernels/winograd_axis_isa.h \
	engine/kernels/winograd_isa.h engine/kernels/winograd_wide.c \
	engine/ops/adaptive.c engine/ops/assemble.c engine/ops/assemble.h engine/ops/attention.c \
	engine/ops/attention.h engine/ops/axes.c engine/ops/axes.h engine/ops/binary.c engine/ops/blend.c \
	engine/ops/blend.h engine/ops/bytewise.c engine/ops/bytewise.h engine/ops/compressed.c \
	engine/ops/compressed.h engine/ops/control.c engine/ops/control.h engine/ops/determinant.c \
	engine/ops/determinant.h engine/ops/einsum.c engine/ops/einsum.h engine/ops/elementwise.h \
	engine/ops/ensemble.c engine/ops/ensemble.h engine/ops/epilogue.c engine/ops/epilogue.h \
	engine/ops/fixed_point.c engine/ops/fixed_point.h engine/ops/forest.c engine/ops/forest.h \
	engine/ops/fourier.c engine/ops/fourier.h engine/ops/gather.c engine/ops/gather.h engine/ops/gguf.c \
	engine/ops/heads.c engine/ops/heads.h engine/ops/indicator.c engine/ops/indicator.h engine/ops/integer.c \
	engine/ops/integer.h engine/ops/integer_layers.c engine/ops/integer_layers.h engine/ops/magnitudes.c \
	engine/ops/magnitudes.h engine/ops/masks.c engine/ops/masks.h engine/ops/matmul.c engine/ops/matmul.h \
	engine/ops/move.h engine/ops/ngram.c engine/ops/ngram.h engine/ops/nonzero.c engine/ops/nonzero.h \
	engine/ops/normalize.c engine/ops/normalize.h engine/ops/order.c engine/ops/order.h \
	engine/ops/outliers.c engine/ops/outliers.h engine/ops/overlap.c engine/ops/overlap.h \
	engine/ops/packed.c engine/ops/packed.h engine/ops/products.c engine/ops/products.h \
	engine/ops/quantize.c engine/ops/quantize.h engine/ops/ragged.c engine/ops/ragged.h engine/ops/random.c \
	engine/ops/random.h engine/ops/rearrange.c engine/ops/rearrange.h engine/ops/recurrent.c \
	engine/ops/recurrent.h engine/ops/reduce.c engine/ops/reduce.h engine/ops/regions.c engine/ops/regions.h \
	engine/ops/reshape.c engine/ops/reshape.h engine/ops/resize.c engine/ops/resize.h engine/ops/rotary.c \
	engine/ops/rotary.h engine/ops/running.c engine/ops/scatter.c engine/ops/scatter.h engine/ops/sequence.c \
	engine/ops/sequence.h engine/ops/sort.c engine/ops/sort.h engine/ops/spans.c engine/ops/spans.h \
	engine/ops/stateful.c engine/ops/stateful.h engine/ops/strided.c engine/ops/strided.h \
	engine/ops/suppress.c engine/ops/suppress.h engine/ops/table.c engine/ops/table.h engine/ops/unary.c \
	engine/ops/warp.c engine/ops/warp.h engine/ops/window.c engine/ops/window.h \
	engine/runtime/contexts.c engine/runtime/contexts.h engine/runtime/cpu_fallback.c \
	engine/runtime/cpu_fallback.h engine/runtime/device.c engine/runtime/device.h engine/runtime/dot.c \
	engine/runtime/heap.c engine/runtime/heap.h engine/runtime/host.c engine/runtime/late.c \
	engine/runtime/late.h engine/runtime/model.c engine/runtime/model.h engine/runtime/profile.c \
	engine/runtime/profile.h engine/runtime/prove.c engine/runtime/run.c engine/runtime/run.h \
	engine/runtime/run_late.c engine/runtime/table_shapes.c engine/runtime/table_shapes.h \
	engine/runtime/target.c engine/runtime/target.h engine/runtime/variant_cache.c \
	engine/runtime/variant_cache.h engine/runtime/variants.c engine/runtime/weight_cache.c \
	engine/runtime/weight_cache.h

# These are also built for the extensions that multiply bytes.
INTEGER_SOURCES = \
	engine/kernels/vector/blocks.c engine/kernels/vector/dot.h engine/kernels/vector/integer.c \
	engine/kernels/vector/integer_depthwise.c engine/kernels/vector/integer_winograd.c \
	engine/kernels/vector/requantize.h
# The vector loops are built once for each instruction set, and chosen among at start-up.
VECTOR_SOURCES = \
	$(INTEGER_SOURCES) \
	engine/kernels/vector/approximate.h engine/kernels/vector/attention.c engine/kernels/vector/axis.c \
	engine/kernels/vector/bytes.h engine/kernels/vector/bytewise.c engine/kernels/vector/depthwise.c \
	engine/kernels/vector/forest.c engine/kernels/vector/resample.c \
	engine/kernels/vector/gemm.c engine/kernels/vector/halves.h engine/kernels/vector/map.c \
	engine/kernels/vector/peak.c engine/kernels/vector/quantize.c engine/kernels/vector/recurrent.c \
	engine/kernels/vector/search.c engine/kernels/vector/simd.h engine/kernels/vector/stencil.c \
	engine/kernels/vector/tiles.h engine/kernels/vector/transpose.c engine/kernels/vector/unary.c \
	engine/kernels/vector/winograd.c engine/kernels/vector/winograd_axis.c
VECTOR_CFLAGS = $(AM_CFLAGS) -fopenmp-simd -fno-math-errno -fno-trapping-math

VECTOR_LIBS = engine/libbaseline.a
engine_libbaseline_a_SOURCES = $(VECTOR_SOURCES)
engine_libbaseline_a_CFLAGS = $(VECTOR_CFLAGS) -DHS_ISA=baseline

if X86_64
VECTOR_LIBS += engine/libavx2.a engine/libavxvnni.a engine/libavx512.a engine/libavx512vnni.a
engine_libavx2_a_SOURCES = $(VECTOR_SOURCES)
engine_libavx2_a_CFLAGS = $(VECTOR_CFLAGS) -DHS_ISA=avx2 -mavx2 -mfma
engine_libavxvnni_a_SOURCES = $(INTEGER_SOURCES)
engine_libavxvnni_a_CFLAGS = $(VECTOR_CFLAGS) -DHS_ISA=avxvnni -mavx2 -mfma -mavxvnni
engine_libavx512_a_SOURCES = $(VECTOR_SOURCES) engine/kernels/vector/paired.c
AVX512_CFLAGS = -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl
engine_libavx512_a_CFLAGS = $(VECTOR_CFLAGS) -DHS_ISA=avx512 $(AVX512_CFLAGS)
engine_libavx512vnni_a_SOURCES = $(INTEGER_SOURCES)
engine_libavx512vnni_a_CFLAGS = $(VECTOR_CFLAGS) -DHS_ISA=avx512vnni $(AVX512_CFLAGS) -mavx512vnni
endif

if AARCH64
VECTOR_LIBS += engine/libneondot.a
engine_libneondot_a_SOURCES = $(INTEGER_SOURCES)
engine_libneondot_a_CFLAGS = $(VECTOR_CFLAGS) -DHS_ISA=neondot -march=armv8.2-a+dotprod
endif
