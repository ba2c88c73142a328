"""Train the built-in networks. Usage: make_models.py DATA OUT STAGE [STAGE ...]

Each stage writes a file of its name into OUT, and takes up a stopped run where it was.
docs/model-card.md describes DATA and the stages.
"""

import argparse
from functools import partial
from pathlib import Path

import cv2
from dataset import (
    FOLDS,
    JUDGED_BY_EYE,
    KEPT_FOR_FLAGS,
    fold_of,
    model_labelled,
    outlined,
    pas_skin,
)
from fold_network import fold_batches, fold_loss, fold_network
from generated import generated
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from napari_patcher.segmentation.mending import PLANES
from napari_patcher.segmentation.model_file import (
    OUTPUTS,
    Description,
    Model,
    read_model,
    write_model,
)
from napari_patcher.segmentation.training.fitting import fit
from napari_patcher.segmentation.training.onnx_files import load_weights, to_onnx
from napari_patcher.segmentation.training.stroke_network import (
    StrokeNetwork,
    stroke_batches,
    stroke_loss,
)
from napari_patcher.segmentation.training.tuning import fine_tuned
from napari_patcher.segmentation.training.unet import UNet

ENCODER = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
FOLD_STAGES = [f"fold-{fold}" for fold in range(FOLDS)]
STAGES = {
    # minutes on one core, and the learning rate
    "base": (30, 1.2e-3),
    "outlines-only": (7, 1.2e-3),
    "first-strokes": (20, 3e-3),
    **dict.fromkeys(FOLD_STAGES, (12, 6e-4)),
    "epithelium": (85, 9e-4),
    "strokes": (15, 1.5e-3),
    "section-folds": (45, 3e-3),
}


def untrained() -> Model:
    network = UNet()
    network.load_encoder(load_file(hf_hub_download(ENCODER, "model.safetensors")))
    return Model(Description(), to_onnx(network, 3, OUTPUTS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("stages", nargs="+", choices=STAGES)
    arguments = parser.parse_args()
    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)

    outlines, skin = list(outlined(arguments.data)), list(pas_skin(arguments.data))
    labelled = [e for e in model_labelled(arguments.data) if e.case != JUDGED_BY_EYE]
    drawn = list(generated())
    folds = fold_of({example.case for example in outlines})
    # No stage that a measurement rests on sees the measured case, in any stain.
    folds |= {example.case: 0 for example in skin}
    others = [example for example in labelled if example.case not in folds]
    everything = outlines + skin + labelled + drawn
    examples = {
        "base": others + drawn,
        "outlines-only": outlines + skin + drawn,
        "epithelium": everything,
        **{
            stage: [example for example in everything if folds.get(example.case) != fold]
            for fold, stage in enumerate(FOLD_STAGES)
        },
    }

    def model(stage: str) -> Model:
        return read_model(out / f"{stage}.model")

    for stage in arguments.stages:
        (minutes, rate), checkpoint = STAGES[stage], out / f"{stage}.checkpoint"
        if stage in examples:
            start = untrained() if stage in ("base", "outlines-only") else model("base")
            trained = fine_tuned(start, examples[stage], minutes, checkpoint, rate=rate)
            write_model(out / f"{stage}.model", trained)
            print(stage, trained.description, flush=True)
            continue
        train = partial(fit, minutes=minutes, rate=rate, checkpoint=checkpoint)
        if stage == "section-folds":
            network, flat = fold_network(), [e for e in everything if e.case not in KEPT_FOR_FLAGS]
            steps = train(network, partial(fold_batches, flat), fold_loss)
            onnx = to_onnx(network, 3, ["folded"])
        else:
            network, sources = StrokeNetwork(), [(model("outlines-only"), others)]
            if stage == "strokes":
                load_weights(network, (out / "first-strokes.onnx").read_bytes())
                sources += [
                    (model(name), [e for e in everything if folds.get(e.case) == fold])
                    for fold, name in enumerate(FOLD_STAGES)
                ]
            steps = train(network, partial(stroke_batches, sources), stroke_loss)
            onnx = to_onnx(network, PLANES, ["mistake"])
        (out / f"{stage}.onnx").write_bytes(onnx)
        print(stage, steps, "steps", flush=True)


if __name__ == "__main__":
    main()
