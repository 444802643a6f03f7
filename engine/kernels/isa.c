#include "engine/kernels/isa.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/auxv.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "engine/kernels/attention_isa.h"
#include "engine/kernels/block_isa.h"
#include "engine/kernels/bytewise_isa.h"
#include "engine/kernels/forest_isa.h"
#include "engine/kernels/integer_isa.h"
#include "engine/kernels/paired_isa.h"
#include "engine/kernels/peak.h"
#include "engine/kernels/recurrent_isa.h"
#include "engine/kernels/resample_isa.h"
#include "engine/kernels/search_isa.h"
#include "engine/kernels/winograd_isa.h"
#include "hotshape/engine.h"

#define DECLARE_INTEGER_LOOPS(isa)                                                                           \
    extern const hs_integer_loops hs_integer_##isa;                                                          \
    extern const hs_block_loops hs_blocks_##isa

#define INTEGER_LOOPS(isa) &hs_integer_##isa, &hs_blocks_##isa

#define DECLARE_LOOPS(isa)                                                                                   \
    extern const hs_transpose_loops hs_transpose_##isa;                                                      \
    extern const hs_search_loops hs_search_##isa;                                                            \
    extern const hs_forest_loops hs_forest_##isa;                                                            \
    extern const hs_resample_loops hs_resample_##isa;                                                        \
    extern const hs_peak_loops hs_peak_##isa;                                                                \
    extern const hs_recurrent_loops hs_recurrent_##isa;                                                      \
    extern const hs_gemm_loops hs_gemm_##isa;                                                                \
    extern const hs_stencil_loops hs_stencil_##isa;                                                          \
    extern const hs_depthwise_loops hs_depthwise_##isa;                                                      \
    extern const hs_winograd_loops hs_winograd_##isa;                                                        \
    extern const hs_unary_loops hs_unary_##isa;                                                              \
    extern const hs_bytewise_loops hs_bytewise_##isa;                                                        \
    extern const hs_quantize_loops hs_quantize_##isa;                                                        \
    DECLARE_INTEGER_LOOPS(isa);                                                                              \
    extern const hs_attention_loops hs_attention_##isa;                                                      \
    extern const hs_map_loops hs_map_##isa;                                                                  \
    extern const hs_axis_loops hs_axis_##isa

#define LOOPS(isa)                                                                                           \
    &hs_transpose_##isa, &hs_search_##isa, &hs_forest_##isa, &hs_resample_##isa, &hs_peak_##isa,             \
        &hs_recurrent_##isa, &hs_gemm_##isa, &hs_stencil_##isa, &hs_depthwise_##isa, &hs_winograd_##isa,     \
        &hs_unary_##isa, &hs_map_##isa, &hs_axis_##isa, &hs_attention_##isa, &hs_bytewise_##isa,             \
        &hs_quantize_##isa

DECLARE_LOOPS(baseline);

static bool has_baseline(void)
{
    return true;
}

#ifdef __x86_64__
DECLARE_LOOPS(avx2);
DECLARE_LOOPS(avx512);
DECLARE_INTEGER_LOOPS(avxvnni);
DECLARE_INTEGER_LOOPS(avx512vnni);

static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

/* Older versions of clang have no name for it. */
static bool has_avxvnni(void)
{
    unsigned a, b, c, d;

    return has_avx2() && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a & bit_AVXVNNI;
}

static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

static bool has_avx512vnni(void)
{
    return has_avx512() && __builtin_cpu_supports("avx512vnni");
}
#endif

/* The baseline there is NEON. */
#ifdef __aarch64__
DECLARE_INTEGER_LOOPS(neondot);

static bool has_neondot(void)
{
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
}
#endif

const hs_isa hs_isas[] = {
    {"baseline", has_baseline, 2, LOOPS(baseline), INTEGER_LOOPS(baseline)},
#ifdef __x86_64__
    {"avx2", has_avx2, 2, LOOPS(avx2), INTEGER_LOOPS(avx2)},
    {"avxvnni", has_avxvnni, 4, LOOPS(avx2), INTEGER_LOOPS(avxvnni)},
    {"avx512", has_avx512, 2, LOOPS(avx512), INTEGER_LOOPS(avx512)},
    {"avx512vnni", has_avx512vnni, 4, LOOPS(avx512), INTEGER_LOOPS(avx512vnni)},
#elif defined(__aarch64__)
    {"neondot", has_neondot, 4, LOOPS(baseline), INTEGER_LOOPS(neondot)},
#endif
};
const int hs_isa_count = HS_COUNT_OF(hs_isas);

const hs_paired_loops *hs_paired_loops_for(const hs_isa *isa)
{
#ifdef __x86_64__
    extern const hs_paired_loops hs_paired_avx512;

    /* On Intel's CPUs, wide additions take the multipliers' ports. */
    if (isa->gemm == &hs_gemm_avx512 && __builtin_cpu_is("amd"))
        return &hs_paired_avx512;
#endif
    (void)isa;
    return NULL;
}

static const hs_isa *current;
static const char *unknown_cap;
static bool is_reference;

static void choose(void)
{
    const char *cap = getenv("HOTSHAPE_ISA");

    is_reference = cap && strcasecmp(cap, "reference") == 0;
    for (int i = 0; i < hs_isa_count; i++) {
        if (hs_isas[i].is_available())
            current = &hs_isas[i];
        if (is_reference || (cap && strcasecmp(cap, hs_isas[i].name) == 0))
            return;
    }
    unknown_cap = cap && *cap ? cap : NULL;
}

const hs_isa *hs_isa_current(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, choose);
    return current;
}

bool hs_isa_is_reference(void)
{
    hs_isa_current();
    return is_reference;
}

hs_status hs_isa_choose(const char **out_name, hs_error *err)
{
    *out_name = hs_isa_is_reference() ? "reference" : current->name;
    if (!unknown_cap)
        return HS_OK;
    hs_error_set(err, HS_INVALID, "HOTSHAPE_ISA is \"%s\"; it must be one of reference", unknown_cap);
    for (int i = 0; i < hs_isa_count; i++)
        hs_error_append(err, ", %s", hs_isas[i].name);
    return HS_INVALID;
}
