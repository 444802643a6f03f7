"""Usage: python -m models.pytorch.optimum_program REPOSITORY FOLDER KERNELS

Writes model.pte as `optimum-cli export executorch` does. KERNELS is "custom" for ExecuTorch's own attention
and cache ops, or "aten" for PyTorch's.
"""

import sys

from optimum.exporters.executorch import main_export

MOST_TOKENS = 1024

if __name__ == "__main__":
    repository, folder, kernels = sys.argv[1:]
    is_custom = kernels == "custom"
    main_export(
        repository,
        "text-generation",
        "xnnpack",
        folder,
        use_custom_sdpa=is_custom,
        use_custom_kv_cache=is_custom,
        max_seq_len=MOST_TOKENS,
    )
