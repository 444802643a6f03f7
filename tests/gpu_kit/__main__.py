"""Makes the GPU kit: python -m gpu_kit FOLDER"""

import sys
from pathlib import Path

from gpu_kit.make import make_kit

make_kit(Path(sys.argv[1]))
