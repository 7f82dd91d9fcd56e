"""Has Triton's autotuner choose alike in every process of a capture.

Its own cache does that, except for configurations with a pre_hook, which split-K kernels and those with tensor maps have."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def remember_choices(folder: Path) -> None:
    """Does nothing until Triton is imported, nor a second time."""
    autotuner: Any = getattr(sys.modules.get("triton.runtime.autotuner"), "Autotuner", None)
    tritons_own: Any = getattr(autotuner, "check_disk_cache", None)
    if tritons_own is None or tritons_own.__module__ == __name__:
        return

    def check_disk_cache(self: Any, key: Any, configs: list[Any], benchmark: Callable[[], None]) -> Any:
        if key and not any(config.pre_hook for config in configs):
            return tritons_own(self, key, configs, benchmark)
        described = repr([self.base_fn.__module__, self.base_fn.__qualname__, key, *map(str, configs)])
        choice = folder / f"choice-{hashlib.sha256(described.encode()).hexdigest()}"
        if is_known := choice.exists():
            self.cache[key] = configs[int(choice.read_text())]
        else:
            benchmark()
            choice.write_text(str(configs.index(self.cache[key])))
        return is_known

    autotuner.check_disk_cache = check_disk_cache
