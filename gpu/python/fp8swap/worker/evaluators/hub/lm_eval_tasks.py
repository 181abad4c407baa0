"""`--lm-eval`: tasks of lm-evaluation-harness, run on the loaded model."""

import difflib
import math
import numbers
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...._evaluation.samples import Samples
from ...faults import Refusal
from .tasks.task import Setup

_USUAL_SAMPLES = 64
_SEED = 1234


def _load_tasks(names: list[str], trusts: bool) -> dict[str, Any]:
    from lm_eval.tasks import TaskManager

    files = [name for name in names if Path(name).is_file()]
    manager = TaskManager(include_defaults=len(files) < len(names))  # indexing them takes seconds
    for name in names:
        if name not in files and name not in manager.all_tasks:
            close = ", ".join(difflib.get_close_matches(name, manager.all_tasks))
            raise Refusal(
                f"lm-evaluation-harness has no task '{name}', and there is no such file. "
                + (f"Did you mean {close}?" if close else "`lm-eval ls tasks` lists its tasks.")
            )

    try:
        tasks: dict[str, Any] = manager.load(names)["tasks"]
    except Exception as error:  # from the network, datasets, YAML or the task's own code
        reason = " ".join(str(error).split())[:300]
        raise Refusal(f"Cannot load the task {', '.join(names)} or its data: {reason}") from None

    for name, task in tasks.items():
        if getattr(task, "UNSAFE_CODE", False) and not trusts:
            raise Refusal(
                f"The task {name} runs code that the model writes. "
                "Pass --trust-remote-code to allow that."
            )
    return tasks


def _readings(values: list[Any], better: Any) -> Iterator[Samples]:
    """The ways in which lm-eval makes one number of its documents' values."""
    if all(isinstance(value, numbers.Real) for value in values):
        yield Samples(list(map(float, values)), better=better)
        yield Samples([-float(value) for value in values], exp=True, better=better)
    elif all(isinstance(v, tuple | list) and list(map(type, v)) == [float, int] for v in values):
        losses, counts = [-total / max(1, n) for total, n in values], [n for _, n in values]
        yield Samples(losses, counts, exp=True, better=better)
        yield Samples([loss / math.log(2) for loss in losses], counts, better=better)


def _by_sample(values: list[Any], total: float, higher: bool | None) -> Samples | float:
    """A metric that is no mean over documents, such as BLEU, stays a number with no interval."""
    better = None if higher is None else "higher" if higher else "lower"
    for samples in _readings(values, better):
        weights = samples.weights or [1] * len(values)
        mean = sum(v * w for v, w in zip(samples.values, weights, strict=True)) / sum(weights)
        wanted = math.log(total) if samples.exp and total > 0 else total
        if math.isclose(mean, wanted, rel_tol=1e-6, abs_tol=1e-12):
            return samples
    return total


def _pooled(parts: list[Samples]) -> Samples:
    values = [value for part in parts for value in part.values]
    weights = [weight for part in parts for weight in part.weights or [1] * len(part.values)]
    return Samples(values, weights, parts[0].exp, parts[0].better)


class LmEvalTasks:
    def __init__(self, setup: Setup, names: str, count: int, trusts: bool) -> None:
        self._setup, self._trusts = setup, trusts
        self._tasks = _load_tasks([name.strip() for name in names.split(",")], trusts)

        # Documents are evenly spaced, as many tasks are sorted. The next after each is held out.
        self.measured: dict[str, list[int]] = {}
        self.held_out: dict[str, list[int]] = {}
        sizes = {name: len(task.eval_docs) for name, task in self._tasks.items()}
        for name, size in sizes.items():
            taken = min(size, count or _USUAL_SAMPLES)
            places = self.measured[name] = [turn * size // taken for turn in range(taken)]
            if spare := sorted({at + 1 for at in places} - {*places, size}):
                self.held_out[name] = spare

        shown = ", ".join(Path(name).name for name in names.split(","))
        taken = sum(map(len, self.measured.values()))
        self.data = f"{taken} of {sum(sizes.values())} documents of {shown} (lm-evaluation-harness)"

        task = next(iter(self._tasks.values()))
        first = task.eval_docs[0]
        self.first_sample = str(task.doc_to_text(first) or task.doc_to_target(first))[:2000]

    def _run(self, model: Any, documents: dict[str, list[int]]) -> Any:
        from lm_eval.evaluator import evaluate
        from lm_eval.models.huggingface import HFLM

        tasks = {name: self._tasks[name] for name in documents}
        for task in tasks.values():
            task.set_fewshot_seed(_SEED)

        wrapped = HFLM(
            model,
            backend="seq2seq" if getattr(model.config, "is_encoder_decoder", False) else "causal",
            tokenizer=self._setup.processor,
            batch_size=self._setup.batch_size(),
            max_length=self._setup.length or None,
        )
        return evaluate(
            wrapped,
            {"tasks": tasks, "groups": {}, "group_map": {}},
            samples=documents,
            bootstrap_iters=0,
            confirm_run_unsafe_code=self._trusts,
        )

    def evaluate(self, model: Any, documents: dict[str, list[int]]) -> dict[str, Any]:
        """Of several tasks, each metric comes over all their documents, and then for each task."""
        report = self._run(model, documents)
        found: dict[str, dict[str, Samples | float]] = defaultdict(dict)
        for task in documents:
            values = defaultdict(list)
            for document in report["samples"][task]:
                for metric in document["metrics"]:
                    values[metric, document["filter"]].append(document[metric])

            for (metric, kind), each in values.items():
                total = report["results"][task].get(f"{metric},{kind}")
                higher = report["higher_is_better"][task].get(metric)
                if isinstance(total, numbers.Real):
                    name = metric if kind == "none" else f"{metric}/{kind}"
                    found[name][task] = _by_sample(each, float(total), higher)

        if len(documents) == 1:
            return {name: next(iter(tasks.values())) for name, tasks in found.items()}

        results: dict[str, Any] = {}
        for name, tasks in found.items():
            parts = [part for part in tasks.values() if isinstance(part, Samples)]
            if len(parts) == len(tasks):
                results[name] = _pooled(parts)
        return results | {f"{t}/{name}": x for name, ts in found.items() for t, x in ts.items()}
