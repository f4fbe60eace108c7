"""Objects taught in one scene each and met again in others, among strangers, through the real Recognizer."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from lsne_bench.job import Job
from lsne_bench.pasting import SQUARE, WIDE, Shot, shoot
from lsne_bench.result import Result, Table, estimate
from lsne_bench.stage import LAYOUT, Stage, drawn_stage, kind_of, load_stage
from lsne_bench.sweep import grid, sweep
from lsne_edge import Prediction, Recognizer
from lsne_edge.arrays import Image
from lsne_edge.boxes import iou
from lsne_edge.errors import InputError
from lsne_edge.learning.sgd import unit

LARGE, SMALL, TINY = (0.55, 0.8), (0.3, 0.5), (0.15, 0.25)
OURS, NCM, LOGISTIC = "lsne-edge", "Whole frame, NCM", "Whole frame, logistic"

Cases = list[tuple[str | None, Shot]]  # the right label, and the frame
Lessons = dict[str, tuple[list[Image], list[Image]]]  # the frames of each object, and of its empty scene


@dataclass(frozen=True)
class Scale:
    seeds: int = 8
    objects: int = 15
    frames: int = 8  # to teach each from
    views: int = 4  # test frames of each object in each case
    half: int = 2  # 1: the half that constants are tuned on; 2: the half that is reported
    parts: int = 3  # 1: the main cases; 2: also the harder and rarer ones; 3: also FP32 and 448 px


QUICK = Scale(seeds=1, objects=2, frames=2, views=1, parts=2)


def run(job: Job) -> Result:
    scale = job.scale(Scale(), QUICK)
    if job.data is None and not job.quick:
        raise InputError(f"scenes needs cut-outs and backgrounds. {LAYOUT}")
    stage = (load_stage(job.data) if job.data else drawn_stage()).half(min(scale.half, 2))
    answers = sweep(job, trial, (stage, scale, job.model), grid(seed=range(scale.seeds)))
    rows = []
    for case in dict.fromkeys(case for answer in answers for case in answer):
        found = [
            [a[case][name] for a in answers if name in a.get(case, ())] for name in (OURS, NCM, LOGISTIC)
        ]
        rows.append([case, *(estimate(values) if values else "" for values in found)])
    return Result(
        f"{stage.name}; the {'tuning' if scale.half == 1 else 'reporting'} half",
        job.model or "dinov2-small",
        f"{scale.seeds} seeds; up to {scale.objects} objects taught from {scale.frames} frames each; "
        f"{scale.views} test frames of each in each case",
        [Table("Frames, %", ["Case", OURS, NCM, LOGISTIC], rows)],
        assumptions=["The baselines get the threshold that names 5% of the test's own strangers."],
    )


def trial(shared: tuple[Stage, Scale, str | None], seed: int) -> dict[str, dict[str, float]]:
    stage, scale, model = shared
    lessons, cases = _film(stage, scale, seed)
    large, empty, strangers = cases["large"], cases["empty"], cases["strangers"]
    figures: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:

        def robot(name: str, **settings: object) -> Recognizer:
            return Recognizer.open(Path(folder) / f"{name}.npz", model=model, **settings)

        def refusals(which: str, robot: Recognizer) -> None:
            figures[f"Empty teaching scene named{which}"] = _named(_ask(robot, empty))
            figures[f"Stranger of another kind named{which}"] = _named(_ask(robot, strangers))

        main, names = robot("main"), list(lessons)
        first = [
            name for name in names if kind_of(name) in map(kind_of, names[: max(1, len(names) // 2 - 1)])
        ]
        early = [case for case in large if case[0] in first]
        _teach(main, lessons, first)
        before = _right(early, _ask(main, early))
        _teach(main, lessons, [name for name in names if name not in first])
        said = _ask(main, large)
        figures["New scene, 55–80%"] = _right(large, said)
        figures["New scene, 30–50%"] = _right(cases["small"], _ask(main, cases["small"]))
        figures["Box IoU above 0.5, of the large objects named"] = _boxed(large, said)
        lenient = robot("main", strictness=1e-9)
        again = [
            one if one.objects else lenient.predict(shot.image)
            for (_, shot), one in zip(large, said, strict=True)
        ]
        figures["Box IoU above 0.5, of all large objects, named or not"] = _boxed(large, again)
        later = [one for case, one in zip(large, said, strict=True) if case[0] in first]
        figures["Points lost when other kinds are taught"] = before - _right(early, later)
        refusals("", main)

        bare = robot("bare")
        _teach(bare, {name: (frames, []) for name, (frames, _) in lessons.items()}, names)
        figures["New scene, 55–80%, taught with no empty frames"] = _right(large, _ask(bare, large))
        refusals(", taught with no empty frames", bare)
        if scale.parts >= 2:
            figures["New scene, 15–25%"] = _right(cases["tiny"], _ask(main, cases["tiny"]))
            figures["New scene, 55–80% of a 16:9 frame"] = _right(cases["wide"], _ask(main, cases["wide"]))
            if cases["alike"]:
                figures["Look-alike stranger named"] = _named(_ask(main, cases["alike"]))
            alone: list[list[Prediction]] = [[], []]
            for index, name in enumerate(names):
                main.export_classes(Path(folder) / "pack.npz", [name])
                single = robot(f"single-{index}")
                single.import_classes(Path(folder) / "pack.npz")
                for answers, frames in zip(alone, (empty, strangers), strict=True):
                    answers += _ask(single, frames[index :: len(names)])
            figures["Empty teaching scene named, one class"] = _named(alone[0])
            figures["Stranger of another kind named, one class"] = _named(alone[1])
        if scale.parts >= 3:
            sharp = robot("main", resolution=448)
            figures["New scene, 15–25%, at resolution 448"] = _right(
                cases["tiny"][::2], _ask(sharp, cases["tiny"][::2])
            )
            exact = robot("exact", precision="fp32")
            _teach(exact, lessons, names)
            refusals(", FP32", exact)
        baselines = _baselines(main.extractor.embed, lessons, cases)
    return {case: {OURS: value, **baselines.get(case, {})} for case, value in figures.items()}


def _film(stage: Stage, scale: Scale, seed: int) -> tuple[Lessons, dict[str, Cases]]:
    """Each object has a scene of its own. It is tested on views it was not taught, in any scene but that."""
    rng = np.random.default_rng(seed)
    taught, alike, strangers = stage.cast(min(scale.objects, len(stage.backgrounds)), seed)
    places = [stage.backgrounds[index] for index in rng.permutation(len(stage.backgrounds))]
    lessons: Lessons = {}
    cases: dict[str, Cases] = {
        name: [] for name in ("large", "small", "tiny", "wide", "empty", "strangers", "alike")
    }

    def one_of(images: Sequence[Image]) -> Image:
        return images[int(rng.integers(len(images)))]

    for index, name in enumerate(taught):
        home, elsewhere = places[index], places[:index] + places[index + 1 :]
        views = [stage.objects[name][i] for i in rng.permutation(len(stage.objects[name]))]
        count = min(scale.frames, len(views) - 1)
        frames = [shoot(home, view, LARGE, rng).image for view in views[:count]]
        lessons[name] = frames, [shoot(home, None, LARGE, rng).image for _ in range(3)]
        for case, share, size in (
            ("large", LARGE, SQUARE),
            ("small", SMALL, SQUARE),
            ("tiny", TINY, SQUARE),
            ("wide", LARGE, WIDE),
        ):
            cases[case] += [
                (name, shoot(one_of(elsewhere), one_of(views[count:]), share, rng, size))
                for _ in range(scale.views)
            ]
    for _ in range(scale.views):
        for home in places[: len(taught)]:
            cases["empty"].append((None, shoot(home, None, LARGE, rng)))
            cases["strangers"].append(
                (None, shoot(home, one_of(stage.objects[rng.choice(strangers)]), LARGE, rng))
            )
        for name in alike * 3:
            cases["alike"].append(
                (None, shoot(one_of(places[: len(taught)]), one_of(stage.objects[name]), LARGE, rng))
            )
    return lessons, cases


def _baselines(
    embed: Callable[[Image], np.ndarray], lessons: Lessons, cases: dict[str, Cases]
) -> dict[str, dict[str, float]]:
    names = np.array(list(lessons))
    x = [unit(np.stack([embed(frame) for frame in frames])) for frames, _ in lessons.values()]
    means = unit(np.stack([rows.mean(axis=0) for rows in x]))
    scorers: dict[str, Callable[[np.ndarray], np.ndarray]] = {NCM: lambda rows: rows @ means.T}
    if len(names) > 1:
        y = np.repeat(np.arange(len(names)), [len(rows) for rows in x])
        scorers[LOGISTIC] = LogisticRegression(C=100, max_iter=500).fit(np.concatenate(x), y).predict_proba
    titles = {
        "large": "New scene, 55–80%",
        "small": "New scene, 30–50%",
        "empty": "Empty teaching scene named",
        "strangers": "Stranger of another kind named",
    }
    tests = {case: unit(np.stack([embed(shot.image) for _, shot in cases[case]])) for case in titles}
    figures: dict[str, dict[str, float]] = {title: {} for title in titles.values()}
    for method, scorer in scorers.items():
        bar = np.quantile(scorer(tests["strangers"]).max(axis=1), 0.95)
        for case, title in titles.items():
            scores = scorer(tests[case])
            right = [
                label in (None, said)
                for (label, _), said in zip(cases[case], names[scores.argmax(axis=1)], strict=True)
            ]
            figures[title][method] = 100 * float(np.mean((scores.max(axis=1) > bar) & right))
    return figures


def _teach(robot: Recognizer, lessons: Lessons, names: Sequence[str]) -> None:
    for name in names:
        robot.teach(name, lessons[name][0], scene=lessons[name][1])


def _ask(robot: Recognizer, cases: Cases) -> list[Prediction]:
    return [robot.predict(shot.image) for _, shot in cases]


def _right(cases: Cases, said: Sequence[Prediction]) -> float:
    return 100 * float(np.mean([one.label == label for (label, _), one in zip(cases, said, strict=True)]))


def _named(said: Sequence[Prediction]) -> float:
    return 100 * float(np.mean([one.label is not None for one in said]))


def _boxed(cases: Cases, said: Sequence[Prediction]) -> float:
    pairs = [(shot, one) for (_, shot), one in zip(cases, said, strict=True) if one.objects]
    hits = [iou(shot.box, one.objects[0].box) > 0.5 for shot, one in pairs]
    return 100 * sum(hits) / max(len(hits), 1)
