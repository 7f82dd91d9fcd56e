"""Loads a publisher's file, and calls its function by the convention that it was written for."""

import contextlib
import importlib.util
import inspect
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from .common import Json, Stop

# Takes the inputs and the outputs, and returns what holds the results.
Caller = Callable[[Sequence[Any], Sequence[Any]], Any]


@contextlib.contextmanager
def deterministic_context() -> Iterator[None]:
    cudnn = torch.backends.cudnn
    matmul = torch.backends.cuda.matmul
    before = cudnn.allow_tf32, matmul.allow_tf32, cudnn.deterministic, torch.are_deterministic_algorithms_enabled()
    cudnn.allow_tf32, matmul.allow_tf32, cudnn.deterministic = False, False, True
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        cudnn.allow_tf32, matmul.allow_tf32, cudnn.deterministic = before[:3]
        torch.use_deterministic_algorithms(before[3])


def evaluator_only(*_arguments: Any, **_options: Any) -> None:
    """Submissions that began as a copy of a problem's reference still import its checkers."""


def from_the_reference(*_arguments: Any, **_options: Any) -> None:
    raise Stop("refused", "it calls a function of GPU MODE's reference.py, which differs from problem to problem",
               "Put the problem's reference.py beside the file.")


def provide_gpu_mode_modules(folders: list[Path]) -> None:
    """GPU MODE's evaluator has these beside the submission. Real ones win."""
    checkers = ["make_match_reference", "make_match_reference_exact", "match_reference", "verbose_allclose", "verbose_allequal",
                "clear_l2_cache"]
    members: dict[str, Json] = {
        "task": {"input_t": Any, "output_t": Any, "TestSpec": dict},
        "reference": {"check_implementation": evaluator_only, **dict.fromkeys(["generate_input", "ref_kernel"], from_the_reference)},
        "utils": {"DeterministicContext": deterministic_context, "set_seed": lambda seed=42: torch.manual_seed(seed),
                  "get_device": lambda use_cuda=True: torch.device("cuda"), **dict.fromkeys(checkers, evaluator_only)},
    }
    for name, contents in members.items():
        if not any((folder / f"{name}.py").exists() or (folder / name).is_dir() for folder in folders):
            sys.modules[name] = types.ModuleType(name)
            vars(sys.modules[name]).update(contents)


def load_function(source: Json) -> Callable[..., Any]:
    path = Path(source["path"])
    sys.path[:0] = [source["folder"], str(path.parent)]
    provide_gpu_mode_modules([Path(source["folder"]), path.parent])
    if source["package"]:
        # A solution's files may import each other relatively.
        package = sys.modules["solution"] = types.ModuleType("solution")
        package.__path__ = [source["folder"]]
    name = ".".join(["solution", *path.relative_to(source["folder"]).with_suffix("").parts]) if source["package"] else "submission"
    specification = importlib.util.spec_from_file_location(name, path)
    if not specification or not specification.loader:
        raise Stop("refused", f"Python cannot load {path.name}", "Name a file that ends in .py.")
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    function: Callable[..., Any] | None = getattr(module, source["function"], None)
    if function is None or not callable(function):
        raise Stop("refused", f"{path.name} has no function '{source['function']}'", "Name yours as FILE.py:FUNCTION.")
    return function


def imported_neighbours(source: Json) -> list[str]:
    """A solution has none, since its digest covers all its files."""
    folder = Path(source["folder"])
    files = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())} - {source["path"]}
    names = [] if source["package"] else {name.partition(".")[0] for name in sys.modules}
    return sorted(file for name in names for file in (f"{name}.py", f"{name}/__init__.py") if str(folder / file) in files)


def needs_outputs(function: Callable[..., Any], input_count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(input_count))
    except TypeError:
        return True
    except ValueError:  # A compiled function may have no signature.
        pass
    return False


def load(source: Json, wide_type: Any = None) -> Caller:
    """With `wide_type` it is a reference, whose floating-point inputs are first converted to that."""
    function = load_function(source)

    def call(inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
        if wide_type:
            inputs = [value.to(wide_type) if torch.is_tensor(value) and value.is_floating_point() else value for value in inputs]
        convention = source["convention"]
        if convention == "tuple":
            result = function((*inputs, *outputs))
            return outputs if result is None else result
        if convention == "destination" or (convention == "either" and needs_outputs(function, len(inputs))):
            function(*inputs, *outputs)
            return outputs
        return function(*inputs)

    return call
