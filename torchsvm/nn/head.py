"""A batch of small SVMs as a layer of a network."""

from copy import copy
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.kernels import Kernel, Linear
from torchsvm.kernels.choosing import as_kernel
from torchsvm.nn.implicit import fitted
from torchsvm.nn.kernel_values import Tasks, kernel_values
from torchsvm.runtime import own_settings, require_memory

_PADDING = -100  # As in torch's cross-entropy. With -1, labels of ±1 would lose a class unnoticed.
_BYTES_AN_ENTRY = 24  # Of each classifier's matrix: the solver's copy, the Hessian and its factor.


class SVMHead(torch.nn.Module):
    """A layer that fits an SVM to each task's labelled samples, and scores that task's queries.

    The scores are those of `SVC(multiclass="ovr")`, and all tasks are solved as one batch. They are differentiable in
    the support samples, the queries, `C` and the kernel's parameters. The gradient comes from the optimality
    conditions, so its cost does not depend on how many steps the solver took.

    Parameters
    ----------
    C : float or Tensor of shape () or (n_tasks,), default=1.0
        The cost of an error, finite and above 0. A `torch.nn.Parameter` becomes the module's parameter `C`.
    kernel : Kernel, str or callable, default=Linear()
        A kernel on vectors from `torchsvm.kernels`, its name, or a torch function from two sets of samples to their
        kernel matrix. Any real parameter of a kernel object may be a tensor of one number. It is then registered under
        its scikit-learn name, such as `kernel__gamma`. `gamma="scale"` is taken from each task's support samples.
    n_classes : int, default=None
        The number of columns of the scores. None is one more than the largest label in the batch.

    Notes
    -----
    The computation is in float64 on the samples' device, and the scores have the queries' dtype. Memory grows with
    n_tasks * n_classes * n_support², so the layer suits tasks of up to a few hundred support samples.

    Where a sample is just entering or leaving the margin, the scores have a kink, and the gradient is that of one side.
    Duplicate samples have finite gradients, whose sum is the gradient for moving them together.

    Examples
    --------
    >>> import torch
    >>> from torchsvm.nn import SVMHead
    >>> support = torch.tensor([[[0.0], [2.0]]], requires_grad=True)
    >>> scores = SVMHead(C=10)(support, torch.tensor([[0, 1]]), torch.tensor([[[3.0]]]))
    >>> scores.detach()
    tensor([[[-2.,  2.]]])
    >>> scores[0, 0, 1].backward()
    >>> support.grad.flatten()
    tensor([ 0.5000, -1.5000])
    """

    C: Any

    def __init__(
        self,
        C: float | Tensor = 1.0,
        kernel: Any = Linear(),  # noqa: B008 (It is never changed.)
        *,
        n_classes: int | None = None,
    ) -> None:
        super().__init__()
        if n_classes is not None and not (isinstance(n_classes, Integral) and n_classes >= 2):
            raise ValueError(f"n_classes={n_classes!r} must be None, or a whole number of at least 2.")
        self.n_classes = n_classes
        self._hold("C", C)
        self._kernel_tensors: list[str] = []
        self.kernel = kernel

    @property
    def kernel(self) -> Kernel:
        """A copy of the kernel, with the module's present tensors as its parameters. To change it, assign a new one."""
        tensors = {name: getattr(self, name) for name in self._kernel_tensors}
        return _with_parameters(self._kernel, tensors, "kernel")

    @kernel.setter
    def kernel(self, kernel: Any) -> None:
        kernel = as_kernel(kernel)
        if kernel.reads_text or kernel.is_pairwise:
            raise ValueError(f"SVMHead takes a kernel on vectors, and {kernel!r} is not one.")
        tensors = {f"kernel__{name}": value for name, value in kernel.get_params().items() if isinstance(value, Tensor)}
        for name in self._kernel_tensors:
            delattr(self, name)
        for name, tensor in tensors.items():
            self._hold(name, tensor)
        self._kernel_tensors = list(tensors)
        self._kernel = _with_parameters(kernel, dict.fromkeys(tensors), "kernel")

    def _hold(self, name: str, value: Any) -> None:
        """Keep a value so that, if it is a tensor, it moves with the module and is in its `state_dict`."""
        if isinstance(value, Tensor) and not isinstance(value, torch.nn.Parameter):
            self.register_buffer(name, value)
        else:
            setattr(self, name, value)

    def forward(self, support: Tensor, labels: Tensor, query: Tensor) -> Tensor:
        """Fit each task's classifiers, one for each class against the rest, and score its queries.

        Parameters
        ----------
        support : Tensor of shape (n_tasks, n_support, n_features)
            Each task's training samples.
        labels : integer Tensor of shape (n_tasks, n_support)
            Their classes, counted from 0. A sample labelled -100 is ignored, which lets tasks differ in size.
        query : Tensor of shape (n_tasks, n_queries, n_features)
            Each task's samples to score.

        Returns
        -------
        scores : Tensor of shape (n_tasks, n_queries, n_classes)
            A higher score speaks for that class. With two classes, the second column is `SVC`'s score and the first is
            its negative. A class that is absent from a task scores -1 there.
        """
        _check_shapes(support, labels, query)
        device = support.device
        labels = labels.to(device).long()
        n_tasks, n_support = labels.shape
        n_classes = self._count_classes(labels)
        job = f"Fitting {n_tasks:,} tasks of {n_classes:,} classes and {n_support:,} samples"
        advice = "Count the classes from 0, or pass fewer tasks at a time."
        require_memory(_BYTES_AN_ENTRY * n_tasks * n_classes * n_support**2, device, job, advice)

        is_labelled = labels != _PADDING
        support = torch.where(is_labelled[..., None], support, 0)
        tasks = Tasks(_in_float64(support), _in_float64(query), is_labelled)
        is_member = labels[:, None] == torch.arange(n_classes, device=device)[:, None]
        signs = torch.where(is_member, 1.0, -1.0).double() * is_labelled[:, None]
        scores = _scores(self._checked_kernel(tasks), tasks, signs, self._costs(n_tasks, device))
        return scores.to(query.dtype)

    def _checked_kernel(self, tasks: Tasks) -> Kernel:
        """The kernel, once it has had the chance to refuse parameters that are out of range, as in any fit."""
        kernel = self.kernel
        first_task = Samples.of(tasks.support[0].detach().nan_to_num(0, 0, 0), numeric=True)
        with own_settings(first_task.device):
            _in_numbers(kernel).adapted(first_task)
        return kernel

    def _count_classes(self, labels: Tensor) -> int:
        """The number of classes, once the labels have been checked."""
        is_padding = labels == _PADDING
        summary = torch.stack([labels.masked_fill(is_padding, 0).min(), labels.max(), is_padding.all(1).sum()])
        lowest, highest, n_empty_tasks = summary.tolist()  # In one transfer.
        n_classes = self.n_classes or max(highest + 1, 2)
        if lowest < 0 or highest >= n_classes:
            raise ValueError(
                f"The labels run from {lowest} to {highest}. Number the classes from 0 to {n_classes - 1}, and mark "
                "any padding with -100."
            )
        if n_empty_tasks:
            raise ValueError("A task has only the label -100, which is padding. Each needs labelled samples.")
        return n_classes

    def _costs(self, n_tasks: int, device: torch.device) -> Tensor:
        """C, checked, in shape (tasks or 1, 1, 1)."""
        C = torch.as_tensor(self.C, dtype=torch.float64)
        if C.shape not in ((), (1,), (n_tasks,)):
            raise ValueError(
                f"C has shape {tuple(C.shape)}. It must be one number, or one for each of {n_tasks} tasks."
            )
        if not (C.isfinite() & (C > 0)).all():
            raise ValueError(
                f"C={C.tolist()} must be finite and above 0. To keep a learned C so, register a softplus for it with "
                "torch.nn.utils.parametrize."
            )
        return C.to(device).reshape(-1, 1, 1)

    def extra_repr(self) -> str:
        """The settings, for printing the module."""
        return f"C={torch.as_tensor(self.C, dtype=torch.float64).tolist()}, kernel={_in_numbers(self.kernel)!r}"


