/* hide_avx512.c - preloaded into a peer, it makes the CPU seem to end at AVX2.
 *
 * ONNX Runtime has no setting for that, and OpenVINO's does not reach all of its matrix products. So Linux is
 * asked to trap the process's CPUID instructions, and they are answered here. */
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static long allow_cpuid(long is_allowed)
{
    return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_allowed);
}

static void answer(int number, siginfo_t *info, void *context)
{
    static const unsigned char cpuid[] = {0x0f, 0xa2};
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned leaf = (unsigned)registers[REG_RAX], part = (unsigned)registers[REG_RCX];
    unsigned a, b, c, d;

    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    if (info->si_code != SI_KERNEL || memcmp((const void *)registers[REG_RIP], cpuid, sizeof cpuid) != 0) {
        signal(number, SIG_DFL);
        return;
    }
    allow_cpuid(1);
    __cpuid_count(leaf, part, a, b, c, d);
    allow_cpuid(0);
    if (leaf == 7 && part == 0) {
        b &= ~(unsigned)(bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW |
                         bit_AVX512VL);
        c &= ~(unsigned)(bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG |
                         bit_AVX512VPOPCNTDQ);
        d &= ~(0xfu << 22); /* AMX, and AVX-512's FP16 */
    } else if (leaf == 7 && part == 1) {
        a = d = 0; /* VNNI and BF16 at any width, and AVX10 */
    }
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d;
    registers[REG_RIP] += sizeof cpuid;
}

__attribute__((constructor)) static void start(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    if (allow_cpuid(0) != 0) {
        perror("CPUID cannot be trapped here");
        _Exit(EXIT_FAILURE);
    }
}
