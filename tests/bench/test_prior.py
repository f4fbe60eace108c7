import cv2
import numpy as np

from lsne_bench import prior
from lsne_edge import simulation
from lsne_edge.memory import format
from lsne_edge.memory.prior import Prior, read_out
from lsne_edge.vision.cards import find_card
from lsne_edge.vision.extractor import Extractor
from lsne_edge.vision.patches import look


def test_a_prior_built_from_drawn_things_tells_a_new_thing_from_its_room(tmp_path, monkeypatch):
    monkeypatch.setattr(prior, "STEPS", 5)
    for name in ("ball", "box", "duck"):
        (tmp_path / "things" / name).mkdir(parents=True)
        for room in list(simulation.ROOMS)[:3]:
            frame = simulation.render(room, [simulation.Placed(name, 0.5, 0.5, 0.6)], size=(224, 224))[0]
            cv2.imwrite(str(tmp_path / "things" / name / f"{room}.png"), frame)
    (tmp_path / "hands").mkdir()
    palm = cv2.ellipse(
        np.full((100, 100, 3), 220, np.uint8), (50, 60), (22, 38), 0, 0, 360, (110, 140, 200), -1
    )
    cv2.imwrite(str(tmp_path / "hands" / "palm.png"), palm)
    (tmp_path / "prior.npz").write_bytes(
        prior.build_prior("dinov2-small", tmp_path / "things", tmp_path / "hands")
    )

    built = format.read(tmp_path / "prior.npz", Prior)
    frame = simulation.render("lounge", [simulation.Placed("dice", 0.5, 0.5, 0.6)], size=(224, 224))[0]
    objectness = read_out(look(Extractor(find_card()), frame).tokens, built.probes.objectness)
    assert len(built.base.labels) == 4
    assert objectness[6:10, 6:10].mean() > 0 > objectness[:, 0].mean()
