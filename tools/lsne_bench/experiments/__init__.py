"""The table of experiments. Each is a module here with `run(job) -> Result`, imported only when run."""

from typing import NamedTuple


class Experiment(NamedTuple):
    module: str
    summary: str


EXPERIMENTS = {
    "scenario-1": Experiment("scenarios", "Gen-LSNE, Figures 2 and 6: generic novel classes"),
    "scenario-2": Experiment("scenarios", "Gen-LSNE, Figures 3 and 7: novel classes like each other"),
    "scenario-3": Experiment("scenarios", "Gen-LSNE, Figures 4 and 8: novel classes like base classes"),
    "deeper-1": Experiment("scenarios", "Gen-LSNE, Figure 5: five new shared features, in Scenario 1"),
    "deeper-2": Experiment("scenarios", "Gen-LSNE, Figure 5: five new shared features, in Scenario 2"),
    "deeper-3": Experiment("scenarios", "Gen-LSNE, Figure 5: five new shared features, in Scenario 3"),
    "gmm-generic": Experiment("gmm_memory", "Gen-LSNE, Table 1: GMMs against full data, generic classes"),
    "gmm-domain": Experiment("gmm_memory", "Gen-LSNE, Table 1: GMMs against full data, within one domain"),
    "width": Experiment("width", "Dutt, Figure 2: network width against the number of classes"),
    "training-size": Experiment("training_size", "Dutt, Figure 3: network width against training set size"),
    "coarse-to-fine": Experiment("coarse_to_fine", "Dutt, 2.2: a fine model started from a coarse one"),
    "convnet-settings": Experiment("convnet_settings", "Dutt: the omitted settings, on validation data"),
    "groceries": Experiment("groceries", "The product's learner on look-alike groceries"),
    "field": Experiment("field", "The product's learner against its peers, on identical embeddings"),
    "growth": Experiment("growth", "More samples, splitting a class, and importing from another robot"),
    "adoption": Experiment("adoption", "An adopted ImageNet classifier, taught new objects"),
    "scenes": Experiment("scenes", "Finding taught objects in new scenes, and refusing strangers"),
    "photos": Experiment("photos", "Naming things from a few real photos, and refusing strangers"),
    "speed": Experiment("speed", "Time per frame, against the alternatives"),
    "standalone": Experiment("standalone", "Agreement of the exported network with `predict`"),
    "daemon": Experiment("daemon", "The daemon's latency, rate and memory"),
}
