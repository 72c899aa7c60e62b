"""A hyperparameter sweep with a group for each trial: python sweep.py

Every trial is asked for at once. Those that fit run, and each that ends makes room for the next.
"""

import sys

import gangway

LEARNING_RATES = [0.001, 0.01, 0.05, 0.2, 0.45, 0.95]

# Stands for a training script: ten steps of gradient descent on (w - 3)^2.
TRIAL = """
import sys
weight = 0.0
for step in range(10):
    weight -= float(sys.argv[1]) * 2 * (weight - 3)
print((weight - 3) ** 2)
"""


def main() -> None:
    trials = {}
    for rate in LEARNING_RATES:
        group = gangway.placement_group([{"CPU": 1}])
        job = gangway.run([sys.executable, "-c", TRIAL, str(rate)], group=group)
        trials[job.ended(check=True)] = rate, group, job

    losses = {}
    while trials:
        (ended,), _ = gangway.wait(list(trials))
        rate, group, job = trials.pop(ended)
        gangway.remove_placement_group(group)
        ended.result()  # raises JobError, with the end of its stderr, if the trial failed
        losses[rate] = float(job.logs(stream="stdout"))
        print(f"rate {rate}: loss {losses[rate]:.3g}")
    print(f"best rate: {min(losses, key=losses.__getitem__)}")


if __name__ == "__main__":
    main()
