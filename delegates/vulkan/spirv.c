#include "delegates/vulkan/spirv.h"

#include <stdlib.h>
#include <string.h>

/* From the SPIR-V specification. An instruction's first word is its length and its opcode. */
enum {
    HEADER_WORDS = 5,
    OP_EXTENSION = 10,
    OP_ENTRY_POINT = 15,
    OP_EXECUTION_MODE = 16,
    OP_CAPABILITY = 17,
    MODE_KEEPS_SPECIALS = 4461,
    CAPABILITY_KEEPS_SPECIALS = 4466
};

#define INSTRUCTION(op, words) ((words) << 16 | (op))

static uint32_t *append(uint32_t *to, const void *from, size_t bytes)
{
    return (uint32_t *)memcpy(to, from, bytes) + bytes / sizeof *to;
}

uint32_t *hs_vk_keep_specials(const uint32_t *code, size_t *bytes)
{
    const struct {
        uint32_t capability[2], extension;
        char name[24];
    } needs = {{INSTRUCTION(OP_CAPABILITY, 2), CAPABILITY_KEEPS_SPECIALS},
               INSTRUCTION(OP_EXTENSION, 7),
               "SPV_KHR_float_controls"};
    size_t capabilities_end = HEADER_WORDS, entry = HEADER_WORDS;

    while ((code[capabilities_end] & 0xffff) == OP_CAPABILITY)
        capabilities_end += code[capabilities_end] >> 16;
    while ((code[entry] & 0xffff) != OP_ENTRY_POINT)
        entry += code[entry] >> 16;

    const uint32_t mode[] = {INSTRUCTION(OP_EXECUTION_MODE, 4), code[entry + 2], MODE_KEEPS_SPECIALS, 32};
    const size_t entry_end = entry + (code[entry] >> 16);
    uint32_t *changed = malloc(*bytes + sizeof needs + sizeof mode), *next = changed;

    if (!changed)
        return NULL;
    next = append(next, code, capabilities_end * sizeof *code);
    next = append(next, &needs, sizeof needs);
    next = append(next, code + capabilities_end, (entry_end - capabilities_end) * sizeof *code);
    next = append(next, mode, sizeof mode);
    append(next, code + entry_end, *bytes - entry_end * sizeof *code);
    *bytes += sizeof needs + sizeof mode;
    return changed;
}
