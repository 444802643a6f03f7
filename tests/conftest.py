"""Makes failed assertions in the shared helpers as informative as those in tests."""

import pytest

pytest.register_assert_rewrite("support")