def _in_float64(samples: Tensor) -> Tensor:
    """Each task's samples are also put side by side, as products on a transposed batch are several times as slow."""
    return samples.contiguous().double()


def _scores(kernel: Kernel, tasks: Tasks, signs: Tensor, C: Tensor) -> Tensor:
    """(tasks, queries, classes), for the classifiers whose `signs` are (tasks, classes, support)."""
    support = tasks.support
    if type(kernel) is Linear:  # A query then needs a product with each class's weights, not with each sample.
        coefficients, biases = fitted(_finite(support @ support.mT), signs, C)
        return _finite(torch.baddbmm(biases[:, None], tasks.query, (coefficients @ support).mT))
    values = _finite(kernel_values(kernel, tasks).matrices)
    among_support, of_queries = values.split([tasks.n_support, tasks.query.shape[1]], 1)
    coefficients, biases = fitted(among_support, signs, C)
    return torch.baddbmm(biases[:, None], of_queries, coefficients.mT)


def _finite(values: Tensor) -> Tensor:
    """The values, whose first axis is the tasks, if they are all finite."""
    is_finite = values.detach().sum((1, 2)).isfinite()
    if not is_finite.all():
        task = int((~is_finite).nonzero()[0, 0])
        raise ValueError(f"Task {task}, counting from 0, has NaN or infinity in its samples or kernel values.")
    return values


def _check_shapes(support: Tensor, labels: Tensor, query: Tensor) -> None:
    if not all(isinstance(value, Tensor) for value in (support, labels, query)):
        raise TypeError("support, labels and query must be tensors.")
    is_batch = support.ndim == query.ndim == 3 and support.numel() > 0
    if not (is_batch and labels.shape == support.shape[:2] and query.shape[::2] == support.shape[::2]):
        shapes = ", ".join(str(tuple(value.shape)) for value in (support, labels, query))
        raise ValueError(
            f"support, labels and query have the shapes {shapes}. They must be (tasks, n, features), (tasks, n) and "
            "(tasks, m, features). For a single task, index each with [None]."
        )
    if labels.is_floating_point() or not (support.is_floating_point() and query.is_floating_point()):
        raise TypeError(
            f"support and query must hold floats, and labels integers. They hold {support.dtype}, {query.dtype} and "
            f"{labels.dtype}."
        )


def _with_parameters(kernel: Kernel, values: dict[str, Any], prefix: str) -> Kernel:
    """A copy with some parameters replaced, which go by their nested names. `clone` would cut tensors' gradients."""
    changed = copy(kernel)
    for field, value in vars(kernel).items():
        name = f"{prefix}__{field}"
        if name in values:
            setattr(changed, field, values[name])
        elif isinstance(value, Kernel):
            setattr(changed, field, _with_parameters(value, values, name))
    return changed


def _in_numbers(kernel: Kernel) -> Kernel:
    """A copy with a plain number for each tensor that holds one."""
    numbers = {}
    for name, value in kernel.get_params().items():
        if isinstance(value, Tensor) and value.numel() == 1:
            numbers[f"kernel__{name}"] = value.item()
    return _with_parameters(kernel, numbers, "kernel")
