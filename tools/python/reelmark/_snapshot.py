"""Copies of a live module, which can be traced and run without touching the original."""

import contextlib
import copy
import hashlib
import io
import pickle
import random
import types
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from ._errors import ReelmarkError


def _wrapped_by(module: nn.Module) -> nn.Module | None:
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return module.module
    return dict(module.named_children()).get("_orig_mod")  # From torch.compile.


def _on_cpu(tensor: torch.Tensor) -> torch.Tensor:
    dtype = torch.float32 if tensor.is_floating_point() and tensor.element_size() == 2 else tensor.dtype
    values = tensor.detach().to("cpu", dtype, copy=True)
    return nn.Parameter(values, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else values


def _drop_training_aids(part: nn.Module) -> None:
    if "_original_forward" in vars(part):  # Accelerate wraps forward in its autocast.
        part.forward = vars(part).pop("_original_forward")
    for key, hook in list(part._forward_hooks.items()):
        if getattr(hook, "__module__", "").startswith("wandb."):  # Those of wandb.watch log the weights.
            del part._forward_hooks[key]


def snapshot(module: nn.Module) -> nn.Module:
    """A copy on the CPU and in eval mode, with no 16-bit weights and no wrappers of DDP or torch.compile."""
    if any(hasattr(part, "_is_fsdp_managed_module") for part in module.modules()):
        raise ReelmarkError("the module is sharded by FSDP; load its full state dict into a plain copy, and give that")
    # deepcopy takes what its memo already has, so no weight is ever doubled on a GPU.
    memo: dict[int, Any] = {}
    with torch.inference_mode(False):
        for part in module.modules():
            for value in (*part.parameters(recurse=False), *part.buffers(recurse=False), *vars(part).values()):
                if isinstance(value, torch.Tensor):
                    memo[id(value)] = _on_cpu(value)
                elif isinstance(value, torch.device):
                    memo[id(value)] = torch.device("cpu")
        for part in reversed(list(module.modules())):
            if (inner := _wrapped_by(part)) is not None:
                memo[id(part)] = copy.deepcopy(inner, memo)
        twin = copy.deepcopy(module, memo)
    twin.apply(_drop_training_aids)
    twin.eval()
    return twin


def fingerprint(twin: nn.Module) -> bytes:
    """A hash of all that a snapshot holds besides its state dict's values, since a graph has those things built in."""
    names = {id(tensor): name for name, tensor in twin.state_dict(keep_vars=True).items()}

    class Describer(pickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            if isinstance(value, torch.Tensor):
                content = names.get(id(value)) or hashlib.sha256(value.numpy(force=True).tobytes()).hexdigest()
                return f"{value.shape} {content}"
            # Copies share these with the original, and pickle refuses many of them.
            is_shared = isinstance(value, type | types.FunctionType | types.BuiltinFunctionType | weakref.ref)
            return repr(value) if is_shared else None

        def reducer_override(self, value: Any) -> Any:
            # A parametrized module refuses to be pickled.
            return (dict, (), (type(value), vars(value))) if isinstance(value, nn.Module) else NotImplemented

    description = io.BytesIO()
    Describer(description).dump(twin)
    return hashlib.sha256(description.getvalue()).digest()


def _refuse_call(part: nn.Module, _inputs: Any) -> None:
    raise ReelmarkError(
        f"a copy of the module still calls the original's {type(part).__name__}, as when its forward was replaced "
        "by a lambda or a compiled function; define forward in a subclass, or compile the module as a whole"
    )


@contextlib.contextmanager
def apart_from(module: nn.Module) -> Iterator[None]:
    """Within this, a snapshot runs in plain fp32, and can change neither `module` nor any random state."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.autocast("cpu", enabled=False))
        # set_float32_matmul_precision("medium") is meant for GPUs, but makes some CPUs use bf16 too.
        matmul = torch.backends.mkldnn.matmul
        stack.callback(setattr, matmul, "fp32_precision", matmul.fp32_precision)
        matmul.fp32_precision = "ieee"
        for part in module.modules():
            if not isinstance(part, torch.jit.ScriptModule):  # Those take no hooks.
                stack.enter_context(part.register_forward_pre_hook(_refuse_call))
        yield
