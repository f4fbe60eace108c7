"""One frame to one prediction."""

from lsne_edge.classifier import Classifier
from lsne_edge.results import Prediction
from lsne_edge.sources import Frame
from lsne_edge.vision.extractor import Extractor


class Sight:
    def __init__(self, extractor: Extractor, classifier: Classifier, resolution: int, strictness: float):
        self.extractor, self.classifier, self.strictness = extractor, classifier, strictness

    def recognise(self, frame: Frame) -> Prediction:
        label, score = self.classifier.judge(self.extractor.embed(frame.image))
        return Prediction(label if score >= self.strictness else None, round(score, 3), label)
