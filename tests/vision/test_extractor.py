import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest

from lsne_edge.errors import InputError, LimitError, ModelError
from lsne_edge.vision import graphs, runtime
from lsne_edge.vision.building import EVERY_TOKEN, dead_leaves, full_model, rotation
from lsne_edge.vision.cards import Card, find_card, shipped_cards
from lsne_edge.vision.extractor import Extractor
from lsne_edge.vision.weights import find_weights


@pytest.fixture(scope="module")
def extractor():
    return Extractor(find_card(), provider="cpu")


@pytest.fixture(scope="module")
def exact():
    return Extractor(find_card(), provider="cpu", precision="fp32")


def cosine(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def test_a_card_survives_json():
    for card in shipped_cards().values():
        assert Card(**json.loads(json.dumps(asdict(card)))) == card


def test_a_card_from_a_file_cannot_choose_what_is_downloaded():
    with pytest.raises(ModelError, match="does not have the extractor"):
        Extractor(replace(find_card(), repository="someone/else"))


def test_wrong_choices_list_the_right_ones():
    with pytest.raises(InputError, match="dinov2-small, mobilenetv3"):
        find_card("dino")
    with pytest.raises(InputError, match="tensorrt, cuda, cpu"):
        Extractor(find_card(), provider="tpu")
    with pytest.raises(InputError, match="fp32, int8"):
        Extractor(find_card(), provider="cpu", precision="fp16")


def test_int8_is_the_default_and_close_to_fp32_on_photos(extractor, exact, shared_data):
    assert (extractor.precision, extractor.problems) == ("int8", [])
    for path in sorted(shared_data.glob("subjects/*/*"))[::32]:
        pixels = extractor.fit(cv2.imread(str(path)))
        (embedding, tokens), expected = extractor.run(pixels), exact.run(pixels)
        assert cosine(embedding, expected[0]) > 0.99
        assert cosine(tokens, expected[1]).mean() > 0.96


def test_fused_attention_answers_as_its_parts_do_with_signed_or_unsigned_weights(extractor, monkeypatch):
    card, rng = extractor.card, np.random.default_rng(0)
    fused = graphs.to_int8(full_model(card, find_weights(card))[0])
    assert [node.op_type for node in fused.graph.node].count("QAttention") == 11
    monkeypatch.setattr(graphs, "ATTENTION", "Nothing")
    apart = graphs.to_int8(full_model(card, find_weights(card))[0])
    inputs = {
        "patches": dead_leaves(0, 196, 30).reshape(30, -1),
        "positions": rng.normal(0, 0.02, (30, card.token_dim)).astype(np.float32),
    } | EVERY_TOKEN
    expected = runtime.open_session(apart.SerializeToString()).run(None, inputs)[0]
    for processor in (runtime.hardware("cpu"), "avx2"):
        monkeypatch.setattr(runtime, "hardware", lambda _, processor=processor: processor)
        assert cosine(runtime.open_session(fused.SerializeToString()).run(None, inputs)[0], expected) > 0.998


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (640, 360)])
def test_any_picture_gives_the_embedding_of_its_patches(extractor, size):
    image = dead_leaves(0, 3000, 360)[: size[1], : size[0]]
    embedding, tokens = extractor.run(extractor.fit(image))
    assert (embedding.shape, embedding.dtype) == ((extractor.card.dim,), np.float32)
    assert tokens.shape == (extractor.fit(image).size // 588, extractor.card.token_dim)
    assert cosine(embedding, extractor.embed(image)) > 0.999


def test_dropped_patches_have_no_effect(extractor):
    pixels, keep = extractor.fit(dead_leaves(0)), np.zeros((14, 18), bool)
    keep[2:8, 3:9] = True
    other = extractor.fit(dead_leaves(1))
    other[28:112, 42:126] = pixels[28:112, 42:126]
    assert extractor.run(pixels, keep)[1].shape == (36, 384)
    assert (extractor.describe(pixels, keep) == extractor.describe(other, keep)).all()
    with pytest.raises(LimitError, match="not 0"):
        extractor.run(pixels, keep & False)


def test_a_result_depends_on_no_other_frame_or_thread(extractor):
    pictures = [extractor.fit(dead_leaves(seed), 30 + 10 * seed) for seed in range(4)]
    alone = [extractor.describe(picture) for picture in pictures]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(extractor.describe, pictures[::-1] * 2)), alone[::-1] * 2)


def test_the_padded_fp16_graph_for_cuda_ignores_its_padding():
    card, rng = find_card(), np.random.default_rng(0)
    model = graphs.bind(full_model(card, find_weights(card))[0], EVERY_TOKEN)
    inputs = {
        "patches": dead_leaves(0, 28, 224).reshape(32, 588),
        "positions": rng.normal(0, 0.02, (32, 384)).astype(np.float32),
    }
    expected = runtime.open_session(model.SerializeToString()).run(
        None, {k: v[:20] for k, v in inputs.items()}
    )
    padded = runtime.open_session(graphs.to_fp16(graphs.take_padding(model)).SerializeToString())
    embedding, tokens = padded.run(None, inputs | {"padding": np.float32([0] * 21 + [-np.inf] * 12)})
    assert min(cosine(embedding, expected[0]), *cosine(tokens[:20], expected[1])) > 0.999


@pytest.mark.skipif("cuda" not in runtime.built_providers(), reason="needs the GPU build of ONNX Runtime")
def test_the_gpu_agrees_with_the_cpu_at_every_size(exact):
    gpu = Extractor(find_card(), provider="cuda")
    for tokens in (256, 60, 1024, 500):
        pixels = gpu.fit(dead_leaves(tokens), tokens)
        assert cosine(gpu.run(pixels)[0], exact.run(pixels)[0]) > 0.999


@pytest.mark.skipif("cuda" in runtime.built_providers(), reason="needs a runtime whose GPU does not load")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_lost_gpu_is_reported_and_never_hidden(monkeypatch, caplog, capsys):
    monkeypatch.setattr(runtime, "built_providers", lambda: ["cuda", "cpu"])
    fallen = Extractor(find_card())
    assert (fallen.provider, fallen.on_gpu) == ("cpu", False)
    assert "cuda provider did not load" in fallen.problems[0]
    assert "Running on the CPU" in caplog.text
    assert not capsys.readouterr().out
    with pytest.raises(ModelError, match="did not load"):
        Extractor(find_card(), provider="cuda")


def test_without_a_runtime_the_error_gives_the_install_command():
    script = "import sys; sys.modules['onnxruntime'] = None; import lsne_edge.vision.extractor"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[cpu]"' in done.stderr


def test_a_prepared_model_opens_without_build_tools_or_telemetry(extractor):
    script = """
import os, sys
from lsne_edge.vision.cards import find_card
from lsne_edge.vision.extractor import Extractor
Extractor(find_card(), provider="cpu")
print(os.environ["ORT_DISABLE_TELEMETRY"], *{"onnx", "huggingface_hub", "torch"} & set(sys.modules))
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "1\n"


def test_turning_tokens_is_undone_by_turning_back_and_flattens_an_outlier():
    turn, tokens = rotation(384), np.random.default_rng(0).normal(3, 1, (5, 384))
    assert tokens @ turn @ turn.T == pytest.approx(tokens - tokens.mean(axis=1, keepdims=True), abs=1e-5)
    assert np.abs(turn).max() < 2 / 384**0.5
