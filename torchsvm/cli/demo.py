from typing import Annotated

import typer


def demo(device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto") -> None:
    """Train on the childhood tumours that ship with torchsvm, and score held-out samples."""
    from torchsvm import SVC
    from torchsvm.benchmark.timing import time_call
    from torchsvm.datasets import load_khan

    X, y, X_test, y_test = load_khan()
    model = SVC(kernel="linear", device=device)
    typer.echo("Warming up. The first run ever also compiles the solver, which takes some seconds.", err=True)
    model.fit(X, y)
    timing = time_call(lambda: model.fit(X, y), device=model.device_, repeats=1, warm_up=False)
    n_right = int((model.predict(X_test) == y_test).sum())
    typer.echo(f"Data:     {len(X)} tumours x {X.shape[1]:,} genes: {', '.join(model.classes_)} (Khan et al., 2001)")
    typer.echo(f"Model:    linear SVC, {len(model.support_)} support vectors")
    typer.echo(f"Accuracy: {n_right / len(y_test):.2f} ({n_right} of {len(y_test)} held-out samples)")
    typer.echo(f"Time:     {1000 * timing.seconds:.1f} ms to fit")
    typer.echo(f"Device:   {model.device_}")
