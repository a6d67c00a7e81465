"""PyTorch's own samples of every operator, on cuda:3 beside the CPU. It needs `expecttest`.

    situ3d run --virtual-gpus 4 opinfo_sweep.py [--dtype float16] [--samples N] [NAME ...]

Results, gradients, `out=` and the in-place forms are compared. It exits with 1 if an operator
that is not among the exceptions differs or fails.
"""

import argparse
import re
import sys
import warnings
from collections import Counter

import torch
from torch.testing._internal.common_methods_invocations import foreach_binary_op_db, op_db
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

GPU = "cuda:3"

# Their values are arbitrary, so only shapes, types and devices are compared.
ARBITRARY = ("empty", "rand", "dropout", "multinomial", "bernoulli", "normal", "uniform", "cauchy")
ARBITRARY += ("exponential", "geometric", "rrelu", "resize_", "multi_head_attention_forward")
ARBITRARY += ("fractional_max_pool", "lowrank")
# In float16 these round some steps as the CPU does and others not, so they match neither exactly.
PARTLY_IN_FLOAT32 = ("layer_norm", "binary_cross_entropy")
# With what their errors say. A real GPU has only the second.
REFUSED = {
    "sparse.mm": "_sparse_mm_reduce_impl",
    "sparse.sampled_addmm": "cusparse",
    "narrow_copy": "narrow_copy.out",
}
REFUSED["torch.ops.aten._scaled_dot_product_flash_attention_for_cpu"] = "Could not run"


def to_cpu(value):
    """With its whole storage, which some operators read."""
    if isinstance(value, torch.Tensor) and value.is_cuda and value.layout == torch.strided:
        storage, plain = value.untyped_storage().cpu(), value.resolve_conj().resolve_neg()
        if plain is not value:
            return plain.detach().cpu().requires_grad_(value.requires_grad)
        copy = torch.empty(0, dtype=value.dtype)
        copy.set_(storage, value.storage_offset(), value.shape, value.stride())
        return copy.requires_grad_(value.requires_grad)
    if isinstance(value, torch.Tensor):
        return value.detach().cpu().requires_grad_(value.requires_grad)
    is_gpu = isinstance(value, str | torch.device) and str(value).startswith("cuda")
    return "cpu" if is_gpu else value


def as_leaf(tensor):
    return tensor.detach().requires_grad_(tensor.requires_grad)


def tensors_in(values):
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


def converted(values, old, new):
    return tree_map_only(torch.Tensor, lambda x: x.to(new) if x.dtype == old else x, values)


def functional(op, arguments, options):
    result = op(*arguments, **options)
    leaves = [each for each in tensors_in((arguments, options)) if each.requires_grad]
    outputs = [each for each in tensors_in(result) if each.requires_grad]
    if not outputs or not leaves:
        return result
    weights = [torch.ones_like(each) for each in outputs]
    return result, torch.autograd.grad(outputs, leaves, weights, allow_unused=True)


@torch.no_grad()
def into_empty_output(op, arguments, options):
    def empty(each):
        return each.new_empty(0) if isinstance(each, torch.Tensor) else each

    result = op(*arguments, **options)
    out = empty(result) if isinstance(result, torch.Tensor) else tuple(map(empty, result))
    op(*arguments, **options, out=out)
    return out


@torch.no_grad()
def in_place(op, arguments, options):
    target = tree_map(lambda each: each.clone(), arguments[0])
    op.inplace_variant(target, *arguments[1:], **options)
    return target


def compare(op, form, sample):
    """Whether the CPU could run it."""
    on_gpu = tree_map_only(torch.Tensor, as_leaf, ((sample.input, *sample.args), sample.kwargs))
    try:
        expected = form(op, *tree_map(to_cpu, on_gpu))
    except Exception:
        return False
    dtype = getattr(sample.input, "dtype", None)
    wide = tree_map(to_cpu, on_gpu) if dtype in (torch.float16, torch.bfloat16) else None
    actual = form(op, *on_gpu)
    if any(each.is_cuda for each in tensors_in(on_gpu)) and "device" not in sample.kwargs:
        assert all(str(each.device) in (GPU, "cpu") for each in tensors_in(actual))
    try:
        assert_same(op, sample, actual, expected)
    except AssertionError:
        if wide is None:
            raise
        # Some of the CPU's kernels round their partial sums to half precision. A GPU's do not.
        expected = form(op, *converted(wide, dtype, torch.float32))
        assert_same(op, sample, actual, converted(expected, torch.float32, dtype))
    return True


def assert_same(op, sample, actual, expected):
    is_arbitrary = any(word in op.name for word in ARBITRARY) or sample.kwargs.get("dropout_p")
    for ours, theirs in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        if not isinstance(theirs, torch.Tensor):
            assert is_arbitrary or ours == theirs or ours != ours, (ours, theirs)
        elif is_arbitrary:
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        else:
            is_mixed = theirs.dtype == torch.float16 and op.name.endswith(PARTLY_IN_FLOAT32)
            tolerance = {"rtol": 0.01, "atol": 1e-5} if is_mixed else {}
            torch.testing.assert_close(ours.cpu(), theirs, equal_nan=True, **tolerance)


def sweep(op, dtype, limit):
    """The number of comparisons."""
    has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes("cuda")
    has_gradient &= dtype.is_floating_point or dtype.is_complex
    forms = [functional, *[into_empty_output] * op.supports_out]
    forms += [in_place] * (op.inplace_variant is not None)
    torch.manual_seed(0)
    samples = list(op.sample_inputs(GPU, dtype, requires_grad=has_gradient))
    chosen = samples[:: max(len(samples) // limit, 1)]
    return sum(compare(op, form, sample) for sample in chosen for form in forms)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--samples", type=int, default=1000, help="about so many of each operator")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.backends.cuda.enable_flash_sdp(False)  # The CPU then takes the plain formula too.
    dtype, tally = getattr(torch, options.dtype), Counter()
    for op in (*op_db, *foreach_binary_op_db):
        if dtype not in op.supported_dtypes("cuda") or op.name not in (options.names or [op.name]):
            continue
        if op.name == "renorm" and dtype.is_complex:
            continue  # The CPU's gradient is NaN at p = inf. PyTorch's formula for GPUs is not.
        try:
            comparisons = sweep(op, dtype, options.samples)
            tally["comparisons"] += comparisons
            tally["operators the same" if comparisons else "with no CPU result"] += 1
        except Exception as error:
            is_known = any(
                op.name.startswith(name) and re.search(words, str(error))
                for name, words in REFUSED.items()
            )
            tally["refused" if is_known else "failed"] += 1
            if not is_known:
                print(op.full_name, type(error).__name__, " ".join(str(error).split())[:230])
    print(", ".join(f"{count} {what}" for what, count in tally.items()), flush=True)
    return int("failed" in tally)


if __name__ == "__main__":
    sys.exit(main())
