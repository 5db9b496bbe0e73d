"""Features that are trained through an SVM make it better at classes that the training never saw.

Each sample has 4 columns that tell its class and 28 of noise, mixed by a rotation. Every task has new classes.
"""

import torch
from matplotlib import pyplot

from torchsvm.nn import SVMHead

torch.manual_seed(0)
rotation = torch.linalg.qr(torch.randn(32, 32)).Q
labels = torch.arange(50) % 5  # Five classes. The first 15 samples are the support, and the rest are queries.


def draw_tasks(n_tasks):
    centres = torch.zeros(n_tasks, 5, 32)
    centres[:, :, :4] = 2.5 * torch.randn(n_tasks, 5, 4)
    noise = torch.randn(n_tasks, 50, 32) * torch.tensor([1.0] * 4 + [3.0] * 28)
    return (centres[:, labels] + noise) @ rotation, labels.expand(n_tasks, -1)


embedding = torch.nn.Linear(32, 8, bias=False)
head = SVMHead(C=1.0)
optimiser = torch.optim.Adam(embedding.parameters(), lr=0.02)

accuracies = []
for _ in range(60):
    X, y = draw_tasks(8)
    features = embedding(X)
    scores = head(features[:, :15], y[:, :15], features[:, 15:])
    accuracies.append((scores.argmax(2) == y[:, 15:]).float().mean().item())
    optimiser.zero_grad()
    torch.nn.functional.cross_entropy(3 * scores.mT, y[:, 15:]).backward()
    optimiser.step()

figure, ax = pyplot.subplots(figsize=(5, 2.8), layout="constrained")
ax.plot(accuracies)
ax.axhline(0.2, color="0.6", linestyle="--", label="Chance")
ax.set(xlabel="Training step", ylabel="Accuracy on new tasks", ylim=(0, 1))
ax.legend(loc="upper left")
figure.savefig("few_shot.png")
